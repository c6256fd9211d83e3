// Stands in for a program's own call of NVRTC, nvcc or ptxas. `kiln exec` and the Python hooks
// share it. It is not installed, and is no part of the public API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/codegen/compiler.h"

namespace kiln {

enum class Tool : uint8_t { kNvrtc, kNvcc, kPtxas };

struct ToolCall {
  Tool tool = Tool::kNvrtc;
  std::string path;                    // Of the library or program that the caller would have used.
  std::vector<std::string> arguments;  // NVRTC's options, or a command line without its first word.
  // NVRTC's input. A program's input is a file, and a name that is given here replaces the file's.
  Source source;
  Environment environment;
  bool tvm_variables = false;
  bool is_from_hook = false;  // Its host needs the tool's own code, but not its very log.
  bool wants_ptx = false;     // In place of a cubin.

  // The user's layers, besides kiln.toml and the environment.
  Target target;
  CompileOptions call;
};

// With neither an artifact nor an error, the caller runs the real tool. That is also what follows a
// failure while no option is set, so that the caller gets the tool's own words and codes.
struct ToolResult {
  std::optional<Artifact> artifact;  // A program's output file has been written.
  std::string ptx_of_cubin;          // From NVRTC, unless an option is set.
  std::optional<Error> error;
  std::vector<std::string> warnings;
  std::string stamp;  // As in `Toggles`.
};

// What the user has set that can change a tool's output.
struct Toggles {
  std::vector<Explanation::Value> values;
  std::string stamp;  // Of these, for the keys of a program's own cache. Empty if there are none.
  std::vector<std::string> warnings;  // Of names that are no options.
  bool strict = false;
  bool uses_cache = true;
};

// All of these are thread-safe, and usable in a child after fork().

// The tool's flags are the lowest layer. Only those that Kiln knows to mean the same are taken.
KILN_API ToolResult CompileToolCall(const ToolCall& call);
// Counts a compile that goes around Kiln, and reports the options that it loses.
KILN_API ToolResult BypassToolCall(const ToolCall& call, const std::string& reason);
// Reads the call's tool and layers, and none of its arguments.
KILN_API Result<Toggles> TogglesOf(const ToolCall& call);

}  // namespace kiln
