// Holds an image to max_register_count, by further passes along the route where it must.
#pragma once

#include <functional>

#include "kiln/codegen/execute/route_walker.h"

namespace kiln {

// `uncapped` is the pass that made the image in the trace's record. `pass` makes it again. A kernel
// that uses setmaxnreg is left as it is, with a warning.
StepEnd HoldToCap(StepEnd uncapped, int64_t cap,
                  const std::function<StepEnd(const RegisterPlan&)>& pass, Trace& trace);

}  // namespace kiln
