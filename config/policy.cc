#include "kiln/config/policy.h"

#include <algorithm>

#include "kiln/config/values.h"

namespace kiln {
namespace {

struct Implication {
  BoolKey cause;
  bool when;
  BoolKey effect;
  bool value;
};

// In the order they are applied: an implied value can imply others.
constexpr Implication kImplications[] = {
    {option::kReferenceMath, true, option::kFastMath, false},
    {option::kReferenceMath, true, option::kFma, false},
    {option::kFastMath, true, option::kFtz, true},
    {option::kFastMath, false, option::kFtz, false},
    {option::kFastMath, true, option::kPrecDiv, false},
    {option::kFastMath, false, option::kPrecDiv, true},
    {option::kFastMath, true, option::kPrecSqrt, false},
    {option::kFastMath, false, option::kPrecSqrt, true},
};

// Leaves only definitions that come after every undefine of their macro. The two lists then say all
// that their order did.
void DropDefinitions(Strings& definitions, const Strings& undefined) {
  std::erase_if(definitions, [&](std::string_view definition) {
    return Contains(undefined, Trim(definition.substr(0, definition.find_first_of("=("))));
  });
}

// Puts `implied` above the lower layers, and below what its own layer sets outright.
void Imply(Policy::Value& value, Setting implied) {
  const auto place = std::find_if(value.history.begin(), value.history.end(),
                                  [&](const Setting& s) { return s.Rank() >= implied.Rank(); });
  if (place == value.history.end()) value.values = implied.values;
  value.history.insert(place, std::move(implied));
}

}  // namespace

Result<Policy> Policy::Merge(const OptionTable& table, std::vector<Setting> settings,
                             const Scope& scope) {
  Policy policy;
  for (const OptionSpec* spec : table.All()) {
    if (spec->fallback.empty()) continue;
    const Result<Strings> fallback = ParseValue(*spec, {spec->name, spec->fallback});
    if (!fallback) return Invalid("bad default of {}: {}", spec->name, fallback.error().message);
    policy.values_[spec->name].values = *fallback;
  }
  std::stable_sort(settings.begin(), settings.end(),
                   [](const Setting& a, const Setting& b) { return a.Rank() < b.Rank(); });
  for (Setting& setting : settings) {
    if (!scope.Covers(setting)) continue;
    if (setting.name == option::kUndefineMacro) {
      DropDefinitions(policy.values_[option::kDefineMacro.name].values, setting.values);
    }
    Value& value = policy.values_[setting.name];
    if (!setting.appends || value.history.empty()) value.values.clear();
    Append(value.values, setting.values);
    value.history.push_back(std::move(setting));
  }
  for (const auto& [cause, when, effect, value] : kImplications) {
    if (!policy.IsSet(cause) || policy.Get(cause) != when) continue;
    const Setting& source = policy.Find(cause)->history.back();
    Imply(policy.values_[effect.name],
          {.name = effect.name,
           .values = {Fmt("{}", value)},
           .layer = source.layer,
           .origin = Fmt("{}={}, from {}", source.FullName(), when, source.origin),
           .backend = source.backend,
           .is_reported = source.is_reported,
           .kernel = source.kernel});
  }
  if (policy.Get(option::kReferenceMath) && policy.Get(option::kFastMath)) {
    return Invalid("reference_math=true (from {}) rules out fast_math=true (from {}); drop one",
                   policy.Origin(option::kReferenceMath), policy.Origin(option::kFastMath));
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

bool Policy::IsSet(std::string_view name) const {
  const Value* value = Find(name);
  return value != nullptr && !value->history.empty() && !value->values.empty();
}

bool Policy::IsDecidedBy(const Setting& setting) const {
  if (setting.appends) return true;
  const Value* value = Find(setting.name);
  return value != nullptr && !value->history.empty() && value->history.back() == setting;
}

std::string Policy::Origin(std::string_view name) const {
  return IsSet(name) ? Find(name)->history.back().origin : "the default";
}

void Policy::Override(const OptionName& key, Strings values) {
  Value& value = values_[key.name];
  value.history.push_back({.name = key.name, .values = values, .origin = "the route"});
  value.values = std::move(values);
}

std::string Policy::ToText(const OptionTable& table) const {
  std::string text;
  for (const OptionSpec* spec : table.All()) {
    if (spec->Is(kArithmetic) ||
        (spec->ChangesOutput() && IsSet(spec->name) && spec->name != option::kArch)) {
      text += Fmt("{} = {}\n", spec->name, ShowValue(*spec, List(spec->name)));
    }
  }
  return text;
}

bool PassesRegisterFlagAsItIs(const Policy& policy) {
  return policy.Get(option::kLikeVendor) && policy.IsSet(option::kMaxRegisterCount) &&
         policy.Find(option::kMaxRegisterCount)->history.back().layer == Layer::kHost;
}

}  // namespace kiln
