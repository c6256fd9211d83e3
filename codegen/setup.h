// What a Compiler learns once, when it is created.
#pragma once

#include <string>

#include "kiln/codegen/compiler.h"
#include "kiln/codegen/workers/pooled_runner.h"
#include "kiln/config/policy.h"

namespace kiln {

// In a session's folder.
inline constexpr std::string_view kSessionLogName = "log";

struct Setup {
  // Reads kiln.toml and the environment, and looks for the toolkit, the worker and the plugins.
  // A `toolkit` stands in for the search, unless the option of that name is set.
  static Result<Setup> Read(CompilerConfig config, std::optional<Toolkit> toolkit = std::nullopt);

  PooledRunner::Config PoolConfig() const;

  Environment environment;
  std::string config_file;  // Empty if none was read.
  RawSettings raw;
  Policy fixed;  // Only the options of Kiln's core, and those that are fixed; see kOfCompiler.
  Result<std::string> worker = Error();
  Hello hello;
  Digest fingerprint;
  std::string cache_dir;  // Empty if there is no home to put it in.
  size_t workers = 1;
  std::string session;      // The folder of the `kiln exec` above this process; empty for none.
  std::string session_log;  // Empty unless that wants to count the requests.

  OptionTable table;
};

}  // namespace kiln
