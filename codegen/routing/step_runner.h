// Runs one backend on one unit, under the policy that holds for it, and records what happened.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/codegen/routing/run_job.h"
#include "kiln/codegen/routing/trace.h"

namespace kiln {

// Code on its way along a route.
struct Unit {
  std::vector<NamedBytes> files;
  const Source* source = nullptr;  // Set until the first step has run.
  Strings via;                     // The backends that it has been through.

  Format format() const { return files[0].format; }
  std::string Describe() const;  // "a.cu (CUDA source)"
};

struct StepPlan {
  Backend* backend = nullptr;
  Format output = Format::kCubin;
  bool is_part = false;
  bool pass_register_flag = false;
  bool has_fallback = false;
  std::string reason;
};

class StepRunner {
 public:
  using FileObserver = std::function<void(const std::string& path, bool found)>;
  StepRunner(const Job& job, const JobContext& context, FileObserver on_file)
      : job_(job), context_(context), on_file_(std::move(on_file)) {}

  // kUnsupported, with the reason, if the backend declines. Then only `trace.steps` has changed.
  Result<Unit> Run(const StepPlan& plan, const Unit& unit, Trace& trace);

 private:
  Result<Policy> PolicyFor(const StepPlan& plan, const Unit& unit, Trace& trace) const;
  Status CheckCanRun(Backend& backend, const Arch& arch) const;
  // The start of the names of this step's files under dump_dir, or "".
  Result<std::string> Dump(const StepRequest& request, const std::string& backend);

  const Job& job_;
  const JobContext& context_;
  FileObserver on_file_;
  int dumped_steps_ = 0;
};

}  // namespace kiln
