// nvcc has no name expressions. Text after the source instantiates them, and shows their symbols.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/support/text.h"

namespace kiln::nvcc {

// Host code that names each expression, and so adds nothing else to the device's code.
std::string Instantiations(const Strings& expressions);

// Device variables that hold the expressions' addresses, for a separate compile to PTX.
std::string AddressVariables(const Strings& expressions);
// From that PTX. Nothing if one of the variables holds no symbol's address.
std::optional<Strings> SymbolsInAddressVariables(std::string_view ptx, size_t count);

}  // namespace kiln::nvcc
