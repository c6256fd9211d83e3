// Decides what the user is told about a job, and words it. It is a pure function of the call and
// the facts, so a cache hit says what the miss said, whoever filled the cache.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "kiln/codegen/request/call_policy.h"

namespace kiln {

// What holds for every call of one Compiler.
struct Surroundings {
  // The variables that are not empty. Every call looks a few up.
  std::unordered_map<std::string_view, std::string_view> variables;
  std::string toolkit;  // Its folder; empty if none was found.
  int toolkit_version = 0;
  bool has_ir_plugin = false;
  Strings empty_homes;                // Variables that name a toolkit where there is none.
  std::optional<Error> remote_cache;  // Why the one that `cache_url` names cannot be used.
  bool overrides_isolation = false;   // It is `none`, and `kiln exec` has a pool.
};

struct JobReport {
  Strings warnings;
  Strings shortfalls;  // Those of the warnings that `strict` makes an error.
  // The job's own error, or else the one that `strict` makes of the warnings.
  std::optional<Error> error;

  // The error, with the warnings that it does not hold already as further lines.
  Error ErrorWithWarnings() const;
};

// The facts are those of a job that is done or has failed. `driver_version` is 0 unless the job is
// for this machine's device.
JobReport ReportOn(const CallPolicy& call, const Surroundings& surroundings, const Job& job,
                   const Facts& facts, int driver_version);

// The warnings for finished `images` that go into a bundle as they are, so that no option and none
// of the `archs` can reach them. Under `strict` they are the error.
Result<Strings> ReportOnFinished(const CallPolicy& call, const std::string& name,
                                 std::span<const std::string> archs,
                                 std::span<const Artifact> images);

}  // namespace kiln
