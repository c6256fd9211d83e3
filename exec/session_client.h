// What the interposed tools share: their way to Kiln, and to the user.
#pragma once

#include <string>

#include "kiln/codegen/tool_calls/tool_compiler.h"

namespace kiln::exec {

// Compiles, or with a `bypass_reason` only counts and reports. Warnings go to the standard error of
// `kiln exec`, since a program may parse or drop that of its tools. Where `kiln exec` is gone, the
// result is empty, and the user is told once.
ToolResult Offer(ToolCall call, const std::string& bypass_reason = "");

}  // namespace kiln::exec
