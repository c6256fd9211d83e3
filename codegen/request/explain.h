// Turns a call's policy and a job's facts into an `Explanation`. It is pure.
#pragma once

#include "kiln/codegen/explanation.h"
#include "kiln/codegen/request/judge.h"

namespace kiln {

Explanation ExplanationOf(const CallPolicy& call, const Facts& facts, Verdict verdict);

}  // namespace kiln
