#include "numbers.h"

#include <bit>
#include <cmath>

namespace kiln::python {
namespace {

using enum ParameterType;

Error Refusal(std::string why) { return {ErrorCode::kInvalidArgument, std::move(why)}; }

std::string Shown(nb::handle number) { return nb::repr(number).c_str(); }

// Rounding to a float first must not decide a tie, so that step keeps whether it was exact.
uint16_t ToBfloat16(double value) {
  const auto single = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(single);
  if (std::isnan(value)) return static_cast<uint16_t>((bits >> 16) | 0x40);
  if (single != value)
    bits = (bits - static_cast<uint32_t>(std::abs(single) > std::abs(value))) | 1;
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

Result<Bits> FloatBits(nb::handle number, ParameterType type, size_t size) {
  const double value = PyFloat_AsDouble(number.ptr());
  bool overflows = value == -1 && PyErr_Occurred() != nullptr;
  if (overflows) PyErr_Clear();
  auto bits = std::bit_cast<uint64_t>(value);
  if (size == sizeof(float)) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    overflows = overflows || (bits & 0x7fffffff) == 0x7f800000;
  } else if (size != sizeof(double)) {
    bits = type == kBfloat16 ? ToBfloat16(value)
                             : std::bit_cast<uint16_t>(static_cast<_Float16>(value));
    overflows = overflows || (bits & 0x7fff) == (type == kBfloat16 ? 0x7f80 : 0x7c00);
  }
  if (!overflows || std::isinf(value)) return Bits{bits, 0};
  return Refusal("is " + Shown(number) + ", which is too large for a float of " +
                 std::to_string(8 * size) + " bits");
}

Result<Bits> IntegerBits(nb::handle number, ParameterType type, size_t size) {
  const size_t width = type == kBool ? 1 : 8 * size;
  const bool may_be_negative = type != kUnsigned && type != kPointer && type != kBool;
  const size_t positive_width = type == kSigned ? width - 1 : width;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  const bool is_negative = overflow < 0 || (overflow == 0 && value < 0);
  Bits bits = {static_cast<uint64_t>(value), is_negative ? UINT64_MAX : 0};
  size_t needed = std::bit_width(is_negative ? ~bits[0] : bits[0]);
  if (overflow != 0) {
    const nb::object magnitude = is_negative ? ~number : nb::borrow(number);
    needed = nb::cast<size_t>(magnitude.attr("bit_length")());
    bits = {PyLong_AsUnsignedLongLongMask(number.ptr()),
            PyLong_AsUnsignedLongLongMask((number >> nb::int_(64)).ptr())};
  }
  if (size <= sizeof(Bits) &&
      (is_negative ? may_be_negative && needed < width : needed <= positive_width)) {
    return bits;
  }
  if (type == kBool) return Refusal("is " + Shown(number) + ", which is no bool");
  const char* unsigned_or_any = may_be_negative ? "" : "unsigned ";
  return Refusal("is " + Shown(number) + ", which is no " +
                 (type == kSigned ? "signed " : unsigned_or_any) + "integer of " +
                 std::to_string(width) + " bits");
}

}  // namespace

Result<Bits> ToBits(nb::handle number, ParameterType type, size_t size) {
  if (type == kFloat || type == kBfloat16) return FloatBits(number, type, size);
  if (PyLong_Check(number.ptr())) return IntegerBits(number, type, size);
  if (type == kUnknown || type == kStruct) {
    if (size == sizeof(float) || size == sizeof(double)) return FloatBits(number, kFloat, size);
    return Refusal("is a float, and the parameter has " + std::to_string(size) +
                   " bytes of an unknown type; give the kernel a signature that says half or "
                   "bfloat16, or pass a typed scalar such as numpy.float16");
  }
  if (type == kPointer) return Refusal("is a float, and the parameter is a pointer");
  const double value = PyFloat_AsDouble(number.ptr());
  if (!std::isfinite(value) || value != std::trunc(value)) {
    return Refusal("is " + Shown(number) + ", and the parameter is an integer");
  }
  return IntegerBits(nb::steal(PyLong_FromDouble(value)), type, size);
}

nb::object AsPlainNumber(nb::handle value) {
  const bool is_of_numpy =
      LibraryOf(value, "numpy", "generic") ||
      (LibraryOf(value, "numpy", "ndarray") && nb::cast<int>(value.attr("ndim")) == 0);
  nb::object number = is_of_numpy ? value.attr("item")() : nb::borrow(value);
  if (PyLong_Check(number.ptr()) || PyFloat_Check(number.ptr())) return number;
  if (LibraryOf(number, "numbers", "Integral")) return nb::int_(number);
  if (LibraryOf(number, "numbers", "Real") || LibraryOf(number, "decimal", "Decimal")) {
    return nb::float_(number);
  }
  return {};
}

}  // namespace kiln::python
