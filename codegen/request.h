// A call's policy, merged once and then shared by every call with the same target and options.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "kiln/codegen/routing/job.h"
#include "kiln/config/policy.h"

namespace kiln {

struct CallPolicy {
  // A setting that must be reported if the route does not honour it.
  struct Claim {
    Setting setting;
    std::string shown;  // "pch=true (from KILN_PCH)"
  };

  // Pure.
  static Result<CallPolicy> Create(const OptionTable& table, Settings settings);

  // One sentence for each option or flag that had no effect.
  Strings Unhonoured(const Outcome& outcome) const;
  std::vector<Explanation::Value> Values(const OptionTable& table, const Strings& route) const;

  Settings settings;
  Policy policy;
  std::vector<Claim> claims;
  Digest digest;
  // Read on every call, so kept outside the policy's map.
  std::string arch;
  bool uses_cache = true;
  bool strict = false;
  bool embeds_folder = false;  // Line information holds the working folder.
  uint64_t max_source_size = 0;
};

// What a call asks for, besides its policy and sources.
struct Goal {
  std::string arch;
  bool arch_is_of_device = false;
  std::optional<Format> output;
  bool is_link = false;
};

// Covers all that can change an outcome, except the headers on disk, which an entry lists.
Digest CacheKey(const Digest& fingerprint, const CallPolicy& policy, const Goal& goal,
                std::span<const Source> sources);

}  // namespace kiln
