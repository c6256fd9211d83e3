#include "kiln/support/cgroup.h"

#include <algorithm>

#include "kiln/support/file.h"

namespace kiln {
namespace {

// Empty if the file cannot be read.
Strings PartsOfFile(const std::string& path, std::string_view separators) {
  const Result<std::string> text = ReadFile(path);
  return text ? Split(*text, separators) : Strings();
}

}  // namespace

Strings CgroupFolders(std::string_view controller, const std::string& root) {
  // Each line is NUMBER:CONTROLLERS:PATH. That of version 2 names no controllers.
  std::string group_1 = "/", group_2 = "/";
  for (const std::string& line : PartsOfFile(root + "/proc/self/cgroup", "\n")) {
    const size_t path = line.find(":/");
    if (path == std::string::npos) continue;
    if (line.starts_with("0::")) group_2 = line.substr(path + 1);
    if (Contains(Split(line.substr(0, path), ":,"), controller)) group_1 = line.substr(path + 1);
  }
  Strings folders;
  // A container sees its own group at the top of the mount, whatever path the group has outside.
  const auto add = [&](const std::string& mount, std::string group) {
    for (; group.size() > 1; group = FolderOf(group)) folders.push_back(mount + group);
    folders.push_back(mount);
  };
  add(root + "/sys/fs/cgroup", group_2);
  add(Fmt("{}/sys/fs/cgroup/{}", root, controller), group_1);
  return folders;
}

std::optional<int64_t> CgroupCores(const std::string& root) {
  std::optional<int64_t> cores;
  for (const std::string& folder : CgroupFolders("cpu", root)) {
    // Version 2 has the quota and the period in one file, and version 1 has a file for each.
    Strings numbers;
    for (const char* file : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      Append(numbers, PartsOfFile(JoinPath(folder, file), " \n"));
    }
    if (numbers.size() != 2) continue;
    const int64_t quota = ParseInteger(numbers[0]).value_or(0);
    const int64_t period = ParseInteger(numbers[1]).value_or(0);
    if (quota <= 0 || period <= 0) continue;
    cores = std::min(cores.value_or(INT64_MAX), ((quota - 1) / period) + 1);
  }
  return cores;
}

}  // namespace kiln
