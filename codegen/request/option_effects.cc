#include "kiln/codegen/request/option_effects.h"

#include <algorithm>
#include <list>

#include "kiln/config/values.h"

namespace kiln {
namespace {

// A step of the route, with the policy that it saw.
struct Stage {
  const StepFacts* facts;
  const Policy* policy;

  const UsedOption* Used(std::string_view name) const { return FindUsed(facts->honoured, name); }
  bool IsDecidedBy(const Setting& setting) const {
    return facts->scope.Covers(setting) && policy->IsDecidedBy(setting);
  }
};

// Whether a link can still apply the option to a part that has this format.
bool LinkReaches(std::string_view name, Format format) {
  if (name == option::kFma) return format == Format::kLtoIr || format == Format::kPtx;
  return (name == option::kFtz || name == option::kPrecDiv) && format == Format::kLtoIr;
}

class EffectTracer {
 public:
  EffectTracer(const CallPolicy& call, const Record& record, Ending ending)
      : call_(call), record_(record), is_done_(ending == Ending::kDone) {
    for (const StepFacts& step : record.steps) {
      if (step.is_on_route) stages_.push_back({&step, &PolicyOf(step)});
    }
  }

  Strings Run(std::span<const SettledOption> settled) && {
    for (const SettledOption& each : settled) JudgeUnreached(each);
    for (const auto& [setting, spec] : call_.reportable) {
      const auto settles = [&given = setting](const SettledOption& each) {
        return each.name == given.name && (each.value.empty() || each.value == given.values[0]);
      };
      if (std::ranges::any_of(settled, settles)) continue;
      JudgeIgnored(setting, *spec);
      if (CanJudge(*spec)) JudgeSetting(setting, *spec);
    }
    if (is_done_ && call_.has_backend_settings) JudgeLinkArithmetic();
    return std::move(warnings_);
  }

 private:
  const Policy& PolicyOf(const StepFacts& step) {
    if (!call_.has_backend_settings) return call_.policy;
    Result<Policy> policy = Policy::Merge(*call_.table, call_.settings.list, step.scope);
    return policy ? policies_.emplace_back(std::move(*policy)) : call_.policy;
  }

  // After a failure, only a last step that got as far as spelling its flags has said all.
  bool CanJudge(const OptionSpec& spec) const {
    if (is_done_) return true;
    if (stages_.empty() || spec.Is(kOfRoute) || spec.name == option::kMaxRegisterCount ||
        spec.name == option::kName) {
      return false;
    }
    const StepFacts& last = *stages_.back().facts;
    return last.output == record_.output && !last.flags.empty() &&
           (!last.source || record_.sources.size() == 1);
  }

  std::string Route() const { return Join(record_.contents.route, " -> "); }

  void WarnOfNoEffect(const Setting& setting, const OptionSpec& spec, std::string_view reason) {
    warnings_.push_back(Fmt("{} has no effect: {}", ShowSetting(setting, spec), reason));
  }

  // The option may only be implied by one that the user has set.
  void JudgeUnreached(const SettledOption& settled) {
    if (settled.unreached.empty() || !call_.policy.IsSet(settled.name)) return;
    const Setting& setting = call_.policy.Find(settled.name)->history.back();
    if (!setting.is_reported || (!settled.value.empty() && setting.values[0] != settled.value))
      return;
    warnings_.push_back(Fmt("{} does not reach {}",
                            ShowSetting(setting, *call_.table->Find(setting.name)),
                            settled.unreached));
  }

  void JudgeIgnored(const Setting& setting, const OptionSpec& spec) {
    for (const Stage& stage : stages_) {
      for (const auto& [name, item, reason] : stage.facts->ignored) {
        if (name != setting.name || !stage.IsDecidedBy(setting)) continue;
        if (item.empty()) {
          WarnOfNoEffect(setting, spec, reason);
        } else if (Contains(Fmt(" {} ", Join(setting.values, " ")), Fmt(" {} ", item))) {
          warnings_.push_back(
              Fmt("the flag {} (from {}) has no effect: {}", item, setting.origin, reason));
        }
      }
    }
  }

