// A program's own call of a vendor's tool, and what Kiln answers in the tool's place. Both are
// plain values, so they can cross the socket of `kiln exec`. They are no part of the public API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/codegen/source.h"
#include "kiln/config/option.h"
#include "kiln/config/tool.h"
#include "kiln/support/environment.h"

namespace kiln {

struct ToolCall {
  enum class Action : uint8_t {
    kCompile,
    kMakePtx,        // For `cubin`, which an earlier compile of the same call gave without PTX.
    kReportBypass,   // The caller compiles by itself, for `bypass_reason`.
    kListOverrides,  // It reads the call's tool and settings, and none of its arguments.
  };

  Action action = Action::kCompile;
  Tool tool = Tool::kNvrtc;
  std::string path;                    // Of the library or program that the caller would have used.
  std::vector<std::string> arguments;  // NVRTC's options, or a command line without its first word.
  // NVRTC's input. A program's input is a file, and a name that is given here replaces the file's.
  Source source;
  std::string cubin;
  std::string bypass_reason;

  // Who calls. These stay empty for a call that is answered in the caller's own process.
  std::string folder;
  int64_t process = 0;
  int64_t thread = 0;

  Environment environment;
  // A Python hook's host needs the tool's own code, but not its very log. It may add settings.
  bool is_from_hook = false;
  bool tvm_variables = false;
  Options defaults;
  Options target;
  Options options;
};

struct ToolResult {
  // While no option is set, a compile that fails is left to the tool too, so that the caller gets
  // the tool's own words and codes.
  enum class Ending : uint8_t { kLeftToTool, kDone, kFailed };

  struct Output {
    std::string name;  // A file's path, or the middle of a function's name such as nvrtcGetPTX.
    std::string bytes;
  };
  struct Override {
    std::string name;
    std::string value;
  };

  Ending ending = Ending::kLeftToTool;
  Error error;
  std::vector<std::string> warnings;

  // What the tool would have given. The caller writes the files, with its own rights.
  std::vector<Output> files;
  std::vector<Output> buffers;
  std::vector<LoweredName> names;
  std::string log;
  // For a hook.
  std::optional<Artifact::Contents> contents;
  CacheStatus cache = CacheStatus::kOff;

  // What the user has set that can change the tool's output, and a stamp of that for the keys of a
  // program's own cache. The stamp is empty if nothing is set.
  std::vector<Override> overrides;
  std::string stamp;
  bool uses_cache = true;
};

}  // namespace kiln
