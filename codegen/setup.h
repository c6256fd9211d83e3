// What a Compiler learns once, when it is created.
#pragma once

#include <string>

#include "kiln/codegen/compiler.h"
#include "kiln/codegen/workers/protocol.h"
#include "kiln/config/policy.h"

namespace kiln {

struct Setup {
  // Reads kiln.toml and the environment, and looks for the toolkit, the worker and the plugins.
  static Result<Setup> Read(CompilerConfig config);

  Environment environment;
  std::string config_file;  // Empty if none was read.
  RawSettings raw;
  Policy fixed;  // Only the options of Kiln's core, and those that are fixed; see kOfCompiler.
  Result<std::string> worker = Error();
  Hello hello;
  Digest fingerprint;
  std::string cache_dir;  // Empty if there is no home to put it in.
  size_t workers = 1;

  OptionTable table;
};

}  // namespace kiln
