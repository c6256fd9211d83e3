#include "kiln/support/hash.h"

#include <charconv>

#define XXH_INLINE_ALL
#include "xxhash.h"

#include <array>

namespace kiln {

std::string Digest::Hex() const {
  std::string hex(32, '0');
  for (size_t i = 0; i < hex.size(); ++i) {
    hex[i] = "0123456789abcdef"[((i < 16 ? high : low) >> (60 - (i % 16 * 4))) & 0xf];
  }
  return hex;
}

std::optional<Digest> Digest::FromHex(std::string_view text) {
  constexpr size_t kHalf = 16;
  if (text.size() != 2 * kHalf) return std::nullopt;
  Digest digest;
  std::from_chars(text.data(), text.data() + kHalf, digest.high, 16);
  std::from_chars(text.data() + kHalf, text.data() + text.size(), digest.low, 16);
  return digest.Hex() == text ? std::optional(digest) : std::nullopt;
}

Digest Hash(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Hasher& Hasher::Add(const Digest& field) {
  const std::array words = {state_.high, state_.low, field.high, field.low};
  const XXH128_hash_t hash = XXH3_128bits(words.data(), sizeof(words));
  state_ = {hash.high64, hash.low64};
  return *this;
}

}  // namespace kiln
