// Reads vendor flags as options, so that they merge like any other and no tool sees a duplicate.
#pragma once

#include <string_view>

#include "kiln/config/option.h"
#include "kiln/config/option_table.h"

namespace kiln {

struct ParsedFlags {
  Options options;  // The flags that the table knows. Their values are not yet checked.
  Strings rest;
};

Result<ParsedFlags> ParseExtraOptions(const Strings& flags);

// Splits "-v,-O2", and lifts out a register cap, which ptxas would ignore under launch bounds.
ParsedFlags ParsePtxasOptions(const Strings& flags);

// The first of the flags that a target may not pass on to a vendor tool, or "". Only flags known
// to name no file and no program are allowed, since nvcc alone has dozens that do.
std::string FirstUntrustedFlag(const Strings& flags);

}  // namespace kiln
