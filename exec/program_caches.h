// Programs keep compiled kernels in caches of their own, whose keys know no policy. While an option
// changes code, such a cache could defeat the option, or keep its code for a later plain run.
#pragma once

#include <optional>
#include <string>

namespace kiln::exec {

// What one of the KILN_CACHE_VARIABLES must be in a process whose overrides have this `stamp`, or
// nothing if its `value` may stay. Each policy gets a place of its own in the session's folder, and
// Kiln's cache answers where that place is empty.
std::optional<std::string> CacheVariableFor(const std::string& name, const std::string& value,
                                            const std::string& stamp,
                                            const std::string& session_folder);

}  // namespace kiln::exec
