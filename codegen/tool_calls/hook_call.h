// The way in for the Python hooks. libkiln.so exports it, but it is no part of the public API.
#pragma once

#include "kiln/codegen/compiler.h"
#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln {

// The `kiln exec` above this process answers the call. Without one, or where it is out of reach,
// this process does. An empty environment stands for the process's own. The result's files have
// been written. It is thread-safe, and usable in a child after fork().
KILN_API ToolResult AnswerHookCall(ToolCall call, const Target& target,
                                   const CompileOptions& options);

}  // namespace kiln
