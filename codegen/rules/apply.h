// Compiles a request whose policy has rules.
//
// Only a compile tells which kernels a source has, so the module is first compiled without the
// rules. If none matches, that is the result. If all its kernels then have one policy, it is
// compiled under that, and otherwise it is mixed.
#pragma once

#include "kiln/codegen/rules/compiles.h"

namespace kiln {

// It fills in all of the outcome but its job.
Outcome ApplyRules(const PreparedRequest& prepared, const RunJob& run);

}  // namespace kiln