  void JudgeSetting(const Setting& setting, const OptionSpec& spec) {
    if (!setting.backend.empty() && !Contains(record_.contents.route, setting.backend)) {
      if (setting.is_reported) WarnOfNoEffect(setting, spec, WhyUnused(setting.backend));
      return;
    }
    const auto decides = [&](const Stage& stage) { return stage.IsDecidedBy(setting); };
    const bool is_replaced = stages_.empty() ? !call_.policy.IsDecidedBy(setting)
                                             : std::ranges::none_of(stages_, decides);
    if (is_replaced && !setting.appends) return;

    if (const UsedOption* used = FindUsed(record_.honoured_by_route, setting.name)) {
      if (used->values == setting.values) {
        if (setting.name == option::kLinkTimeOptimization) JudgeLtoParts(setting, spec);
      } else if (!stages_.empty() && (decides(stages_.back()) || record_.sources.size() > 1)) {
        WarnOfNoEffect(
            setting, spec,
            Fmt("the image has one value, and that is {}", ShowValue(spec, used->values)));
      }
      return;
    }

    // A step that sees the setting has used it, or else the one that replaced it.
    const auto takes_it = [&](const Stage& stage) {
      const UsedOption* used = stage.Used(setting.name);
      const auto is_it = [&](const IgnoredOption& o) { return o.name == setting.name; };
      return stage.facts->scope.Covers(setting)
                 ? used != nullptr || std::ranges::any_of(stage.facts->ignored, is_it)
                 : used != nullptr && !setting.appends && used->values == setting.values;
    };
    if (std::ranges::none_of(stages_, takes_it)) {
      WarnOfNoEffect(setting, spec, WhyNoEffect(setting, spec));
    } else if (spec.Is(kFromFirstStep)) {
      for (uint32_t source = 0; source < record_.sources.size(); ++source) {
        JudgeReach(setting, spec, source);
      }
    }
  }

  // The first step that used the option on this source alone, or null.
  const Stage* FirstUser(std::string_view name, uint32_t source) const {
    const auto found = std::ranges::find_if(stages_, [&](const Stage& stage) {
      return stage.facts->source == source && stage.Used(name) != nullptr;
    });
    return found != stages_.end() ? &*found : nullptr;
  }

  // The last step that took this source alone, or null.
  const StepFacts* LastStepOf(uint32_t source) const {
    const StepFacts* last = nullptr;
    for (const Stage& stage : stages_) last = stage.facts->source == source ? stage.facts : last;
    return last;
  }

  // The option took effect somewhere. Did it come in time for this source?
  void JudgeReach(const Setting& setting, const OptionSpec& spec, uint32_t source) {
    const bool applies = std::ranges::any_of(stages_, [&](const Stage& stage) {
      return stage.facts->source.value_or(source) == source && stage.IsDecidedBy(setting) &&
             (setting.backend.empty() || setting.backend == stage.facts->backend);
    });
    if (!applies) return;
    const SourceFacts& part = record_.sources[source];
    if (const Stage* first = FirstUser(setting.name, source)) {
      const Strings& used = first->Used(setting.name)->values;
      if (used == setting.values || first->facts->scope.Covers(setting)) return;
      warnings_.push_back(
          Fmt("{} comes too late for {}: {} runs before {}, and used {}={}. Move it "
              "to the top of the file",
              ShowSetting(setting, spec), part.name, first->facts->scope.backends.back(),
              setting.backend, spec.name, ShowValue(spec, used)));
      return;
    }
    const StepFacts* last = LastStepOf(source);
    const bool is_math = spec.Is(kArithmetic) || spec.name == option::kReferenceMath;
    if (!is_math || record_.sources.size() == 1 ||
        LinkReaches(setting.name, last != nullptr ? last->output : part.format)) {
      return;
    }
    const bool is_compiled = part.format != Format::kCuda && part.format != Format::kIr;
    warnings_.push_back(Fmt("{} does not reach {}, {}", ShowSetting(setting, spec), part.name,
                            is_compiled || last == nullptr
                                ? Fmt("which is {} already", FormatName(part.format))
                                : Fmt("whose backend {} does not use it", last->backend)));
  }

