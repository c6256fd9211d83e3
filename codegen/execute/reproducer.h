// Writes what a step is given and what it makes into `dump_dir`, in time to survive a crash.
#pragma once

#include <string>

#include "kiln/codegen/execute/trace.h"

namespace kiln {

// Generated CUDA source has no file, or only a temporary one. This writes it and its named headers
// into the job's folder for dumps, and makes line information name those copies.
Status PointLinesAtCopies(Source& source, const Job& job);

// Does nothing for a job without a dump folder. It must outlive the step.
class Reproducer {
 public:
  // Writes the inputs, and has `request` write the flags and files that the step reports.
  Status Begin(Trace& trace, const std::string& backend, StepRequest& request);
  // Fails if any write since `Begin` did.
  Status End(const std::string& log, const std::vector<NamedBytes>& outputs);

 private:
  void Check(const Status& status);

  std::string prefix_;  // Of the files' paths.
  Status status_;
};

}  // namespace kiln
