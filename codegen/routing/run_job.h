// Runs a job from its inputs to a checked image. In a worker, or in the host without isolation.
#pragma once

#include <functional>

#include "kiln/codegen/routing/job.h"

namespace kiln {

// What one worker keeps between jobs.
struct JobContext {
  Registry& registry;
  std::function<void(const StepNotice&)> on_step;
  FileSet* hashed = nullptr;  // The toolkit headers of earlier jobs, so that each is hashed once.
  std::function<std::string()> take_printed;  // What libraries have printed since the last call.
};

JobResult RunJob(Job job, const JobContext& context);

}  // namespace kiln
