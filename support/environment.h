// Public: a `Compiler` takes the environment as a value, so that a host decides what it sees.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "kiln/support/result.h"

namespace kiln {

using Environment = std::map<std::string, std::string, std::less<>>;

// A copy of this process's variables. Not safe against a concurrent `setenv`.
KILN_API Environment CurrentEnvironment();

}  // namespace kiln
