// Loads a library at the same address in every process, while all else stays randomised.
//
// A precompiled header holds pointers into libnvrtc, its builtins and its heap, so processes can
// share one only if those three are in the same places.
#pragma once

#include <cstdint>
#include <string>

#include "kiln/support/shared_library.h"

namespace kiln::nvrtc {

// The size of the range that `FindWindow` finds.
inline constexpr uintptr_t kWindowSize = uintptr_t{4} << 30;

// The start of a free range of addresses that other processes will find too.
Result<uintptr_t> FindWindow();

// Opens the library so that it ends just below `top`, if the system allows. No other thread may
// run meanwhile, since it would be given addresses there too.
Result<SharedLibrary> OpenBelow(const std::string& path, uintptr_t top);

uintptr_t AddressOf(const SharedLibrary& library);

}  // namespace kiln::nvrtc
