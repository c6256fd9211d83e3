// A request on its way into the engine, and what comes of it.
#pragma once

#include <functional>
#include <memory>

#include "kiln/codegen/log/request_log.h"
#include "kiln/codegen/request/judge.h"
#include "kiln/codegen/request/request.h"

namespace kiln {

// A request whose layers are merged, and whose goal names an arch.
struct PreparedRequest {
  Request request;
  std::shared_ptr<const CallPolicy> policy;
  int driver_version = 0;  // Known only where the arch is the device's.
  // If the goal has a program's own command, this gives that command under another policy.
  std::function<Result<ToolCommand>(const CallPolicy&)> command_under;
};

// A job's facts, and what the user is to be told of them. The job points into its request.
struct Outcome {
  Job job;
  Facts facts;
  Verdict verdict;
  // Only under rules, which have to name the kernels even if the output does not show them.
  std::vector<NamedKernel> kernels;
};

}  // namespace kiln
