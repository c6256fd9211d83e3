// Bounds-checked reads from bytes that may be damaged.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace kiln {

inline std::optional<std::string_view> Slice(std::string_view bytes, uint64_t offset,
                                             uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.substr(offset, size);
}

template <class T>
std::optional<T> ReadAt(std::string_view bytes, uint64_t offset) {
  const auto part = Slice(bytes, offset, sizeof(T));
  if (!part) return std::nullopt;
  T value;
  std::memcpy(&value, part->data(), part->size());
  return value;
}

}  // namespace kiln
