// Zstandard, for what Kiln stores.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

std::string Compress(std::string_view bytes);
// Nothing for damaged bytes.
std::optional<std::string> Decompress(std::string_view compressed);

}  // namespace kiln
