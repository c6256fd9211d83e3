// Points one library's calls of the C library at wrappers. Other code in the process is untouched.
#pragma once

#include <string_view>

#include "kiln/support/shared_library.h"

namespace kiln::nvrtc {

// Null for a function that stays as it is.
using WrapperFor = void* (*)(std::string_view name);

// False if the library imports none of them, or cannot be changed.
bool RedirectImports(const SharedLibrary& library, WrapperFor wrapper_for);

}  // namespace kiln::nvrtc
