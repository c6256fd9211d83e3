// The only place outside their folders that names the backends.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/backends/plugin.h"

namespace kiln {

std::vector<const kiln_backend*> BuiltinBackends();

// `auto` tries lower numbers first. Outside plugins come last.
size_t PreferenceOf(std::string_view backend);
// Whether it is one of Kiln's own, installed or not.
bool IsKilnBackend(std::string_view backend);

// The plugin that reads IR: its file name, and its folder in Bazel's runfiles.
inline constexpr std::string_view kIrPluginName = "libkiln_llvm.so";
inline constexpr std::string_view kIrPluginPackage = "backends/llvm";

}  // namespace kiln
