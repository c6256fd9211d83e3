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

// The int or float that a NumPy scalar or another kind of real number stands for. Not valid for any
// other value.
nb::object AsPlainNumber(nb::handle value);

}  // namespace kiln::python
