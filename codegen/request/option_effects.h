// The part of the judge that follows each option along a job's route.
#pragma once

#include "kiln/codegen/job/job.h"
#include "kiln/codegen/request/call_policy.h"

namespace kiln {

// One sentence for each setting that had no effect, or missed a part of the code. A setting took
// effect only if the step where it matters used that very value. One that a higher layer replaced
// is not mentioned. After a failure, only what is certain by then is.
Strings OptionsWithoutEffect(const CallPolicy& call, const Record& record, Ending ending,
                             std::span<const SettledOption> settled = {});

// "fma=false (from KILN_FMA)"
std::string ShowSetting(const Setting& setting, const OptionSpec& spec);

}  // namespace kiln
