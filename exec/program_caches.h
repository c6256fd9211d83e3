// Programs keep compiled kernels in caches of their own, whose keys know no policy. While an option
// changes code, such a cache could defeat the option, or keep its code for a later plain run.
#pragma once

#include <optional>
#include <string>

#include "kiln/support/environment.h"

namespace kiln::exec {

// What one of the KILN_CACHE_VARIABLES must be in a process whose overrides have this `stamp`, or
// nothing if it may stay. Each policy gets a place of its own, and Kiln's cache answers where that
// place is empty. A build folder lies within the program's own, and any other in the session's.
std::optional<std::string> CacheVariableFor(const std::string& name, const Environment& environment,
                                            const std::string& stamp,
                                            const std::string& session_folder);

// Whether the path lies in such a build folder.
bool IsFolderOfPolicy(std::string_view path);

}  // namespace kiln::exec
