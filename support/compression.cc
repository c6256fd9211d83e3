#include "kiln/support/compression.h"

#include "zstd.h"

#include <cstdint>

namespace kiln {

std::string Compress(std::string_view bytes) {
  constexpr int kFastLevel = 1;
  std::string compressed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(compressed.data(), compressed.size(), bytes.data(), bytes.size(), kFastLevel);
  compressed.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return compressed;
}

std::optional<std::string> Decompress(std::string_view compressed) {
  constexpr uint64_t kLargest = uint64_t{4} << 30;  // The codes for an error are larger too.
  const uint64_t size = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
  if (size > kLargest) return std::nullopt;
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), size, compressed.data(), compressed.size()) != size) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace kiln
