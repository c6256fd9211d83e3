#include "kiln/codegen/request/explain.h"

#include "kiln/config/values.h"

namespace kiln {
namespace {

std::string WhyChosen(const StepFacts& step, const Policy& policy) {
  const auto named_by = [&](TextKey key) {
    return Fmt("named by {}={} (from {})", key.name, step.backend, policy.Origin(key));
  };
  switch (step.selection) {
    case Selection::kFirstChoice:
      return "the first choice for this input";
    case Selection::kNextChoice:
      return "the next choice";
    case Selection::kBackendOption:
      return named_by(option::kBackend);
    case Selection::kAssemblerOption:
      return named_by(option::kAssembler);
    case Selection::kRetry:
      return Fmt("it takes what {} failed on", step.on_behalf_of);
    case Selection::kPreparer:
      break;
  }
  return step.on_behalf_of + " takes prepared IR";
}

// The options that were set and the arithmetic ones, as the first step saw them. Then the settings
// that are for other backends.
std::vector<Explanation::Value> ValuesOf(const CallPolicy& call, const Strings& route) {
  const Scope first = {route.empty() ? Strings() : Strings{route[0]}};
  const Result<Policy> at_first = Policy::Merge(*call.table, call.settings.list, first);
  const Policy& merged = at_first ? *at_first : call.policy;
  std::vector<Explanation::Value> values;
  for (const OptionSpec* spec : call.table->All()) {
    if (!merged.IsSet(spec->name) && !spec->Is(kArithmetic) && !spec->IsList()) continue;
    const Policy::Value* value = merged.Find(spec->name);
    if (value == nullptr) continue;
    if (spec->IsList()) {
      for (const Setting& part : value->history) {
        values.push_back({spec->name, ShowValue(*spec, part.values), part.origin, {}});
      }
      continue;
    }
    values.push_back({spec->name, ShowValue(*spec, value->values), merged.Origin(spec->name), {}});
    for (size_t i = value->history.size(); i > 1; --i) {
      const Setting& lower = value->history[i - 2];
      values.back().overrode.push_back(
          Fmt("{} (from {})", ShowValue(*spec, lower.values), lower.origin));
    }
  }
  for (const Setting& setting : call.settings.list) {
    if (first.Covers(setting)) continue;
    values.push_back({setting.name,
                      ShowValue(*call.table->Find(setting.name), setting.values),
                      Fmt("{}, for {} only{}", setting.origin, setting.backend,
                          Contains(route, setting.backend) ? "" : ", which is not on the route"),
                      {}});
  }
  return values;
}

}  // namespace

Explanation ExplanationOf(const CallPolicy& call, const Facts& facts, Verdict verdict,
                          std::span<const NamedKernel> kernels) {
  Explanation explanation = {.warnings = std::move(verdict.warnings),
                             .miss_reason = facts.miss_reason};
  if (verdict.error) explanation.status = std::move(*verdict.error);
  if (facts.record != nullptr) {
    explanation.route = facts.record->contents.route;
    for (const StepFacts& step : facts.record->steps) {
      const bool is_done = step.ending == Ending::kDone;
      explanation.steps.push_back({step.backend, step.input, is_done ? FormatName(step.output) : "",
                                   is_done ? WhyChosen(step, call.policy) : step.trouble,
                                   Split(step.flags, {"\0", 1}), step.notes});
    }
  }
  explanation.values = ValuesOf(call, explanation.route);
  for (const Setting& rule : call.settings.rules) {
    Strings matched;
    for (const NamedKernel& kernel : kernels) {
      if (Contains(kernel.rules, rule.kernel)) matched.push_back(kernel.Label());
    }
    explanation.values.push_back(
        {rule.FullName(),
         ShowValue(*call.table->Find(rule.name), rule.values),
         Fmt("{}, for {}", rule.origin, matched.empty() ? "no kernel here" : Join(matched, ", ")),
         {}});
  }
  return explanation;
}

}  // namespace kiln
