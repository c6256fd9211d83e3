// Reads vendor flags as options, so that they merge like any other and no tool sees a duplicate.
#pragma once

#include <functional>
#include <string_view>

#include "kiln/config/option.h"
#include "kiln/config/option_table.h"

namespace kiln {

struct ParsedFlags {
  Options options;  // The flags that the table knows. Their values are not yet checked.
  Strings rest;
};

// Replaces each --options-file by the flags in that file, so that they merge and reach the cache
// key like any others. `open_files` are those that the `flags` came from.
using FileReader = std::function<Result<std::string>(const std::string& path)>;
Result<Strings> ExpandOptionsFiles(const Strings& flags, const FileReader& read,
                                   const Strings& open_files = {});

Result<ParsedFlags> ParseExtraOptions(const Strings& flags);

// Splits "-v,-O2" into words.
Strings SplitPtxasOptions(const Strings& flags);
// Lifts out a register cap, which ptxas would ignore under launch bounds.
ParsedFlags ParsePtxasOptions(const Strings& words);

// The first of the flags that a target may not pass on to a vendor tool, or "". Only flags known
// to name no file and no program are allowed, since nvcc alone has dozens that do.
std::string FirstUntrustedFlag(const Strings& flags);

}  // namespace kiln
