// A program that names each source by a new temporary path would never hit the cache.
#pragma once

#include <string>

#include "kiln/codegen/source.h"
#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln {

// The source's name without the parts that are new each time, as far as no #include can tell.
std::string StableName(const Source& source, const Strings& flags, const Environment& environment);

// Whether a cubin or PTX has the name in its data, as after `assert`.
bool HoldsName(std::string_view image, std::string_view name);

}  // namespace kiln
