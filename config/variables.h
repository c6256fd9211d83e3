// The environment's layers of the policy.
#pragma once

#include "kiln/config/setting.h"
#include "kiln/support/environment.h"

namespace kiln {

// `kiln exec` sets these for its command. The first names the session's folder. The second holds
// each --set as three words of a shell: the name, the value, and the folder of relative paths.
inline constexpr const char* kSessionVariable = "KILN_EXEC_FOLDER";
inline constexpr const char* kSessionOptionsVariable = "KILN_EXEC_OPTIONS";

// Every KILN_ variable and, if asked, TVM's. An empty variable counts as unset.
Result<RawSettings> ReadVariables(const Environment& environment, bool with_tvm);

}  // namespace kiln
