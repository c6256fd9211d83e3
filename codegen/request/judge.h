// The one judge: it words every warning about a request, and decides what `strict` makes an error.
// It is a pure function of the settings and the facts, so a cache hit says what the miss said.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "kiln/codegen/request/call_policy.h"

namespace kiln {

// What holds for every request of one host.
struct HostFacts {
  // The variables that are not empty. Every call looks a few up.
  std::unordered_map<std::string_view, std::string_view> variables;
  std::string toolkit;  // Its folder; empty if none was found.
  int toolkit_version = 0;
  bool has_ir_plugin = false;
  Strings empty_homes;                // Variables that name a toolkit where there is none.
  std::optional<Error> remote_cache;  // Why the one that `cache_url` names cannot be used.
  Strings absent_layers;              // Those of `cache_layers` that are no folder.
  bool overrides_isolation = false;   // It is `none`, and `kiln exec` has a pool.
};

struct Verdict {
  Strings warnings;
  Strings no_effect;  // Those of the warnings that `strict` makes an error.
  // The job's own error, or else the one that `strict` makes of the warnings.
  std::optional<Error> error;

  // The error, with the warnings that it does not hold already as further lines.
  Error ErrorWithWarnings() const;
};

// For a job that is done or has failed. `driver_version` is 0 unless it is for this machine's
// device.
Verdict Judge(const CallPolicy& call, const HostFacts& host, const Job& job, const Facts& facts,
              int driver_version);

// For a compile that goes around Kiln, and so loses every override but the `kept` ones.
Verdict JudgeBypass(const CallPolicy& call, std::string_view reason, const Strings& kept = {});

// What has become of the rules in one module.
struct RuleFacts {
  // Rules that hold for more kernels than they match, each with the reason.
  std::vector<std::pair<Setting, std::string>> widened;
  // Settings of the user's that such a rule has replaced, each with one kernel that has lost it.
  std::vector<std::pair<Setting, std::string>> overruled;
  // Matched rules, and the functions that the module calls in others, which those do not reach.
  std::vector<Setting> matched;
  Strings foreign_functions;
  bool kernels_are_unknown = false;
};

// For a module with rules. `of_compiles` are the verdicts on the jobs, all done, that it is made
// of.
Verdict JudgeRules(const CallPolicy& call, const std::string& name, const RuleFacts& facts,
                   std::span<const Verdict> of_compiles);

struct UnmatchedRule {
  std::string text;           // With its value and origin.
  std::string strict_origin;  // Empty unless a call with this rule had `strict` on.
  std::string namesake;       // A kernel that has the pattern's name, and another digest.

  void Fields(auto& archive) { archive(text, strict_origin, namesake); }
};

// These two are for the end of a run. The `settings` were left to a tool that has not been called.
Verdict JudgeDeferred(const CallPolicy& call, const Strings& settings);
Verdict JudgeUnmatched(std::span<const UnmatchedRule> rules);

// For finished `images` that go into a bundle as they are, so that no option and none of the
// `archs` can reach them.
Verdict JudgeFinished(const CallPolicy& call, const std::string& name,
                      std::span<const std::string> archs, std::span<const Artifact> images);

}  // namespace kiln
