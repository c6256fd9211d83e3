// Makes a job's image: one pass along the route, and more where another route is better or a kernel
// is over the register cap.
#pragma once

#include "kiln/codegen/execute/trace.h"

namespace kiln {

// Fills in the trace's record. When it is done, the image is checked and is in the record.
StepEnd BuildImage(Trace& trace);

}  // namespace kiln
