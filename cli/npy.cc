#include "kiln/cli/npy.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "kiln/support/text.h"
#include "kiln/support/wire.h"

namespace kiln::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kLargestArray = uint64_t{1} << 40;

// The value of a key in the header, which is a Python dictionary with its keys in any order. Quotes
// and brackets around the value are left out.
std::optional<std::string> Field(std::string_view header, std::string_view key) {
  const std::string text = ReplaceAll(header, "\"", "'");
  const size_t colon = text.find(':', text.find(Fmt("'{}'", key)));
  if (colon == std::string::npos) return std::nullopt;
  const std::string_view rest = Trim(std::string_view(text).substr(colon + 1));
  if (rest.starts_with('\'') || rest.starts_with('(')) {
    return std::string(rest.substr(1, rest.find(rest[0] == '(' ? ')' : '\'', 1) - 1));
  }
  return std::string(Trim(rest.substr(0, rest.find_first_of(",}"))));
}

Result<uint64_t> SizeOf(ElementType type, const std::vector<uint64_t>& shape) {
  uint64_t size = type.size;
  for (const uint64_t extent : shape) {
    if (__builtin_mul_overflow(size, extent, &size) || size > kLargestArray) {
      return Invalid("the array is too large");
    }
  }
  return size;
}

// The number that the bytes start with. There must be enough of them.
template <class T>
T NumberAt(std::string_view bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

template <class T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

}  // namespace

Result<ElementType> ElementType::Parse(std::string_view name) {
  if (name == "bool") return ElementType{'b', 1};
  const size_t digits = std::min(name.find_first_of("0123456789"), name.size());
  const int64_t bits = ParseInteger(name.substr(digits)).value_or(0);
  if (!IsOneOf(name.substr(0, digits), "f float i int u uint") ||
      !IsOneOf(name.substr(digits), name[0] == 'f' ? "16 32 64" : "8 16 32 64")) {
    return Invalid("'{}' is not a type such as float32, float16, int64, uint8 or bool", name);
  }
  return ElementType{name[0], static_cast<size_t>(bits / 8)};
}

Result<std::string> ElementType::Encode(std::string_view number) const {
  const size_t spare_bits = 64 - (8 * size);
  if (kind == 'f' && size == 4) {
    if (const auto value = ParseNumber<float>(number)) return kiln::Encode(*value);
  } else if (kind == 'f') {
    if (const auto value = ParseNumber<double>(number)) {
      return size == 2 ? kiln::Encode(std::bit_cast<uint16_t>(static_cast<_Float16>(*value)))
                       : kiln::Encode(*value);
    }
  } else if (kind == 'b') {
    if (const auto value = ParseBoolean(number)) return kiln::Encode(*value);
  } else if (kind == 'u') {
    const auto value = ParseNumber<uint64_t>(number);
    if (value && *value <= UINT64_MAX >> spare_bits) return kiln::Encode(*value).substr(0, size);
  } else if (const auto value = ParseNumber<int64_t>(number);
             value && *value <= INT64_MAX >> spare_bits && *value >= INT64_MIN >> spare_bits) {
    return kiln::Encode(*value).substr(0, size);
  }
  return Invalid("'{}' is not a number of that type", number);
}

std::string ElementType::Show(std::string_view bytes) const {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), std::min(bytes.size(), size));
  const size_t spare_bits = 64 - (8 * size);
  if (kind == 'i') return std::to_string(static_cast<int64_t>(bits << spare_bits) >> spare_bits);
  if (kind != 'f') return std::to_string(bits);
  if (size == 4) return Fmt("{}", NumberAt<float>(bytes));
  return Fmt("{}",
             size == 2 ? static_cast<double>(NumberAt<_Float16>(bytes)) : NumberAt<double>(bytes));
}

Result<Array> Array::Zeros(ElementType type, std::vector<uint64_t> shape) {
  KILN_TRY(const uint64_t size, SizeOf(type, shape));
  return Array{type, std::move(shape), std::string(size, '\0')};
}

Result<Array> Array::FromNpy(std::string_view file) {
  if (!file.starts_with(kMagic) || file.size() < 12) return Invalid("it is no .npy file");
  const size_t start = file[6] == 1 ? 10 : 12;
  const size_t length =
      start == 10 ? NumberAt<uint16_t>(file.substr(8)) : NumberAt<uint32_t>(file.substr(8));
  const std::string_view header = file.substr(start, length);
  if (header.size() < length) return Invalid("its header is cut short");
  const std::string descr = Field(header, "descr").value_or("");  // "<f4"
  const std::string order = Field(header, "fortran_order").value_or("");
  const std::optional<std::string> shape = Field(header, "shape");
  if (descr.empty() || !shape || (order != "True" && order != "False")) {
    return Invalid("its header lacks one of descr, fortran_order and shape");
  }
  const bool is_known = descr.size() == 3 && Contains("<|=", descr.substr(0, 1)) &&
                        IsOneOf(descr.substr(1), "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1");
  if (!is_known) return Invalid("its type '{}' is not a little-endian number", descr);
  if (order == "True") return Invalid("it is in Fortran order; save numpy.ascontiguousarray of it");
  Array array = {.type = {descr[1], static_cast<size_t>(descr[2] - '0')}};
  for (const std::string& extent : Split(*shape, ", L")) {
    array.shape.push_back(ParseInteger(extent).value_or(-1));
  }
  KILN_TRY(const uint64_t size, SizeOf(array.type, array.shape));
  array.bytes = file.substr(start + header.size());
  if (array.bytes.size() != size)
    return Invalid("it has {} bytes of data, not {}", array.bytes.size(), size);
  return array;
}

std::string Array::ToNpy() const {
  Strings numbers;
  for (const uint64_t extent : shape) numbers.push_back(std::to_string(extent));
  const std::string extents = Join(numbers, ", ") + (shape.size() == 1 ? "," : "");
  std::string header = Fmt("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}), }}",
                           type.size == 1 ? '|' : '<', type.kind, type.size, extents);
  // The data starts at a multiple of 64 bytes.
  header.append(63 - ((header.size() + 10) % 64), ' ').push_back('\n');
  return std::string(kMagic) +
         kiln::Encode(uint8_t{1}, uint8_t{0}, static_cast<uint16_t>(header.size())) + header +
         bytes;
}

std::string Array::ToText() const {
  std::string text;
  const uint64_t row = shape.empty() ? 1 : shape.back();
  for (size_t i = 0; i < bytes.size() / type.size; ++i) {
    text += type.Show(std::string_view(bytes).substr(i * type.size)) +
            ((i + 1) % row == 0 ? "\n" : " ");
  }
  return text;
}

}  // namespace kiln::cli
