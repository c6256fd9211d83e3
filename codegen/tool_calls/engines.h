// The engines that serve a process's tool calls: one for each tool and environment.
#pragma once

#include <memory>

#include "kiln/codegen/engine.h"
#include "kiln/codegen/tool_calls/tool_compiler.h"

namespace kiln {

// Its toolkit is the one around the call's tool. Under NVRTC, which looks for no header by itself,
// the toolkit's headers are those among the call's `include_folders`.
Result<std::shared_ptr<Engine>> EngineFor(const ToolCall& call, const Strings& include_folders);

// The name of the tool's backend.
const char* BackendOf(Tool tool);

// A variable of the call that its tool would act on, and that Kiln cannot pass on; or "".
std::string WithheldVariable(const ToolCall& call);

// nvcc's command line with the flags that its variables add.
Strings WholeArguments(const ToolCall& call);

}  // namespace kiln
