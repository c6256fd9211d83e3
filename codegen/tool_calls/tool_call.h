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
    kMakePtx,  // For `cubin`, which an earlier compile of the same call gave without PTX.
    // The caller compiles by itself, for `bypass_reason`. That loses no option if its `source` is
    // PTX that Kiln has made.
    kReportBypass,
    // It reads the call's tool and settings, and none of its arguments. A name of `source` is that
    // of a cache which outlasts the run. A name expression asks for that one kernel's overrides.
    kListOverrides,
    kWarn,  // The user is to be told `bypass_reason`, whatever `strict` says.
  };

  Action action = Action::kCompile;
  Tool tool = Tool::kNvrtc;
  std::string path;                    // Of the library or program that the caller would have used.
  std::vector<std::string> arguments;  // NVRTC's options, or a command line without its first word.
  // NVRTC's input. A program's input is a file, and a name that is given here replaces the file's.
  Source source;
  // The modules of libNVVM, among which a library is one that is added lazily, or nvJitLink's
  // inputs.
  std::vector<Source> inputs;
  std::string cubin;
  std::string bypass_reason;
  std::vector<std::string> kept_options;  // Those that hold although the compile goes around Kiln.
  double seconds = 0;                     // That such a compile took.
  // If the call is left to the tool, the caller will report that bypass once the tool has ended.
  bool reports_end = false;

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

  struct Bypass {
    std::string name;
    std::string reason;
    std::vector<std::string> kept_options;
    double seconds = 0;  // That Kiln has spent on the call.
  };

  Ending ending = Ending::kLeftToTool;
  Error error;
  std::vector<std::string> warnings;

  // For a call that is left to the tool: what the caller is to report, if there is a log, and the
  // command line that is to run in place of its own, if the user's options need another.
  std::optional<Bypass> bypass;
  std::vector<std::string> arguments;

  // What the tool would have given. The caller writes the files, with its own rights.
  std::vector<Output> files;
  std::vector<Output> buffers;
  std::vector<LoweredName> names;
  std::string log;
  std::string known_module;  // The digest of one that later calls of this libNVVM may leave empty.
  // For a hook.
  std::optional<Artifact::Contents> contents;
  CacheStatus cache = CacheStatus::kOff;
  std::string uncacheable;  // Why the result was not stored. It does not cross the socket.

  // What the user has set that can change the tool's output, and a stamp of that for the keys of a
  // program's own cache. The stamp is empty if nothing is set.
  std::vector<Override> overrides;
  std::string stamp;
  bool uses_cache = true;
};

}  // namespace kiln
