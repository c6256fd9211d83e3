// Finds the files that are installed with Kiln: the worker and the IR plugin.
#pragma once

#include <string>
#include <string_view>

#include "kiln/support/environment.h"

namespace kiln {

// Looks beside the program or library that holds Kiln, in ../libexec/kiln from there, and under
// `package` in Bazel's runfiles. The error lists the places.
Result<std::string> LocateCompanion(std::string_view name, std::string_view package,
                                    const Environment& environment);

}  // namespace kiln
