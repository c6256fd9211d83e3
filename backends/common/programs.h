// Runs the toolkit's programs. Each gets only the variables that its caller chose.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/common/step.h"

namespace kiln {

// For a program that gets no PATH of the host's.
inline constexpr const char* kSystemPath = "/usr/local/bin:/usr/bin:/bin";

// Runs a program to its end and returns what it printed. On failure that is the error's message.
Result<std::string> RunProgram(const Strings& arguments, const Environment& environment,
                               const std::string& folder);
// The same, and the step's result depends on the program's file.
Result<std::string> RunTool(const Step& step, const Strings& arguments,
                            const Environment& environment, const std::string& folder);

struct Assembled {
  std::string cubin;
  std::string log;
};
// Runs the toolkit's ptxas, or `ptxas_program`. Its log names the step's input.
StepResult<Assembled> RunPtxas(const Step& step, std::string_view ptx, const Strings& flags);

}  // namespace kiln
