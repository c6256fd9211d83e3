// Chains backends from a job's inputs to its output. It knows formats, and no backend by name.
#pragma once

#include <string>
#include <vector>

#include "kiln/codegen/routing/step_runner.h"

namespace kiln {

// How one pass applies max_register_count. By default it does not.
struct RegisterPlan {
  bool pass_flag = false;
  Strings limit_in_ptx;  // Kernels.
};

class Router {
 public:
  Router(const Job& job, const Policy& policy, const JobContext& context,
         StepRunner::FileObserver on_file)
      : job_(job), policy_(policy), context_(context), runner_(job, context, std::move(on_file)) {}

  Result<NamedBytes> Run(const RegisterPlan& registers, Trace& trace);

 private:
  using Formats = std::vector<Format>;

  Status FindBackends();
  Result<Backend*> Named(const char* option) const;
  Result<Format> ChooseOutput(Trace& trace) const;
  Formats FirstGoals(Format output) const;
  // Takes one source to the first of the `goals` that its backend writes.
  Result<Unit> Lower(const Source& source, const Formats& goals, bool is_part, Trace& trace);
  // Takes all that was lowered to the output.
  Result<Unit> Finish(Unit unit, Format output, Trace& trace);
  // For a failure that is in doubt. It leaves no mark on `trace` if no other backend succeeds.
  std::optional<Unit> AskOthers(const StepPlan& failed, const Unit& unit, const Formats& goals,
                                Trace& trace);
  // One step by the `named` backend, or else by the first that does not decline.
  Result<Unit> Advance(const Unit& unit, const Formats& goals, bool is_part, Backend* named,
                       const char* option, Trace& trace);
  Result<Unit> PrepareAndRun(StepPlan plan, const Unit& unit, Trace& trace);
  std::vector<Backend*> Able(const Unit& unit, const Formats& goals) const;
  // In a link, an option may act on some parts and not on others.
  void WarnOfWhatMisses(const Source& part, Format lowered, Trace& trace) const;
  void VouchForRouteOptions(Format output, Trace& trace) const;

  const Job& job_;
  const Policy& policy_;
  const JobContext& context_;
  StepRunner runner_;
  std::vector<Backend*> backends_;
  Backend* first_ = nullptr;
  Backend* assembler_ = nullptr;
  const RegisterPlan* registers_ = nullptr;
  bool used_lto_ = false;
};

}  // namespace kiln
