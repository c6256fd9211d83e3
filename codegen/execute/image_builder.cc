#include "kiln/codegen/execute/image_builder.h"

#include <algorithm>

#include "kiln/artifact/ptx_merge.h"
#include "kiln/artifact/ptx_mix.h"
#include "kiln/artifact/signature.h"
#include "kiln/backends/builtins.h"
#include "kiln/codegen/execute/checks.h"
#include "kiln/codegen/execute/independent_parts.h"
#include "kiln/codegen/execute/register_cap.h"
#include "kiln/codegen/execute/used_policy.h"

namespace kiln {
namespace {

// Loads the IR plugin only for a job that may need it, and checks the names of backends.
Result<std::vector<Backend*>> FindBackends(const Trace& trace) {
  bool needs_ir = std::ranges::count(trace.job.sources, Format::kIr, &Source::format) > 0;
  KILN_TRY(std::vector<Backend*> backends, trace.registry.Backends(needs_ir));
  const auto has = [&](const std::string& name) {
    return std::ranges::any_of(backends, [&](Backend* b) { return b->declaration().name == name; });
  };
  for (const TextKey key : {option::kBackend, option::kAssembler}) {
    const std::string name = trace.policy.Get(key);
    if (name.empty() || name == "auto" || has(name)) continue;
    KILN_TRY(backends, trace.registry.Backends(/*with_ir_plugin=*/true));
    if (has(name) || !IsOneOf(name, kIrPluginBackends)) continue;
    return Invalid("{}={} (from {}) needs {}, which is not installed", key.name, name,
                   trace.policy.Origin(key), kIrPluginName);
  }
  for (const Setting& setting : trace.job.settings) {
    if (setting.layer != Layer::kFile || setting.backend.empty() || has(setting.backend) ||
        IsOneOf(setting.backend, kIrPluginBackends)) {
      continue;
    }
    KILN_TRY(backends, trace.registry.Backends(/*with_ir_plugin=*/true));
    Strings names;
    for (const Backend* backend : backends) {
      if (!backend->declaration().OnlyPrepares()) names.push_back(backend->declaration().name);
    }
    return Invalid("{}: there is no backend {}; there are {}", setting.origin, setting.backend,
                   Join(names, ", "));
  }
  return backends;
}

// The toolkit's archs, from a backend that is loaded anyway.
Strings KnownArchs(const std::vector<Backend*>& backends) {
  for (Backend* backend : backends) {
    if (backend->opens_early() && !backend->Open().archs.empty()) return backend->Open().archs;
  }
  return {};
}

Strings RouteOf(const std::vector<StepFacts>& steps) {
  Strings route;
  for (const StepFacts& step : steps) {
    const std::string& name = step.scope.backends.back();
    if (step.is_on_route && !Contains(route, name)) route.push_back(name);
  }
  return route;
}

void AddTypes(const Strings& signatures, std::vector<KernelInfo>& kernels) {
  for (const std::string_view signature : signatures) {
    const std::string_view name = signature.substr(0, signature.find(' '));
    const auto kernel = std::ranges::lower_bound(kernels, name, {}, &KernelInfo::name);
    if (kernel != kernels.end() && kernel->name == name) {
      LearnTypes(signature.substr(name.size()), *kernel);
    }
  }
}

bool HasLinkersOption(const Policy& policy) {
  return policy.IsSet(option::kKernelsUsed) || policy.IsSet(option::kVariablesUsed) ||
         policy.Get(option::kOptimizeUnusedVariables);
}

class Builder {
 public:
  explicit Builder(Trace& trace) : trace_(trace), record_(trace.record) {}

