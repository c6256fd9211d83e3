// Tool calls on their way between a program and the `kiln exec` above it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/codegen/sockets/session_link.h"
#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln {

inline constexpr std::string_view kToolSocket = "tools";

// Nothing for damaged bytes, or for those of another release of Kiln.
std::optional<ToolCall> DecodeToolCall(std::string_view bytes);
std::string EncodeToolCall(const ToolCall& call);
std::string EncodeToolResult(const ToolResult& result);

// Sends the call in the name of the calling thread. The error says why the session is out of reach.
// `gives_up` is as in `SessionLink::Ask`.
Result<ToolResult> AskSession(const SessionLink& session, ToolCall call,
                              const std::function<bool()>& gives_up = {});

// Writes the result's files. If one cannot be written, the result becomes a failure, or with no
// option set is left to the tool, which has its own words for that.
void WriteOutputFiles(ToolResult& result);

}  // namespace kiln
