// Finds the approximate math that an input spells out, which `reference_math` cannot replace.
#pragma once

#include <string_view>

#include "kiln/support/text.h"

namespace kiln {

// The float32 approximations that a piece of source or assembly names, such as "__expf" and
// "ex2.approx". The caller leaves comments out.
Strings FindApproximations(std::string_view code);

// Whether the PTX holds the instruction that one of those becomes.
bool UsesApproximation(std::string_view ptx, std::string_view name);

}  // namespace kiln
