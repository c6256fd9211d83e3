// Runs one backend on one unit, under the policy that holds for it, and records what happened.
#pragma once

#include <string>

#include "kiln/codegen/execute/trace.h"

namespace kiln {

struct StepPlan {
  std::string backend;
  Format output = Format::kCubin;
  bool is_part = false;
  Selection selection = Selection::kFirstChoice;
  std::string on_behalf_of;  // As in `StepFacts`.
  bool pass_register_flag = false;
  bool has_fallback = false;
};

// Appends one step to the trace's record.
StepEnd RunStep(const StepPlan& plan, const Unit& unit, Trace& trace);

}  // namespace kiln
