// 128-bit XXH3 digests. They detect change and damage; they do not resist an adversary.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  // The inverse of `Hex`.
  static std::optional<Digest> FromHex(std::string_view text);

  bool operator==(const Digest&) const = default;
  std::string Hex() const;
  void Fields(auto& archive) { archive(high, low); }

  // For unordered containers.
  struct Bucket {
    size_t operator()(const Digest& digest) const { return digest.low; }
  };
};

Digest Hash(std::string_view bytes);

// Digests a sequence of fields. Moving a byte from one field to the next changes the result.
class Hasher {
 public:
  Hasher& Add(const Digest& field);
  Hasher& Add(std::string_view field) { return Add(Hash(field)); }
  Hasher& Add(uint64_t field) { return Add(Digest{0, field}); }
  Digest digest() const { return state_; }

 private:
  Digest state_;
};

}  // namespace kiln
