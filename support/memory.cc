#include "kiln/support/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "kiln/support/cgroup.h"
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
  for (const std::string& folder : CgroupFolders("memory", root)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {  // Versions 2 and 1.
      const int64_t limit = ParseInteger(Trim(TextOf(JoinPath(folder, file)))).value_or(kNoLimit);
      if (limit > 0 && limit < kNoLimit && (!tightest || std::cmp_less(limit, tightest->limit_))) {
        tightest = ContainerMemory(folder, limit);
      }
    }
  }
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

uint64_t AvailableMemory() {
  const Strings words = Split(TextOf("/proc/meminfo"), " \n");
  const auto name = std::ranges::find(words, "MemAvailable:");
  const uint64_t machine = words.end() - name > 1 ? ParseInteger(name[1]).value_or(0) << 10 : 0;
  const std::optional<ContainerMemory> container = ContainerMemory::Find();
  if (!container) return machine;
  return std::min(machine, container->limit() - std::min(container->limit(), container->Used()));
}

bool AddressSpaceIsLimited() {
  rlimit space = {}, data = {};
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
  return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

}  // namespace kiln
