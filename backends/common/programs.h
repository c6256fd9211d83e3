// Runs the toolkit's programs. Each gets only the variables that its caller chose.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/common/step.h"

namespace kiln {

// For a program that gets no PATH of the host's.
inline constexpr const char* kSystemPath = "/usr/local/bin:/usr/bin:/bin";

struct Assembled {
  std::string cubin;
  std::string log;
};
// The release of `ptxas_program`, such as 12040. It is 0 if that is not set, or does not say.
int VersionOfOwnPtxas(const Step& step);

// Runs the toolkit's ptxas, or `ptxas_program`. Its log names the step's input.
StepResult<Assembled> RunPtxas(const Step& step, std::string_view ptx, const Strings& flags);

}  // namespace kiln
