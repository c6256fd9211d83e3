// The compiler that nvcc runs to preprocess a source and to compile its host half.
#pragma once

#include "kiln/backends/nvcc/plan/plan.h"

namespace kiln::nvcc {

// The response file by which Kiln gives its own calls their macros and folders.
inline constexpr std::string_view kOwnResponseFile = "/kiln-preprocessor-flags";

// The first of the command's flags that is not known to leave other files alone, or "".
std::string FirstUnclearHostFlag(const Command& command);

// Asks the host compiler what it would run and search, with the call's own flags and variables. The
// answer sees through wrappers. It is a list of words, among which each path stands alone.
Result<Strings> AskHostCompiler(const Plan& plan, const std::string& folder);

// The name or the path of the host compiler that nvcc would choose, in `folder`.
std::string HostCompilerOf(const Strings& arguments, const Environment& environment,
                           const std::string& folder = "");

// Whether the program is something in front of GCC or Clang, such as a script or ccache.
bool IsWrapper(const std::string& program);

}  // namespace kiln::nvcc
