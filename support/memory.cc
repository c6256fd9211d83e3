#include "kiln/support/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "kiln/support/file.h"

namespace kiln {
namespace {

// Version 1 shows the absence of a limit as a number near 2^63.
constexpr int64_t kNoLimit = int64_t{1} << 60;

std::string TextOf(const std::string& path) {
  const Result<std::string> text = ReadFile(path);
  return text ? *text : "";
}

}  // namespace

std::optional<ContainerMemory> ContainerMemory::Find(const std::string& root) {
  std::optional<ContainerMemory> tightest;
  // A container sees its own group at the top of the mount, whatever path the group has outside.
  const auto look = [&](const std::string& mount, std::string group, std::string_view file) {
    for (bool is_top = false; !is_top; group = FolderOf(group)) {
      is_top = group.size() <= 1;
      const std::string folder = Fmt("{}{}{}", root, mount, group);
      const int64_t limit = ParseInteger(Trim(TextOf(JoinPath(folder, file)))).value_or(kNoLimit);
      if (limit > 0 && limit < kNoLimit && (!tightest || std::cmp_less(limit, tightest->limit_))) {
        tightest = ContainerMemory(folder, limit);
      }
    }
  };
  // Each line is NUMBER:CONTROLLERS:PATH. That of version 2 names no controllers.
  std::string group_1 = "/", group_2 = "/";
  for (const std::string& line : Split(TextOf(root + "/proc/self/cgroup"), "\n")) {
    const size_t path = line.find(":/");
    if (path == std::string::npos) continue;
    if (line.starts_with("0::")) group_2 = line.substr(path + 1);
    if (Contains(Split(line.substr(0, path), ":,"), "memory")) group_1 = line.substr(path + 1);
  }
  look("/sys/fs/cgroup", group_2, "memory.max");
  look("/sys/fs/cgroup/memory", group_1, "memory.limit_in_bytes");
  return tightest;
}

uint64_t ContainerMemory::Used() const {
  const Strings words = Split(TextOf(JoinPath(folder_, "memory.stat")), " \n");
  const std::string_view counted =
      Contains(words, "total_rss") ? "total_rss total_shmem" : "anon shmem";
  uint64_t bytes = 0;
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    if (IsOneOf(words[i], counted)) bytes += ParseInteger(words[i + 1]).value_or(0);
  }
  return bytes;
}

uint64_t UsableMemory() {
  const uint64_t machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const std::optional<ContainerMemory> container = ContainerMemory::Find();
  return container ? std::min(machine, container->limit()) : machine;
}

bool AddressSpaceIsLimited() {
  rlimit space = {}, data = {};
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
  return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

}  // namespace kiln
