// What an engine learns of its host once, when it is created.
#pragma once

#include <string>

#include "kiln/codegen/request/key.h"
#include "kiln/codegen/request/request.h"
#include "kiln/codegen/sockets/session_link.h"
#include "kiln/codegen/workers/pooled_runner.h"
#include "kiln/config/policy.h"

namespace kiln {

struct Setup {
  // Reads kiln.toml and the environment, and looks for the toolkit, the worker and the plugins.
  static Result<Setup> Read(Host host);

  PooledRunner::Config PoolConfig() const;

  std::shared_ptr<const Host> host;
  Environment environment;
  std::string home;         // What "~" stands for.
  std::string config_file;  // Empty if none was read.
  RawSettings raw;
  Policy fixed;  // Only the options of Kiln's core, and those that are fixed; see kOfCompiler.
  Result<std::string> worker = Error();
  WorkerConfig worker_config;
  KeyPart tools;
  std::string cache_dir;  // Empty if there is no home to put it in.
  size_t workers = 1;
  std::optional<SessionLink> session;  // The `kiln exec` that the host runs under.
  std::string session_log;             // Empty unless that wants to count the requests.

  OptionTable table;
};

}  // namespace kiln
