#include "kiln/codegen/request/log_line.h"

namespace kiln {

LogLine LogLineOf(const Job& job, const Facts& facts, const Verdict& verdict) {
  LogLine line = {.name = job.Name(),
                  .ok = !verdict.error,
                  .arch = job.goal.arch,
                  .warnings = verdict.warnings,
                  .no_effect = verdict.no_effect};
  if (facts.cache != CacheStatus::kOff) {
    line.cache = facts.cache == CacheStatus::kHit ? "hit" : "miss";
  }
  line.miss_reason = facts.miss_reason;
  if (verdict.error) line.error = verdict.error->message;
  if (facts.ending == Ending::kDeclined) {
    line.bypass = facts.error.message;
    if (!verdict.error) line.ok.reset();
    return line;
  }
  if (facts.record != nullptr) line.route = facts.record->contents.route;
  if (facts.cache == CacheStatus::kHit) line.saved_seconds = facts.record->seconds;
  for (const auto& [name, saved_ms] : facts.shortcuts) {
    if (!Contains(line.shortcuts, name)) line.shortcuts.push_back(name);
    if (!saved_ms) continue;
    line.saved_seconds = line.saved_seconds.value_or(0) + (static_cast<double>(*saved_ms) / 1000);
  }
  Hasher input;
  input.Add(job.goal.arch).Add(Join(line.route, " "));
  if (facts.record != nullptr) input.Add(facts.record->contents.policy);
  for (const Source& source : job.sources) input.Add(source.bytes);
  line.input = input.digest().Hex();
  return line;
}

}  // namespace kiln
