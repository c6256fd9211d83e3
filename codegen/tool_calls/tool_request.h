// Turns a tool's call into a Request, with the help of the tool's adapter. It runs nothing.
#pragma once

#include "kiln/codegen/recording/recorded_request.h"
#include "kiln/codegen/request/call_policy.h"
#include "kiln/codegen/tool_calls/adapter.h"

namespace kiln {

// The call's environment and tool. `line` is empty if the flags have not been read.
Host HostOf(const ToolAdapter& adapter, const ToolCall& call, const CommandLine& line = {});

// The settings that come with the call, without its flags.
Layers LayersOf(const ToolCall& call);

// The call's flags become the lowest layer. `users_policy` is the merge of `LayersOf`. The error is
// the reason why the real tool must get the call.
Result<Request> RequestOf(const ToolAdapter& adapter, const ParsedCall& parsed,
                          const CallPolicy& users_policy);

// The call as a recording holds it. The `toolchain` and `sources` are those of its request.
RecordedRequest RecordOf(const ToolAdapter& adapter, const ParsedCall& parsed,
                         const Toolchain& toolchain, std::span<const Source> sources);

// A variable of the host that the tool would act on, and that Kiln cannot pass on; or "".
std::string WithheldVariable(const Host& host);

}  // namespace kiln
