// A compact little-endian encoding for what passes to workers and into the cache.
//
// A struct takes part through `void Fields(auto& archive) { archive(a, b); }`, as a member or as a
// free function of (archive, struct). Numbers keep their width; strings, vectors and maps follow a
// 64-bit count. Decoding damaged bytes fails; it never reads outside them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kiln/support/hash.h"

namespace kiln {

static_assert(std::endian::native == std::endian::little);

template <class T>
concept WireNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class Archive, class T>
void VisitFields(Archive& archive, T& value) {
  if constexpr (requires { value.Fields(archive); }) {
    value.Fields(archive);
  } else {
    Fields(archive, value);
  }
}

class WireWriter {
 public:
  void operator()(const auto&... fields) { (Put(fields), ...); }
  std::string Take() { return std::move(bytes_); }

 private:
  void Put(std::string_view text) {
    Put(uint64_t{text.size()});
    bytes_ += text;
  }
  void Put(const std::string& text) { Put(std::string_view(text)); }
  template <class T>
  void Put(const std::vector<T>& items) {
    Put(std::span<const T>(items));
  }
  template <class T>
  void Put(const std::span<const T>& items) {
    Put(uint64_t{items.size()});
    for (const T& item : items) Put(item);
  }
  template <class... Parts>
  void Put(const std::map<Parts...>& items) {
    Put(uint64_t{items.size()});
    for (const auto& [key, value] : items) (*this)(key, value);
  }
  template <class T>
  void Put(const std::optional<T>& item) {
    Put(item.has_value());
    if (item) Put(*item);
  }
  template <class T>
  void Put(const T& value) {
    if constexpr (WireNumber<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else {
      VisitFields(*this, const_cast<T&>(value));  // One `Fields` serves both directions.
    }
  }

  std::string bytes_;
};

class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}
  void operator()(auto&... fields) { (Get(fields), ...); }
  // Whether every field was there and nothing is left over.
  bool finished() const { return ok_ && rest_.empty(); }

 private:
  std::string_view Consume(uint64_t size) {
    ok_ = ok_ && size <= rest_.size();
    const std::string_view part = rest_.substr(0, ok_ ? size : 0);
    rest_.remove_prefix(part.size());
    return part;
  }
  template <class T>
  T Next() {
    T value{};
    Get(value);
    return value;
  }
  void Get(bool& value) { value = Next<uint8_t>() != 0; }
  void Get(std::string_view& text) { text = Consume(Next<uint64_t>()); }
  void Get(std::string& text) { text = Next<std::string_view>(); }
  template <class T>
  void Get(std::vector<T>& items) {
    constexpr uint64_t kMostReserved = 64;  // A damaged count may be any number.
    auto count = Next<uint64_t>();
    items.reserve(std::min(count, kMostReserved));
    for (; ok_ && count > 0; --count) Get(items.emplace_back());
  }
  template <class Key, class... Rest>
  void Get(std::map<Key, Rest...>& items) {
    for (auto count = Next<uint64_t>(); ok_ && count > 0; --count) Get(items[Next<Key>()]);
  }
  template <class T>
  void Get(std::optional<T>& item) {
    if (Next<bool>()) item = Next<T>();
  }
  template <class T>
  void Get(T& value) {
    if constexpr (WireNumber<T>) {
      const std::string_view part = Consume(sizeof(T));
      if (ok_) std::memcpy(&value, part.data(), sizeof(T));
    } else {
      VisitFields(*this, value);
    }
  }

  std::string_view rest_;
  bool ok_ = true;
};

std::string Encode(const auto&... fields) {
  WireWriter writer;
  writer(fields...);
  return writer.Take();
}

// A `std::string_view` field points into `bytes`.
[[nodiscard]] bool Decode(std::string_view bytes, auto&... fields) {
  WireReader reader(bytes);
  reader(fields...);
  return reader.finished();
}

// Appends a checksum.
inline std::string Seal(std::string bytes) {
  bytes += Encode(Hash(bytes));
  return bytes;
}

// What `Seal` was given, or nothing if the checksum does not match.
inline std::optional<std::string_view> Unseal(std::string_view sealed) {
  if (sealed.size() < sizeof(Digest)) return std::nullopt;
  const std::string_view bytes = sealed.substr(0, sealed.size() - sizeof(Digest));
  Digest checksum;
  if (!Decode(sealed.substr(bytes.size()), checksum) || checksum != Hash(bytes))
    return std::nullopt;
  return bytes;
}

}  // namespace kiln
