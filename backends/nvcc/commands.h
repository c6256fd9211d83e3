// The commands that nvcc runs for a compile, as `nvcc --dryrun` lists them.
#pragma once

#include <string>
#include <vector>

#include "kiln/backends/common/step.h"

namespace kiln::nvcc {

struct Commands {
  Environment environment;     // As nvcc's profile changes it.
  std::vector<Strings> lines;  // The preprocessor, cicc and, for machine code, ptxas.
  bool has_messages = false;   // nvcc also printed something of its own, such as a warning.
};

// `arguments` start with nvcc's path.
Result<Commands> ListCommands(const Step& step, Strings arguments, const Environment& environment);

// The file that a command's first word names, or "". Reports the places on PATH that come before
// it.
std::string FindProgram(const Step& step, const std::string& name, const Environment& environment);

// Reports each program that the commands run, the host compiler's own preprocessor among them.
void ReportPrograms(const Step& step, const Commands& commands);

}  // namespace kiln::nvcc