  StepEnd Build() {
    KILN_TRY(const std::vector<Backend*> backends, FindBackends(trace_));
    for (const Backend* backend : backends) declarations_.push_back(&backend->declaration());
    KILN_TRY(trace_.arch, ChooseArch(trace_.job.goal, KnownArchs(backends)));
    record_.device_is_too_new = trace_.arch.Name() != trace_.job.goal.arch;

    const bool only_the_flag = PassesRegisterFlagAsItIs(trace_.policy);
    StepEnd end = FindRoute({.pass_flag = only_the_flag});
    if (end.ending != Ending::kDone) return end;
    const std::optional<int64_t> cap = only_the_flag ? std::nullopt : end.unit.register_cap;
    const Format format = record_.contents.format;
    const bool can_cap = cap && format != Format::kLtoIr &&
                         !(format == Format::kPtx && trace_.policy.Get(option::kFdeviceSyntaxOnly));
    if (can_cap) {
      const auto pass = [&](const RegisterPlan& registers) { return Pass(registers); };
      end = HoldToCap(std::move(end), *cap, pass, trace_);
      if (end.ending != Ending::kDone) return end;
    }
    if (trace_.job.goal.is_for_mixing) KeepPtxForMixing(end.unit);
    record_.honoured_by_route =
        HonouredByRoute(record_, trace_.job.goal, trace_.policy, can_cap ? cap : std::nullopt);
    record_.contents.policy = UsedPolicyText(record_, trace_.registry.options());
    return end;
  }

 private:
  // It leaves no PTX where that could not give the same code without flags.
  void KeepPtxForMixing(const Unit& unit) {
    const std::string& text =
        record_.contents.format == Format::kPtx ? record_.contents.image : record_.ptx_of_cubin;
    const auto forbids_fusing = [](const StepFacts& step) {
      const UsedOption* fma = step.is_on_route ? FindUsed(step.honoured, option::kFma) : nullptr;
      return fma != nullptr && !BoolKey::Read(fma->values);
    };
    const bool fuses =
        trace_.policy.Get(option::kFma) && std::ranges::none_of(record_.steps, forbids_fusing);
    const Result<std::string> ptx =
        WithFlagsAsDirectives(text, fuses, has_register_flag_ ? unit.register_cap : std::nullopt);
    record_.ptx_of_cubin = ptx && parts_ == Parts::kAsNeeded ? *ptx : "";
  }

  // Settles how the parts are compiled and which backends are left out, for this pass and any
  // later.
  StepEnd FindRoute(const RegisterPlan& registers) {
    const Policy& policy = trace_.policy;
    const bool may_link_one = MayLinkOneSource();
    if (may_link_one && (policy.Get(option::kRelocatableDeviceCode) || HasLinkersOption(policy))) {
      parts_ = Parts::kRelocatable;
    }
    StepEnd end = Pass(registers);
    if (const std::string culprit = WriterOfInvalidPtx(end); !culprit.empty()) {
      trace_.wrote_invalid_ptx.push_back(culprit);
      if (!TryInstead(end, parts_, registers)) trace_.wrote_invalid_ptx.clear();
    }
    // A whole program is faster, but only a link has the device runtime.
    const bool is_refused =
        end.ending == Ending::kFailed &&
        (end.error.code == ErrorCode::kCompileFailed || end.error.code == ErrorCode::kUnsupported);
    if (may_link_one && parts_ == Parts::kAsNeeded && is_refused) {
      TryInstead(end, Parts::kRelocatable, registers);
    }
    if (end.ending == Ending::kDone && common_names_ && MayMergeWholePrograms()) {
      TryInstead(end, Parts::kWholePrograms, registers);
    }
    return end;
  }

  // Makes another pass. Unless that is as good, the earlier one's end and record stand.
  bool TryInstead(StepEnd& end, Parts parts, const RegisterPlan& registers) {
    Record earlier = record_;
    const Parts earlier_parts = std::exchange(parts_, parts);
    StepEnd other = Pass(registers);
    const bool is_as_good = other.ending == Ending::kDone &&
                            (end.ending != Ending::kDone || KeepsAllOf(record_, earlier));
    if (is_as_good || other.ending == Ending::kBusy) {
      end = std::move(other);
    } else {
      record_ = std::move(earlier);
      parts_ = earlier_parts;
    }
    return is_as_good;
  }

  const Declaration* Named(std::string_view name) const {
    const auto found = std::ranges::find(declarations_, name, &Declaration::name);
    return found != declarations_.end() ? *found : nullptr;
  }

  bool MayLinkOneSource() const {
    const Goal& goal = trace_.job.goal;
    const Declaration* assembler = Named(trace_.policy.Get(option::kAssembler));
    const Declaration* first = Named(trace_.policy.Get(option::kBackend));
    return goal.is_link && trace_.job.sources.size() == 1 && !trace_.arch.is_virtual &&
           goal.output.value_or(Format::kCubin) == Format::kCubin &&
           (assembler == nullptr || assembler->links) &&
           (first == nullptr || first->links || !first->Reads(Format::kPtx));
  }

