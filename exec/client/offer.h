// The one way from a program's process to the `kiln exec` above it.
#pragma once

#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln::exec {

// Sends the call with the process's environment, and writes the result's files. `kiln exec` prints
// the warnings, since a program may parse or drop its tools' standard error. Where `kiln exec` is
// out of reach, the call is left to the tool, and the user is told of options that are lost.
ToolResult Offer(ToolCall call);

}  // namespace kiln::exec
