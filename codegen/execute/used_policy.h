// The values that a job's route and steps really used. Both functions are pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/codegen/job/job.h"
#include "kiln/config/policy.h"

namespace kiln {

// Of the options that are set and that no single step acts on, those that the route bears out.
std::vector<UsedOption> HonouredByRoute(const Record& record, const Goal& goal,
                                        const Policy& policy, std::optional<int64_t> register_cap);

// The text of `Artifact::Contents::policy`, which docs/policy.md describes.
std::string UsedPolicyText(const Record& record, const OptionTable& table);

}  // namespace kiln
