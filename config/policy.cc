#include "kiln/config/policy.h"

#include <algorithm>

#include "kiln/config/values.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

struct Implication {
  std::string_view cause, when, effect, value;
};

// In the order they are applied: an implied value can imply others.
constexpr Implication kImplications[] = {
    {"reference_math", "true", "fast_math", "false"},
    {"reference_math", "true", "fma", "false"},
    {"fast_math", "true", "ftz", "true"},
    {"fast_math", "false", "ftz", "false"},
    {"fast_math", "true", "prec_div", "false"},
    {"fast_math", "false", "prec_div", "true"},
    {"fast_math", "true", "prec_sqrt", "false"},
    {"fast_math", "false", "prec_sqrt", "true"},
};

bool ChangesOutput(const OptionSpec& spec) { return !spec.Is(kOfCore); }

// Puts `implied` above the lower layers, and below what its own layer sets outright.
void Imply(Policy::Value& value, Setting implied) {
  const auto place = std::find_if(value.history.begin(), value.history.end(),
                                  [&](const Setting& s) { return s.layer >= implied.layer; });
  if (place == value.history.end()) {
    value.values = implied.values;
    value.is_implied = true;
  }
  value.history.insert(place, std::move(implied));
}

}  // namespace

Result<Policy> Policy::Merge(const OptionTable& table, std::vector<Setting> settings,
                             const Strings& backends) {
  Policy policy;
  for (const OptionSpec* spec : table.All()) {
    if (spec->fallback.empty()) continue;
    const Result<Strings> fallback = ParseValue(*spec, {spec->name, spec->fallback});
    if (!fallback) return Invalid("bad default of {}: {}", spec->name, fallback.error().message);
    policy.values_[spec->name].values = *fallback;
  }
  std::stable_sort(settings.begin(), settings.end(),
                   [](const Setting& a, const Setting& b) { return a.layer < b.layer; });
  for (Setting& setting : settings) {
    if (!setting.backend.empty() && !Contains(backends, setting.backend)) continue;
    Value& value = policy.values_[setting.name];
    if (!setting.appends || value.history.empty()) value.values.clear();
    Append(value.values, setting.values);
    value.history.push_back(std::move(setting));
  }
  for (const auto& [cause, when, effect, value] : kImplications) {
    if (!policy.IsSet(cause) || policy.Text(cause) != when) continue;
    const Setting& source = policy.Find(cause)->history.back();
    Imply(policy.values_[std::string(effect)],
          {.name = std::string(effect),
           .values = {std::string(value)},
           .layer = source.layer,
           .origin = Fmt("{}={}, from {}", cause, when, source.origin),
           .is_reported = false});
  }
  if (policy.Bool("reference_math") && policy.Bool("fast_math")) {
    return Invalid("reference_math=true (from {}) rules out fast_math=true (from {}); drop one",
                   policy.Origin("reference_math"), policy.Origin("fast_math"));
  }
  return policy;
}

const Policy::Value* Policy::Find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

const Strings& Policy::List(std::string_view name) const {
  static const Strings kNone;
  const Value* value = Find(name);
  return value != nullptr ? value->values : kNone;
}

std::string Policy::Text(std::string_view name) const {
  const Strings& values = List(name);
  return values.empty() ? "" : values[0];
}

bool Policy::IsSet(std::string_view name) const {
  const Value* value = Find(name);
  return value != nullptr && !value->history.empty() && !value->values.empty();
}

std::string Policy::Origin(std::string_view name) const {
  return IsSet(name) ? Find(name)->history.back().origin : "the default";
}

void Policy::Override(const std::string& name, Strings values) {
  Value& value = values_[name];
  value.history.push_back({.name = name, .values = values, .origin = "the route"});
  value.values = std::move(values);
}

std::string Policy::ToText(const OptionTable& table) const {
  std::string text;
  for (const OptionSpec* spec : table.All()) {
    const bool is_arithmetic = IsOneOf(spec->name, "fast_math ftz prec_div prec_sqrt fma");
    if (is_arithmetic || (ChangesOutput(*spec) && IsSet(spec->name) && spec->name != "arch")) {
      text += Fmt("{} = {}\n", spec->name, ShowValue(*spec, List(spec->name)));
    }
  }
  return text;
}

Digest DigestOfSettings(const OptionTable& table, const std::vector<Setting>& settings,
                        const Policy& merged) {
  Hasher hasher;
  for (const OptionSpec* spec : table.All()) {
    if (spec->Is(kInKey) || (ChangesOutput(*spec) && merged.IsSet(spec->name))) {
      hasher.Add(Encode(spec->name, merged.List(spec->name)));
    }
  }
  // What a backend's own settings come to depends on the route, and on their order among the rest.
  if (std::any_of(settings.begin(), settings.end(), [](auto& s) { return !s.backend.empty(); })) {
    for (const Setting& s : settings) {
      if (ChangesOutput(*table.Find(s.name)))
        hasher.Add(Encode(s.name, s.values, s.layer, s.backend));
    }
  }
  return hasher.digest();
}

}  // namespace kiln
