// Takes a job's inputs to its output, trying the router's candidates for each step in turn.
#pragma once

#include "kiln/codegen/execute/trace.h"
#include "kiln/codegen/routing/router.h"

namespace kiln {

// How one pass applies max_register_count. By default it does not.
struct RegisterPlan {
  bool pass_flag = false;
  Strings limit_in_ptx;  // Kernels.
};

// Sees all the inputs once each has had its own steps, and may change them. An error ends the pass.
using BeforeLink = std::function<Status(std::vector<NamedBytes>& parts)>;

// One pass, whose steps replace those of the trace's record. It never ends as declined.
StepEnd WalkRoute(const Router& router, const RegisterPlan& registers,
                  const BeforeLink& before_link, Trace& trace);

}  // namespace kiln
