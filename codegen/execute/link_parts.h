// Keeps what each source of a link compiled to, so that a link with one part changed compiles only
// that part.
#pragma once

#include "kiln/codegen/execute/trace.h"

namespace kiln {

// Runs the step. If it compiles one source of a link, an earlier run's reply may serve instead.
StepReply RunOrReuse(Backend& backend, StepRequest request, Trace& trace);

}  // namespace kiln
