#include "kiln/codegen/execute/route_walker.h"

#include <algorithm>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/ptx.h"
#include "kiln/codegen/execute/step_runner.h"

namespace kiln {
namespace {

void Merge(Unit part, Unit& all) {
  all.files.push_back(std::move(part.files[0]));
  all.is_as_given = all.is_as_given && part.via.empty();
  Append(all.via, part.via);
  all.log += part.log;
  Append(all.kernels, part.kernels);
  all.names.insert(all.names.end(), part.names.begin(), part.names.end());
  Append(all.signatures, part.signatures);
  all.ptx_of_cubin = std::move(part.ptx_of_cubin);
  Append(all.kernels_with_setmaxnreg, part.kernels_with_setmaxnreg);
  if (!part.register_cap) return;
  all.register_cap = part.register_cap;
  all.register_cap_origin = std::move(part.register_cap_origin);
}

std::vector<Format> FormatsOf(const Unit& unit) {
  std::vector<Format> formats;
  formats.reserve(unit.files.size());
  for (const NamedBytes& file : unit.files) formats.push_back(file.format);
  return formats;
}

class Walker {
 public:
  Walker(const Router& router, const RegisterPlan& registers, Trace& trace)
      : router_(router), registers_(registers), trace_(trace), steps_(trace.record.steps) {}

  StepEnd Walk(const BeforeLink& before_link) {
    steps_.clear();
    Unit all = {.register_cap = trace_.policy.Get(option::kMaxRegisterCount),
                .register_cap_origin = trace_.policy.Origin(option::kMaxRegisterCount)};
    for (uint32_t index = 0; index < trace_.job.sources.size(); ++index) {
      const Source& source = trace_.job.sources[index];
      Unit unit = {.files = {{source.format, source.name, source.bytes}}, .source = index};
      while (const auto choice = router_.NextForOne(unit.format(), unit.via.empty())) {
        StepEnd end = Take(*choice, unit);
        if (end.ending != Ending::kDone) return end;
        unit = std::move(end.unit);
      }
      Merge(std::move(unit), all);
    }
    KILN_TRY(before_link(all.files));
    StepEnd end = Finish(std::move(all));
    if (end.ending != Ending::kDone || !LacksDeviceRuntime(end.unit)) return end;
    end.unit.files[0].format = Format::kObject;
    return Finish(std::move(end.unit));
  }

 private:
  // Takes the steps for all the inputs together.
  StepEnd Finish(Unit all) {
    while (const auto choice = router_.NextForAll(FormatsOf(all))) {
      KILN_TRY(LimitRegistersInPtx(all));
      StepEnd end = Take(*choice, all);
      if (end.ending != Ending::kDone) return end;
      all = std::move(end.unit);
      all.files.resize(1);
    }
    return all;
  }

  // An extensible whole program may call the device runtime, and then loads only after a link.
  bool LacksDeviceRuntime(const Unit& unit) const {
    const auto is_extensible = [](const StepFacts& step) {
      return FindUsed(step.honoured, option::kExtensibleWholeProgram) != nullptr;
    };
    if (unit.format() != Format::kCubin || trace_.policy.Get(option::kLikeVendor) ||
        std::ranges::none_of(steps_, is_extensible)) {
      return false;
    }
    const Result<Cubin> cubin = ReadCubin(unit.files[0].bytes);
    return cubin && std::ranges::any_of(cubin->symbols, [](const Symbol& symbol) {
             return symbol.linkage == Symbol::Linkage::kUndefined &&
                    (symbol.name.starts_with("__cudaCDP2") || symbol.name.starts_with("cudaCG"));
           });
  }

  Status LimitRegistersInPtx(Unit& unit) const {
    for (NamedBytes& file : unit.files) {
      if (registers_.limit_in_ptx.empty() || file.format != Format::kPtx) continue;
      KILN_TRY(file.bytes, CapRegisters(file.bytes, *unit.register_cap, &registers_.limit_in_ptx));
    }
    return {};
  }

  bool IsAvailable(const Candidate& candidate) const {
    return trace_.registry.Get(candidate.backend->name).IsAvailable();
  }

  void TakeOffRoute(size_t first_step) {
    for (StepFacts& step : std::span(steps_).subspan(first_step)) step.is_on_route = false;
  }

