#include "kiln/codegen/execute/used_policy.h"

#include <algorithm>

#include "kiln/config/values.h"

namespace kiln {
namespace {

// The steps whose value of the option shaped the code, with that value.
std::vector<std::pair<std::string, std::string>> UsesOf(const OptionSpec& spec,
                                                        const Record& record) {
  std::vector<std::pair<std::string, std::string>> uses;
  std::vector<std::optional<uint32_t>> settled;  // Sources.
  for (const StepFacts& step : record.steps) {
    const UsedOption* used = step.is_on_route ? FindUsed(step.honoured, spec.name) : nullptr;
    if (used == nullptr || used->values.empty()) continue;
    const bool is_later =
        step.source ? std::ranges::count(settled, step.source) > 0 : !settled.empty();
    if (spec.Is(kFromFirstStep) && is_later) continue;
    settled.push_back(step.source);
    std::pair use(step.scope.backends.back(), ShowValue(spec, used->values));
    if (std::ranges::count(uses, use) == 0) uses.push_back(std::move(use));
  }
  return uses;
}

}  // namespace

std::vector<UsedOption> HonouredByRoute(const Record& record, const Goal& goal,
                                        const Policy& policy, std::optional<int64_t> register_cap) {
  std::vector<UsedOption> honoured;
  const auto honour_if = [&](OptionName key, bool holds) {
    if (holds && policy.IsSet(key)) honoured.push_back({key.name, policy.List(key)});
  };
  honour_if(option::kName, true);
  for (const TextKey key : {option::kBackend, option::kAssembler}) {
    honour_if(key, policy.Get(key) == "auto" || Contains(record.contents.route, policy.Get(key)));
  }
  const auto links_lto = [](const StepFacts& step) {
    return step.is_on_route && FindUsed(step.honoured, option::kLinkTimeOptimization) != nullptr;
  };
  const bool has_lto =
      std::ranges::any_of(record.steps, links_lto) ||
      std::ranges::count(record.sources, Format::kLtoIr, &SourceFacts::format) > 0 ||
      std::ranges::any_of(record.steps, [](const StepFacts& step) {
        return step.is_on_route && step.output == Format::kLtoIr;
      });
  honour_if(option::kLinkTimeOptimization, has_lto == policy.Get(option::kLinkTimeOptimization));
  // A link makes its parts relocatable, whatever the option says.
  const bool is_open = record.sources.size() > 1 || has_lto || record.output == Format::kObject;
  const Format input = record.sources[0].format;
  const bool can_be_open =
      is_open || goal.is_link || input == Format::kCuda || input == Format::kIr;
  honour_if(option::kRelocatableDeviceCode,
            policy.Get(option::kRelocatableDeviceCode) ? can_be_open : !is_open);
  if (register_cap)
    honoured.push_back({option::kMaxRegisterCount.name, {std::to_string(*register_cap)}});
  return honoured;
}

std::string UsedPolicyText(const Record& record, const OptionTable& table) {
  std::string text;
  for (const OptionSpec* spec : table.All()) {
    // The arch has a field of its own, and the path of a tool would differ between machines.
    if (!spec->ChangesOutput() || spec->Is(kOfCompiler) || spec->name == option::kArch) continue;
    if (const UsedOption* used = FindUsed(record.honoured_by_route, spec->name)) {
      text += Fmt("{} = {}\n", spec->name, ShowValue(*spec, used->values));
      continue;
    }
    const auto uses = UsesOf(*spec, record);
    if (uses.empty()) continue;
    const bool all_agree =
        std::ranges::all_of(uses, [&](auto& use) { return use.second == uses[0].second; });
    // Steps record these whether they are set or not.
    if (all_agree && spec->Is(kFromFirstStep) && !spec->Is(kArithmetic) &&
        uses[0].second == spec->fallback)
      continue;
    Strings each;
    for (const auto& [backend, value] : uses) each.push_back(Fmt("{} ({})", value, backend));
    text += Fmt("{} = {}\n", spec->name, all_agree ? uses[0].second : Join(each, ", "));
  }
  return text;
}

}  // namespace kiln
