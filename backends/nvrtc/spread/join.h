// Joins what the groups of a spread source gave into what the whole source would give. All of it is
// pure.
#pragma once

#include <optional>
#include <string>

#include "kiln/support/text.h"

namespace kiln::nvrtc {

// Nothing if the modules hold anything but kernels and equal declarations of constant tables or
// dynamic shared memory: the whole source might then have compiled differently.
std::optional<std::string> JoinPtx(const Strings& modules);

// Takes only warnings of unused names and of underflow, and a header's of deprecated ones. `name`
// is the source's, and its first `common_lines` lines are in every group.
std::optional<std::string> JoinDiagnostics(const Strings& logs, const std::string& name,
                                           size_t common_lines);

}  // namespace kiln::nvrtc
