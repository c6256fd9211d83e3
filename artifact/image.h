// Tells what bytes are, and reads an image of any kind.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/artifact/artifact.h"

namespace kiln {

// By content. Nothing for CUDA source and for IR text, which have no signature.
std::optional<Format> SniffFormat(std::string_view bytes);

Result<Artifact::Contents> ReadImage(std::string image);

// "64x1x1"
std::string ToString(const Dim3& size);

}  // namespace kiln
