// Python's and NumPy's numbers as the bits of a kernel's parameter.
#pragma once

#include <array>
#include <cstdint>

#include "bindings.h"
#include "kiln/artifact/artifact.h"

namespace kiln::python {

// A parameter of up to 16 bytes, in little-endian order.
using Bits = std::array<uint64_t, 2>;

// `number` is an int or a float. It is converted to `type`, and keeps its kind where that is not
// known. The error's message completes a sentence that starts with "argument 2".
Result<Bits> ToBits(nb::handle number, ParameterType type, size_t size);

// The same for the usual case, with less work: an int from 0 to 2^31 - 1, for a parameter of
// at least 4 bytes that is not a float. False for any other.
inline bool ToBitsIfSmall(nb::handle integer, ParameterType type, size_t size, Bits& bits) {
  if (type == ParameterType::kFloat || size < sizeof(int32_t) || size > sizeof(Bits)) return false;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  bits = {static_cast<uint64_t>(value), 0};
  return value >= 0 && value <= INT32_MAX;
}

// The int or float that a NumPy scalar or another kind of real number stands for. Not valid for any
// other value.
nb::object AsPlainNumber(nb::handle value);

}  // namespace kiln::python
