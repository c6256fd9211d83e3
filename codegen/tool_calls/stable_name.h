// A program that names each source by a new temporary path would never hit the cache.
#pragma once

#include <string>

#include "kiln/codegen/source.h"
#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln {

// The source's name without the parts that are new each time, as far as no #include can tell. What
// is compiled under it may be delivered only if `IsIndependentOfName` and not `HoldsName`.
std::string StableName(const Source& source, const Strings& flags, const Environment& environment);

// True only if the compile cannot have seen the source's name or date, in any branch, through any
// chain of macros, token pasting included. A compiler can fold the name into a number, as in
// sizeof(__FILE__), so its output does not show this. The source may have either of its names.
//
// `flags` are the tool's own, and `files_read` are the absolute paths of all that the compile read.
// Each file is read once for as long as its stamp stays. Thread-safe.
bool IsIndependentOfName(const Source& source, const Strings& flags, const Strings& files_read);

// Whether a cubin or PTX has this stable name in its data or in a symbol. Only the output shows
// whether a header's declaration with internal linkage got a symbol, which is named after the file.
bool HoldsName(std::string_view image, std::string_view name);

}  // namespace kiln
