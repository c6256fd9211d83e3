// The control groups that limit the calling process. `root` stands for "/" in tests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// The folders of the process's own group and of its ancestors: those of version 2, and those of
// `controller` in version 1. Some of them may not exist.
std::vector<std::string> CgroupFolders(std::string_view controller, const std::string& root);

// The tightest CPU quota among them, rounded up to whole cores. Nothing if none is set.
std::optional<int64_t> CgroupCores(const std::string& root = "");

}  // namespace kiln
