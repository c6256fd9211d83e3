// NumPy's .npy files, for little-endian arrays in C order.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/result.h"

namespace kiln::cli {

struct ElementType {
  // By NumPy's name, such as "float32", or a short one, such as "f32".
  static Result<ElementType> Parse(std::string_view name);

  // The bytes of a number of this type.
  Result<std::string> Encode(std::string_view number) const;
  std::string Show(std::string_view bytes) const;

  char kind = 'f';  // 'f', 'i', 'u' or 'b', as in NumPy.
  size_t size = 4;
};

struct Array {
  static Result<Array> Zeros(ElementType type, std::vector<uint64_t> shape);
  static Result<Array> FromNpy(std::string_view file);
  std::string ToNpy() const;
  std::string ToText() const;

  ElementType type;
  std::vector<uint64_t> shape;
  std::string bytes;
};

}  // namespace kiln::cli
