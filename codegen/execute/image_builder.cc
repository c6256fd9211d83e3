#include "kiln/codegen/execute/image_builder.h"

#include <algorithm>

#include "kiln/artifact/ptx.h"
#include "kiln/backends/builtins.h"
#include "kiln/codegen/execute/checks.h"
#include "kiln/codegen/execute/route_walker.h"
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

Strings KernelsOver(const std::vector<KernelInfo>& kernels, int64_t cap) {
  Strings names;
  for (const KernelInfo& kernel : kernels) {
    if (kernel.registers > cap) names.push_back(kernel.name);
  }
  return names;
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
    StepEnd end = Pass({.pass_flag = only_the_flag});
    if (end.ending != Ending::kDone) return end;
    const std::optional<int64_t> cap = only_the_flag ? std::nullopt : end.unit.register_cap;
    const Format format = record_.contents.format;
    const bool can_cap = cap && format != Format::kLtoIr &&
                         !(format == Format::kPtx && trace_.policy.Get(option::kFdeviceSyntaxOnly));
    if (can_cap && format == Format::kPtx) {
      KILN_TRY(record_.contents.image, CapRegisters(record_.contents.image, *cap, nullptr));
    } else if (can_cap) {
      end = HoldToCap(std::move(end), *cap);
      if (end.ending != Ending::kDone) return end;
    }
    record_.honoured_by_route =
        HonouredByRoute(record_, trace_.job.goal, trace_.policy, can_cap ? cap : std::nullopt);
    record_.contents.policy = UsedPolicyText(record_, trace_.registry.options());
    return end;
  }

 private:
  StepEnd Pass(const RegisterPlan& registers) {
    std::vector<Format> inputs;
    inputs.reserve(trace_.job.sources.size());
    for (const Source& source : trace_.job.sources) inputs.push_back(source.format);
    KILN_TRY(const Router router,
             Router::Create(declarations_, std::move(inputs), trace_.arch, trace_.job.goal,
                            trace_.policy, !registers.limit_in_ptx.empty()));
    record_.output = router.output();
    if (trace_.policy.IsSet(option::kBackend)) record_.able_backends = router.AbleBackends();
    StepEnd end = WalkRoute(router, registers, trace_);
    const Strings route = RouteOf(record_.steps);
    record_.contents = {.route = route};
    if (end.ending != Ending::kDone) return end;
    KILN_TRY(record_.contents, CheckOutput(end.unit, trace_));
    record_.contents.names = end.unit.names;
    record_.contents.route = route;
    record_.contents.log = end.unit.log;
    return end;
  }

  // The vendor's flag is void under launch bounds, and can raise the count of a kernel that was
  // under the cap. So it is tried only when a kernel is over, and kept only if it did no harm.
  // Failing that, just the kernels that are over get a limit of their own in the PTX.
  StepEnd HoldToCap(StepEnd uncapped, int64_t cap) {
    const std::vector<KernelInfo> before = record_.contents.kernels;
    const std::vector<KernelInfo>& now = record_.contents.kernels;
    const Strings over = KernelsOver(before, cap);
    if (over.empty()) return uncapped;
    const bool flag_can_work = std::ranges::none_of(before, [&](const KernelInfo& kernel) {
      return kernel.launch_bounds && kernel.registers > cap;
    });
    if (flag_can_work) {
      StepEnd flagged = Pass({.pass_flag = true});
      const auto obeys = [&](const KernelInfo& is, const KernelInfo& was) {
        return is.registers <= std::min<int64_t>(cap, was.registers);
      };
      if (flagged.ending != Ending::kDone || std::ranges::equal(now, before, obeys)) return flagged;
    }
    StepEnd edited = Pass({.pass_flag = trace_.job.sources.size() > 1, .limit_in_ptx = over});
    for (const KernelInfo& kernel : now) {
      if (kernel.registers <= cap) continue;
      return Fail(ErrorCode::kCompileFailed,
                  "{} uses {} registers and cannot be held to max_register_count={} (from {}): the "
                  "cap is below the least that the device allows, the code was already a cubin, or "
                  "it is in an LTO link with PTX or cubins",
                  kernel.name, kernel.registers, cap, uncapped.unit.register_cap_origin);
    }
    return edited;
  }

  Trace& trace_;
  Record& record_;
  std::vector<const Declaration*> declarations_;
};

}  // namespace

StepEnd BuildImage(Trace& trace) { return Builder(trace).Build(); }

}  // namespace kiln
