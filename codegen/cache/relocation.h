// Carries a cached result over to a request that names the same files by other paths.
#pragma once

#include "kiln/codegen/cache/entry.h"
#include "kiln/codegen/job/job.h"

namespace kiln {

// The entry as a compile of `job` would make it now. `here` is the job's placement. The error says
// which file differs, or which moved path the result holds.
Result<Entry> Relocate(const Entry& entry, const Job& job, const Placement& here,
                       FileHashes& hashes);

}  // namespace kiln
