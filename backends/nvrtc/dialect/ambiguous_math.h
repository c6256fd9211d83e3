// After `using namespace std`, a call of abs finds both NVRTC's and libcu++'s. With nvcc the two
// are one function.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// In a log, the function's name follows this.
inline constexpr std::string_view kAmbiguousCall =
    "more than one instance of overloaded function \"";

// The source, with "::" before each such call that the log points at.
std::string WithoutAmbiguousMath(const Program& program, std::string_view log);

}  // namespace kiln::nvrtc
