// make and ninja keep objects by their age and their command line, and neither shows Kiln's policy.
// So a build folder can defeat an option, or keep its code for a later plain build.
#pragma once

#include <string>

#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln::exec {

// Notes the result's overrides in an extended attribute of the file, or that it has none.
void MarkObject(const std::string& path, const ToolResult& result);

// Call when a build in the working folder has ended. While an option changes code, it reports the
// objects there that lack the option, and warns that the others stay. False if that is an error.
bool CheckBuildFolder();

}  // namespace kiln::exec
