// The one function that makes keys: those of Kiln's cache, and the stamp for a program's own.
#pragma once

#include "kiln/codegen/job/job.h"

namespace kiln {

// Covers all that can change a job's record, except the files and variables that its tools read,
// which a cache entry lists. `fingerprint` stands for the tools, and `settings` for the policy.
Digest KeyOf(const Digest& fingerprint, const Digest& settings, const Job& job,
             bool embeds_folder = false);

}  // namespace kiln
