// Tells whether the parts of a link need a linker. Relocatable code is slower than a whole program:
// ptxas cannot tell the alignment of its shared memory, for one. Both functions are pure.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "kiln/codegen/execute/trace.h"

namespace kiln {

// The inline functions and variables that several parts define, as the headers of libcu++ do by the
// hundred. Nothing if a relocatable part uses what another defines, or calls a library.
std::optional<std::set<std::string>> CommonNamesIfIndependent(const std::vector<NamedBytes>& parts);

// Whether the record of the merged whole programs has each kernel and visible variable of the
// linked one, with no more shared memory, and honours each of its options.
bool KeepsAllOf(const Record& merged, const Record& linked);

}  // namespace kiln
