// Turns a call's policy and a job's facts into an `Explanation`. It is pure.
#pragma once

#include "kiln/codegen/explanation.h"
#include "kiln/codegen/log/request_log.h"
#include "kiln/codegen/request/judge.h"

namespace kiln {

Explanation ExplanationOf(const CallPolicy& call, const Facts& facts, Verdict verdict,
                          std::span<const NamedKernel> kernels);

}  // namespace kiln