  // Runs a candidate's preparer and then its backend. `plan` says why.
  StepEnd Try(const Candidate& candidate, const Choice& choice, const Unit& unit, StepPlan plan) {
    plan.backend = candidate.backend->name;
    plan.output = candidate.output;
    plan.is_part = choice.is_part;
    plan.pass_register_flag = registers_.pass_flag;
    if (candidate.preparer == nullptr || !IsAvailable(candidate))
      return RunStep(plan, unit, trace_);
    const size_t first_step = steps_.size();
    StepEnd end = RunStep({.backend = candidate.preparer->name,
                           .output = kPreparedIr,
                           .is_part = plan.is_part || plan.output == Format::kLtoIr,
                           .selection = Selection::kPreparer,
                           .on_behalf_of = plan.backend},
                          unit, trace_);
    if (end.ending == Ending::kDone) end = RunStep(plan, end.unit, trace_);
    if (end.ending == Ending::kDeclined) TakeOffRoute(first_step);
    return end;
  }

  StepEnd Take(const Choice& choice, const Unit& unit) {
    return choice.option ? TakeNamed(choice, unit) : TakeFirstWilling(choice, unit);
  }

  StepEnd TakeNamed(const Choice& choice, const Unit& unit) {
    const TextKey key = *choice.option;
    const Selection selection = std::string_view(key) == option::kBackend
                                    ? Selection::kBackendOption
                                    : Selection::kAssemblerOption;
    StepEnd end = choice.named ? Try(*choice.named, choice, unit, {.selection = selection})
                               : StepEnd(Ending::kDeclined, Fmt("it does not turn that into {}",
                                                                FormatName(choice.goal)));
    if (end.ending != Ending::kDeclined) return end;
    const std::string name = trace_.policy.Get(key);
    Strings others;
    for (const Candidate& other : choice.able) {
      if (other.backend->name != name && IsAvailable(other)) others.push_back(other.backend->name);
    }
    return Fail(ErrorCode::kUnsupported, "{}={} (from {}) cannot take {}: {}\n{}", key.name, name,
                trace_.policy.Origin(key), unit.Describe(), end.error.message,
                others.empty() ? "No other installed backend can"
                               : Fmt("Use {} instead", Join(others, " or ")));
  }

  StepEnd TakeFirstWilling(const Choice& choice, const Unit& unit) {
    std::string refusals;
    for (const Candidate& candidate : choice.able) {
      const size_t first_step = steps_.size();
      StepEnd end =
          Try(candidate, choice, unit,
              {.selection = refusals.empty() ? Selection::kFirstChoice : Selection::kNextChoice,
               .has_fallback = candidate.backend->Has(KILN_BACKEND_CRASHES_ON_VALID_INPUT) &&
                               &candidate != &choice.able.back()});
      if (end.input_may_be_valid) return Retry(candidate, choice, unit, first_step, std::move(end));
      if (end.ending != Ending::kDeclined) return end;
      refusals += Fmt("\n  {}: {}", candidate.backend->name, end.error.message);
    }
    return Fail(ErrorCode::kUnsupported, "no backend can turn {} into {}{}", unit.Describe(),
                FormatName(choice.goal), refusals);
  }

  // Offers the input to other backends. If none takes it, the first `failure` stands.
  StepEnd Retry(const Candidate& failed, const Choice& choice, const Unit& unit, size_t failed_step,
                StepEnd failure) {
    const std::string& name = failed.backend->name;
    // The others would not see its own options, which may be what it failed on.
    if (std::ranges::count(trace_.job.settings, name, &Setting::backend) > 0) return failure;
    for (const Candidate& other : choice.able) {
      if (&other == &failed || !other.backend->Has(KILN_BACKEND_RETRIES_FAILURES)) continue;
      const size_t first_step = steps_.size();
      StepEnd end =
          Try(other, choice, unit, {.selection = Selection::kRetry, .on_behalf_of = name});
      if (end.ending == Ending::kDone || end.ending == Ending::kBusy) {
        for (size_t i = failed_step; i < first_step; ++i) steps_[i].is_on_route = false;
        return end;
      }
      TakeOffRoute(first_step);
    }
    return failure;
  }

  const Router& router_;
  const RegisterPlan& registers_;
  Trace& trace_;
  std::vector<StepFacts>& steps_;
};

}  // namespace

StepEnd WalkRoute(const Router& router, const RegisterPlan& registers,
                  const BeforeLink& before_link, Trace& trace) {
  return Walker(router, registers, trace).Walk(before_link);
}

}  // namespace kiln
