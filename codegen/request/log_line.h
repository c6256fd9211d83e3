// What the log says of a job.
#pragma once

#include "kiln/codegen/log/request_log.h"
#include "kiln/codegen/request/judge.h"

namespace kiln {

// All but the times and the numbers of the process.
LogLine LogLineOf(const Job& job, const Facts& facts, const Verdict& verdict);

}  // namespace kiln
