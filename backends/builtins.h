// The only place outside their folders that names the backends.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/backends/plugin.h"

namespace kiln {

std::vector<const kiln_backend*> BuiltinBackends();

// The plugin that reads IR: its file name, its folder in Bazel's runfiles, and its backends.
inline constexpr std::string_view kIrPluginName = "libkiln_llvm.so";
inline constexpr std::string_view kIrPluginPackage = "backends/llvm";
inline constexpr std::string_view kIrPluginBackends = "llvm llvm-prepare";

}  // namespace kiln
