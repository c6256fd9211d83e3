#include "kiln/codegen/request.h"

#include <algorithm>

#include "kiln/codegen/workers/protocol.h"
#include "kiln/config/values.h"

namespace kiln {
namespace {

std::string Shown(const OptionSpec& spec, const Setting& setting) {
  return Fmt("{} (from {})", ShowValue(spec, setting.values), setting.origin);
}

// Whether a higher layer has replaced it, which `explain` shows and no warning need say.
bool IsOverridden(const Setting& setting, const Policy& policy) {
  if (setting.appends || !setting.backend.empty()) return false;
  const Setting& winner = policy.Find(setting.name)->history.back();
  return winner.origin != setting.origin || winner.values != setting.values;
}

}  // namespace

Result<CallPolicy> CallPolicy::Create(const OptionTable& table, Settings settings) {
  CallPolicy call;
  KILN_TRY(call.policy, Policy::Merge(table, settings.list));
  const Policy& policy = call.policy;
  call.digest = DigestOfSettings(table, settings.list, policy);
  call.arch = policy.Text("arch");
  call.uses_cache = policy.Bool("cache");
  call.strict = policy.Bool("strict");
  call.max_source_size = policy.Integer("max_source_size").value_or(0);
  for (const Setting& setting : settings.list) {
    if (IsOverridden(setting, policy) || setting.values.empty()) continue;
    const OptionSpec& spec = *table.Find(setting.name);
    const bool is_off = setting.values[0] == "false";
    if (spec.Is(kSideEffect) && !is_off) call.uses_cache = false;
    if (IsOneOf(spec.name, "lineinfo debug") && !is_off) call.embeds_folder = true;
    const bool needs_workers = IsOneOf(spec.name, "timeout memory_limit") &&
                               policy.Text("isolation") == "none" && setting.values[0] != "0";
    if ((!spec.Is(kOfCore) || needs_workers) && (setting.is_reported || !setting.backend.empty())) {
      call.claims.push_back({setting, Fmt("{}={}", spec.name, Shown(spec, setting))});
    }
  }
  call.settings = std::move(settings);
  return call;
}

Strings CallPolicy::Unhonoured(const Outcome& outcome) const {
  Strings messages = outcome.warnings;
  const Strings& route = outcome.contents.route;
  for (const auto& [setting, shown] : claims) {
    const bool is_elsewhere = !setting.backend.empty() && !Contains(route, setting.backend);
    if (is_elsewhere ? !setting.is_reported : Contains(outcome.honoured, setting.name)) continue;
    std::string reason = route.empty() ? "the input needs no step"
                                       : Fmt("the route {} does not use {}", Join(route, " -> "),
                                             is_elsewhere ? setting.backend : "it");
    if (IsOneOf(setting.name, "timeout memory_limit")) reason = "isolation=none sets no limits";
    for (const Outcome::Excuse& excuse : outcome.excuses) {
      if (excuse.option == setting.name) reason = excuse.text;
    }
    std::string message = Fmt("{} has no effect: {}", shown, reason);
    if (!Contains(messages, message)) messages.push_back(std::move(message));
  }
  return messages;
}

std::vector<Explanation::Value> CallPolicy::Values(const OptionTable& table,
                                                   const Strings& route) const {
  const Result<Policy> along_route = Policy::Merge(table, settings.list, route);
  const Policy& merged = along_route ? *along_route : policy;
  std::vector<Explanation::Value> values;
  for (const OptionSpec* spec : table.All()) {
    if (!merged.IsSet(spec->name) && !IsOneOf(spec->name, "fast_math ftz prec_div prec_sqrt fma")) {
      continue;
    }
    const Policy::Value& value = *merged.Find(spec->name);
    if (spec->IsList()) {
      for (const Setting& part : value.history) {
        values.push_back({spec->name, ShowValue(*spec, part.values), part.origin, {}});
      }
      continue;
    }
    values.push_back({spec->name, ShowValue(*spec, value.values), merged.Origin(spec->name), {}});
    for (size_t i = value.history.size(); i > 1; --i) {
      values.back().overrode.push_back(Shown(*spec, value.history[i - 2]));
    }
  }
  for (const Setting& setting : settings.list) {
    if (setting.backend.empty() || Contains(route, setting.backend)) continue;
    values.push_back(
        {setting.name,
         ShowValue(*table.Find(setting.name), setting.values),
         Fmt("{}, for {} only, which is not on the route", setting.origin, setting.backend),
         {}});
  }
  return values;
}

Digest CacheKey(const Digest& fingerprint, const CallPolicy& policy, const Goal& goal,
                std::span<const Source> sources) {
  Hasher hasher;
  hasher.Add(kProtocolVersion).Add(fingerprint).Add(policy.digest).Add(goal.arch);
  hasher.Add(goal.output ? static_cast<uint64_t>(*goal.output) : 0);
  hasher.Add((goal.arch_is_of_device ? 1 : 0) + (goal.is_link ? 2 : 0));
  if (policy.embeds_folder) hasher.Add(CurrentFolder());
  for (const Source& source : sources) {
    hasher.Add(static_cast<uint64_t>(source.format)).Add(source.name).Add(source.bytes);
    hasher.Add(source.headers.size()).Add(source.name_expressions.size());
    for (const auto& [name, text] : source.headers) hasher.Add(name).Add(text);
    for (const std::string& expression : source.name_expressions) hasher.Add(expression);
  }
  return hasher.digest();
}

}  // namespace kiln
