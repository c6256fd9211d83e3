// The environment's layers of the policy.
#pragma once

#include "kiln/config/setting.h"
#include "kiln/support/environment.h"

namespace kiln {

// Every KILN_ variable and, if asked, TVM's. An empty variable counts as unset.
Result<RawSettings> ReadVariables(const Environment& environment, bool with_tvm);

}  // namespace kiln
