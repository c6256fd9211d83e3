// All that is particular to one vendor's tool: how its call becomes a Request, and how the result
// is handed back as the tool would. `kiln exec` and the Python hooks share these.
#pragma once

#include <string>

#include "kiln/codegen/recording/recorded_request.h"
#include "kiln/codegen/request/call_policy.h"
#include "kiln/codegen/setup.h"
#include "kiln/codegen/tool_calls/command_line.h"
#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln {

// A call whose flags have been read to the end.
struct ParsedCall {
  const ToolCall& call;
  CommandLine line;
  int toolkit_version = 0;  // Of the call's tool, such as 13000 for CUDA 13.0.
  std::string stamp;        // Of the user's overrides; empty if there are none.
  std::string libdevice;    // The path of that of the call's toolkit.
  std::string identity;     // Of the source that Kiln has made the call's input of, if it has.

  // With none, Kiln must give exactly what the tool gives, or else leave the call to it.
  bool HasOverrides() const { return !stamp.empty(); }
};

// What an adapter makes of a call's flags.
struct Reading {
  // A way for the real tool to keep some of the user's options, should it get the call.
  struct Detour {
    Strings arguments;  // The first is the tool's path. Empty for the call's own.
    Strings options;
  };

  Result<CommandLine> line;  // The error is the reason why the real tool must get the call.
  std::string name;          // Of the source, if the call does not give one.
  Detour detour;
  bool compiles_nothing = false;  // As `CompilesNothing`, where only the tool itself could tell.
};

// It holds no state. Each error is the reason why the real tool must get the call.
class ToolAdapter {
 public:
  virtual ~ToolAdapter() = default;

  // The backend that runs this tool.
  virtual const char* backend() const = 0;
  // The call's arguments, with those that the tool takes from its variables.
  virtual Strings ArgumentsOf(const ToolCall& call) const { return call.arguments; }
  // Whether the tool would make no device code, as when it prints its version. That is no compile.
  virtual bool CompilesNothing(const ToolCall& /*call*/) const { return false; }
  virtual Reading Read(const ToolCall& call, const CallPolicy& users_policy,
                       const Setup& setup) const;
  // For a call that `Read` has made a command of: that command under another policy.
  virtual Result<ToolCommand> CommandUnder(const ToolCall& /*call*/, const CallPolicy& /*policy*/,
                                           const Setup& /*setup*/) const {
    return Invalid("its tool runs no command");
  }
  // Makes the host use the call's own tool. `line` is empty if the flags have not been read.
  virtual void ChooseTool(const ToolCall& call, const CommandLine& line, Host& host) const = 0;

  virtual Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const = 0;
  // Takes out of the call's record what differs in each run.
  virtual void Abridge(const ParsedCall& /*parsed*/, RecordedRequest& /*request*/) const {}
  // Adds the tool's own defaults to those of the flags.
  virtual Status AddDefaults(const ParsedCall& parsed, Options& defaults) const = 0;
  // Fills in the files or buffers; the log is there already. `record` is that of a job that is
  // done.
  virtual Status Deliver(const ParsedCall& parsed, const Record& record,
                         ToolResult& result) const = 0;
};

const ToolAdapter& NvrtcAdapter();
const ToolAdapter& NvccAdapter();
const ToolAdapter& PtxasAdapter();

const ToolAdapter& NvvmAdapter();
const ToolAdapter& NvjitlinkAdapter();
// Null for a value that is no tool.
const ToolAdapter* AdapterFor(Tool tool);
// By the name of its backend.
std::optional<Tool> ToolNamed(std::string_view name);

// For adapters.

// The file that a command line names as its input, as the caller sees it.
Result<Source> ReadInputFile(const ParsedCall& parsed, Format format);
// The arch of NVRTC and nvcc where no flag names one, as in "75".
Result<int> DefaultArch(int toolkit_version);
// Whether the path names another file in each process, as /dev/stdin does.
bool IsPrivateToProcess(std::string_view path);

}  // namespace kiln
