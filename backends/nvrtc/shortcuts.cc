#include "kiln/backends/nvrtc/shortcuts.h"

#include <algorithm>

#include "kiln/backends/nvrtc/flags.h"
#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

}  // namespace

bool IsSelfContained(const Step& step, const Program& program) {
  if (!program.headers.empty() || step.IsSet(option::kPreInclude) ||
      step.IsSet(option::kExtraOptions) ||
      !std::ranges::all_of(step.Get(option::kIncludePath), [&](const std::string& folder) {
        return IsFile(folder + "/cuda_fp16.h") || IsFolder(folder + "/cuda/std");
      })) {
    return false;
  }
  const std::string_view text = program.source;
  for (size_t at = text.find("include"); at != kNowhere; at = text.find("include", at + 1)) {
    const std::string_view before = Trim(text.substr(0, at));
    if (!before.ends_with('#') && !before.ends_with('_') && !before.ends_with("*/")) continue;
    const std::string_view rest = text.substr(at + 7, text.find('\n', at) - at - 7);
    if (!IsOneOf(Trim(rest),
                 "<cuda/std/cstdint> <cuda/std/limits> <cuda/std/type_traits> <cstdint> "
                 "<type_traits> <cuda_fp16.h> <cuda_bf16.h> <cuda_fp8.h> <cuda_fp4.h> <mma.h> "
                 "<math_constants.h>")) {
      return false;
    }
  }
  return true;
}

bool CanBeMinimal(const Step& step, const Program& program) {
  if (step.IsSet(option::kMinimal) || step.Get(option::kDebug) || step.Get(option::kLineinfo) ||
      SetsOwnPch(step) || step.raw().is_part != 0 || !IsSelfContained(step, program)) {
    return false;
  }
  const std::string_view text = program.source;
  for (size_t at = text.find("cuda"); at != kNowhere; at = text.find("cuda", at + 1)) {
    if (at + 4 < text.size() && text[at + 4] >= 'A' && text[at + 4] <= 'Z') return false;
  }
  const std::string macros = Join(step.Get(option::kDefineMacro), " ");
  return std::ranges::none_of(
      Split("CUDART MINIMAL _H__ CUDA_IPC CU_UUID __COUNTER__ <<<", " "),
      [&](const std::string& part) { return Contains(text, part) || Contains(macros, part); });
}

}  // namespace kiln::nvrtc
