#include "kiln/codegen/request/call_policy.h"

namespace kiln {

Result<CallPolicy> CallPolicy::Create(const OptionTable& table, Settings settings) {
  CallPolicy call = {.table = &table};
  KILN_TRY(call.policy, Policy::Merge(table, settings.list));
  const Policy& policy = call.policy;
  const bool has_workers = policy.Get(option::kIsolation) != "none";
  call.key = KeyPart::Of(table, settings.list, policy);
  call.arch = policy.Get(option::kArch);
  call.dump_dir = policy.Get(option::kDumpDir);
  call.log_file = policy.Get(option::kLogFile);
  call.record_file = policy.Get(option::kRecordFile);
  call.uses_cache = policy.Get(option::kCache);
  if (!call.uses_cache) call.why_uncached = "the cache is off";
  const std::string on_miss = policy.Get(option::kOnMiss);
  if (on_miss != "compile") call.on_miss = on_miss == "warn" ? kWarn : kRefuse;
  call.cache_ignores_paths = policy.Get(option::kCacheIgnoresPaths);
  call.strict = policy.Get(option::kStrict);
  call.max_source_size = policy.Get(option::kMaxSourceSize).value_or(0);
  if (has_workers) {
    call.memory_limit = policy.Get(option::kMemoryLimit).value_or(0);
    call.timeout = std::chrono::milliseconds(policy.Get(option::kTimeout).value_or(0));
  }
  for (const Setting& setting : settings.list) {
    const OptionSpec& spec = *table.Find(setting.name);
    const bool is_for_one = !setting.backend.empty();
    if (!spec.Is(kSecret)) call.for_job.push_back(setting);
    call.has_backend_settings = call.has_backend_settings || is_for_one;
    if (setting.values.empty()) continue;
    const bool holds = is_for_one || policy.IsDecidedBy(setting);
    if (holds && setting.layer != Layer::kHost &&
        (spec.ChangesOutput() || IsOneOf(spec.name, "toolkit plugins dump_dir"))) {
      call.overrides.push_back({setting, &spec});
    }
    if (spec.name == option::kArch) continue;  // No route can miss the arch.
    if (holds && setting.values[0] != "false") {
      if (spec.Is(kSideEffect)) call.why_uncached = Fmt("{} uses files of its own", spec.name);
      call.uses_cache = call.why_uncached.empty();
      call.embeds_folder = call.embeds_folder || spec.Is(kEmbedsFolder);
    }
    const bool lacks_workers = spec.Is(kNeedsWorkers) && !has_workers && setting.values[0] != "0";
    if ((spec.ChangesOutput() || lacks_workers) && (setting.is_reported || is_for_one)) {
      call.reportable.push_back({setting, &spec});
    }
  }
  for (const Setting& rule : settings.rules)
    call.overrides.push_back({rule, table.Find(rule.name)});
  call.settings = std::move(settings);
  return call;
}

Result<CallPolicy> CallPolicy::With(const std::vector<Setting>& rules) const {
  Settings merged = {.list = settings.list, .warnings = settings.warnings};
  merged.list.insert(merged.list.end(), rules.begin(), rules.end());
  return Create(*table, std::move(merged));
}

}  // namespace kiln