  void JudgeLtoParts(const Setting& setting, const OptionSpec& spec) {
    if (!call_.policy.Get(option::kLinkTimeOptimization)) return;
    for (uint32_t source = 0; source < record_.sources.size(); ++source) {
      const StepFacts* last = LastStepOf(source);
      if (last == nullptr || last->output == Format::kLtoIr) continue;
      warnings_.push_back(Fmt("{} does not reach {}, which no backend can turn into LTO IR",
                              ShowSetting(setting, spec), record_.sources[source].name));
    }
  }

  // A link has one arithmetic, so one part's backend may set it for the others too.
  void JudgeLinkArithmetic() {
    if (record_.sources.size() < 2 || stages_.empty()) return;
    const Stage& link = stages_.back();
    for (const auto& [name, values] : link.facts->honoured) {
      for (uint32_t source = 0; source < record_.sources.size(); ++source) {
        const Stage* first = FirstUser(name, source);
        if (first == nullptr || !LinkReaches(name, LastStepOf(source)->output) ||
            first->Used(name)->values == values || !first->policy->IsSet(name)) {
          continue;
        }
        const Setting& lost = first->policy->Find(name)->history.back();
        if (!lost.is_reported && lost.backend.empty()) continue;
        warnings_.push_back(Fmt("{} does not hold for {}: {} links it with {}={} (from {})",
                                ShowSetting(lost, *call_.table->Find(name)),
                                record_.sources[source].name, link.facts->backend, name,
                                values.at(0), link.policy->Origin(name)));
      }
    }
  }

  std::string WhyUnused(std::string_view what) const {
    return stages_.empty() ? "the input needs no step"
                           : Fmt("the route {} does not use {}", Route(), what);
  }

  std::string WhyNoEffect(const Setting& setting, const OptionSpec& spec) const {
    const bool is_on = setting.values[0] == "true";
    if (spec.Is(kNeedsWorkers)) return "isolation=none sets no limits";
    if (spec.name == option::kBackend) {
      return Fmt("it does not turn {} into {}; {} can", FormatName(record_.sources[0].format),
                 FormatName(record_.output),
                 record_.able_backends.empty() ? "none" : Join(record_.able_backends, " or "));
    }
    if (spec.name == option::kAssembler) {
      return Fmt("the route {} makes {} with no other", Route(), FormatName(record_.output));
    }
    if (spec.name == option::kLinkTimeOptimization) {
      return Fmt("the route {} {}", Route(),
                 is_on ? "makes no LTO IR" : "has LTO IR to read or write");
    }
    if (spec.name == option::kRelocatableDeviceCode) {
      return is_on ? "the input is PTX already"
                   : Fmt("the route {} links, and its parts are always relocatable", Route());
    }
    if (spec.name == option::kPtxasProgram) {
      return WhyUnused("it") + "; only the backend ptxas does, which `assembler` can name";
    }
    const auto user = std::ranges::find_if(
        stages_, [&](const Stage& stage) { return stage.Used(setting.name) != nullptr; });
    if (setting.backend.empty()) return WhyUnused("it");
    if (user == stages_.end() || spec.IsList()) return Fmt("{} does not use it", setting.backend);
    return Fmt("{} does not use it, and {} used {}={}. Move it to the top of the file",
               setting.backend, user->facts->scope.backends.back(), spec.name,
               ShowValue(spec, user->Used(setting.name)->values));
  }

  const CallPolicy& call_;
  const Record& record_;
  const bool is_done_;
  std::list<Policy> policies_;
  std::vector<Stage> stages_;
  Strings warnings_;
};

}  // namespace

std::string ShowSetting(const Setting& setting, const OptionSpec& spec) {
  return Fmt("{}={} (from {})", setting.FullName(), ShowValue(spec, setting.values),
             setting.origin);
}

Strings OptionsWithoutEffect(const CallPolicy& call, const Record& record, Ending ending,
                             std::span<const SettledOption> settled) {
  return call.reportable.empty() ? Strings() : EffectTracer(call, record, ending).Run(settled);
}

}  // namespace kiln
