// Runs a job that is a program's own command line. It has one step, and no route to choose.
#pragma once

#include "kiln/codegen/execute/trace.h"

namespace kiln {

// Fills in the trace's record.
StepEnd RunToolCommand(Trace& trace);

}  // namespace kiln
