// A program that names each source by a new temporary path would never share a precompiled
// preamble.
#pragma once

#include <string>

#include "kiln/codegen/source.h"
#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln {

// The source's name without the parts that are new each time, as far as no #include can tell. What
// is compiled under it may be delivered only if `IsIndependentOfName` and not `HoldsName`.
std::string StableName(const Source& source, const Strings& flags, const Environment& environment);

// Whether a cubin or PTX has this stable name in its data or in a symbol. Only the output shows
// whether a header's declaration with internal linkage got a symbol, which is named after the file.
bool HoldsName(std::string_view image, std::string_view name);

}  // namespace kiln
