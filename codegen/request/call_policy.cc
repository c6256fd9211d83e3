#include "kiln/codegen/request/call_policy.h"

#include "kiln/codegen/job/encoding.h"

namespace kiln {

Result<CallPolicy> CallPolicy::Create(const OptionTable& table, Settings settings) {
  CallPolicy call = {.table = &table};
  KILN_TRY(call.policy, Policy::Merge(table, settings.list));
  const Policy& policy = call.policy;
  const bool has_workers = policy.Get(option::kIsolation) != "none";
  call.digest = DigestOfSettings(table, settings.list, policy);
  call.arch = policy.Get(option::kArch);
  call.dump_dir = policy.Get(option::kDumpDir);
  call.log_file = policy.Get(option::kLogFile);
  call.uses_cache = policy.Get(option::kCache);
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
    // No route can miss the arch.
    if (setting.values.empty() || spec.name == option::kArch) continue;
    if ((is_for_one || policy.IsDecidedBy(setting)) && setting.values[0] != "false") {
      call.uses_cache = call.uses_cache && !spec.Is(kSideEffect);
      call.embeds_folder = call.embeds_folder || spec.Is(kEmbedsFolder);
    }
    const bool lacks_workers = spec.Is(kNeedsWorkers) && !has_workers && setting.values[0] != "0";
    if ((spec.ChangesOutput() || lacks_workers) && (setting.is_reported || is_for_one)) {
      call.reportable.push_back({setting, &spec});
    }
  }
  call.settings = std::move(settings);
  return call;
}

Digest CallPolicy::KeyOf(const Digest& fingerprint, const Job& job) const {
  const Goal& goal = job.goal;
  Hasher hasher;
  hasher.Add(kEncodingVersion).Add(fingerprint).Add(digest).Add(goal.arch);
  hasher.Add(goal.output ? static_cast<uint64_t>(*goal.output) : 0);
  hasher.Add((goal.arch_is_of_device ? 1 : 0) + (goal.is_link ? 2 : 0));
  if (embeds_folder) hasher.Add(job.folder);
  for (const Source& source : job.sources) {
    hasher.Add(static_cast<uint64_t>(source.format)).Add(source.name).Add(source.bytes);
    hasher.Add(source.headers.size()).Add(source.name_expressions.size());
    for (const auto& [name, text] : source.headers) hasher.Add(name).Add(text);
    for (const std::string& expression : source.name_expressions) hasher.Add(expression);
  }
  return hasher.digest();
}

}  // namespace kiln
