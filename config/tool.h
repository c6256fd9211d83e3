// The vendor's tools whose flags Kiln reads or writes.
#pragma once

#include <cstdint>

namespace kiln {

enum class Tool : uint8_t { kNvrtc, kNvcc, kPtxas, kNvvm, kNvjitlink };

}  // namespace kiln