  bool MayMergeWholePrograms() const {
    const Policy& policy = trace_.policy;
    const Declaration* first = Named(policy.Get(option::kBackend));
    const auto can_be_whole = [](const Source& source) {
      return source.format == Format::kCuda || source.format == Format::kIr ||
             source.format == Format::kPtx;
    };
    return record_.output == Format::kCubin &&
           std::ranges::all_of(trace_.job.sources, can_be_whole) &&
           !policy.Get(option::kRelocatableDeviceCode) && !policy.Get(option::kDebug) &&
           !policy.Get(option::kLinkTimeOptimization) && !HasLinkersOption(policy) &&
           Named(policy.Get(option::kAssembler)) == nullptr && (first == nullptr || !first->links);
  }

  // A backend that nobody named and whose PTX may be why the step after it failed; or nothing.
  std::string WriterOfInvalidPtx(const StepEnd& end) const {
    if (end.ending != Ending::kFailed || end.error.code != ErrorCode::kCompileFailed ||
        record_.steps.empty() || record_.steps.back().source) {
      return "";
    }
    for (const StepFacts& step : record_.steps) {
      if (step.is_on_route && step.output == Format::kPtx &&
          step.selection != Selection::kBackendOption &&
          Named(step.backend)->Has(KILN_BACKEND_WRITES_INVALID_PTX)) {
        return step.backend;
      }
    }
    return "";
  }

  Status BeforeLink(std::vector<NamedBytes>& parts) {
    if (parts_ != Parts::kWholePrograms) {
      common_names_ = parts.size() > 1 ? CommonNamesIfIndependent(parts) : std::nullopt;
      return {};
    }
    Strings modules, names;
    for (NamedBytes& part : parts) {
      modules.push_back(std::move(part.bytes));
      names.push_back(part.name);
    }
    std::optional<std::string> merged =
        MergePtx(modules, common_names_.value_or(std::set<std::string>()));
    if (!merged) return Invalid("the parts cannot be merged");
    parts = {{Format::kPtx, Join(names, " + "), std::move(*merged)}};
    return {};
  }

  StepEnd Pass(const RegisterPlan& registers) {
    std::vector<Format> inputs;
    inputs.reserve(trace_.job.sources.size());
    for (const Source& source : trace_.job.sources) inputs.push_back(source.format);
    KILN_TRY(const Router router,
             Router::Create(declarations_, std::move(inputs), trace_.arch, trace_.job.goal,
                            trace_.policy, !registers.limit_in_ptx.empty(), parts_));
    record_.output = router.output();
    has_register_flag_ = registers.pass_flag;
    if (trace_.policy.IsSet(option::kBackend)) record_.able_backends = router.AbleBackends();
    StepEnd end = WalkRoute(
        router, registers, [&](std::vector<NamedBytes>& parts) { return BeforeLink(parts); },
        trace_);
    const Strings route = RouteOf(record_.steps);
    record_.contents = {.route = route};
    if (end.ending != Ending::kDone) return end;
    KILN_TRY(record_.contents, CheckOutput(end.unit, trace_));
    AddTypes(end.unit.signatures, record_.contents.kernels);
    record_.contents.names = end.unit.names;
    record_.contents.route = route;
    record_.contents.log = end.unit.log;
    record_.ptx_of_cubin = end.unit.ptx_of_cubin;
    if (parts_ == Parts::kWholePrograms) {
      record_.steps.back().notes.emplace_back(
          "the sources use nothing of each other's, so each is compiled as a whole program");
    }
    return end;
  }

  Trace& trace_;
  Record& record_;
  std::vector<const Declaration*> declarations_;
  Parts parts_ = Parts::kAsNeeded;
  bool has_register_flag_ = false;  // In the latest pass.
  // Of the latest pass's relocatable parts, and only if those are independent.
  std::optional<std::set<std::string>> common_names_;
};

}  // namespace

StepEnd BuildImage(Trace& trace) { return Builder(trace).Build(); }

}  // namespace kiln
