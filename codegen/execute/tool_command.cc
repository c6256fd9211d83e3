#include "kiln/codegen/execute/tool_command.h"

#include <algorithm>

#include "kiln/artifact/image.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_mix.h"
#include "kiln/codegen/execute/register_cap.h"
#include "kiln/codegen/execute/step_runner.h"
#include "kiln/codegen/execute/used_policy.h"

namespace kiln {
namespace {

StepEnd RunOnce(const RegisterPlan& registers, Trace& trace) {
  const Goal& goal = trace.job.goal;
  Record& record = trace.record;
  StepPlan plan = {.backend = goal.command->backend,
                   .output = record.output,
                   .pass_register_flag = registers.pass_flag};
  Unit unit = {.source = 0,
               .register_cap = trace.policy.Get(option::kMaxRegisterCount),
               .register_cap_origin = trace.policy.Origin(option::kMaxRegisterCount)};
  for (const Source& source : trace.job.sources) {
    NamedBytes& file =
        unit.files.emplace_back(NamedBytes{source.format, source.name, source.bytes});
    if (registers.limit_in_ptx.empty()) continue;
    if (file.format == Format::kPtx) {
      KILN_TRY(file.bytes,
               CapRegisters(PtxText(file.bytes), *unit.register_cap, &registers.limit_in_ptx));
    } else {
      plan.pass_register_flag = true;  // Nothing else reaches LTO IR.
    }
  }
  record.steps.clear();
  record.contents = {.route = {plan.backend}};
  StepEnd end = RunStep(plan, unit, trace);
  if (end.ending != Ending::kDone) return end;

  std::string& image = end.unit.files[0].bytes;
  Result<Artifact::Contents> read = record.output != Format::kLibrary ? ReadImage(image) : Error();
  record.contents =
      read ? std::move(*read) : Artifact::Contents{.format = record.output, .arch = goal.arch};
  record.contents.image = std::move(image);
  record.contents.route = {plan.backend};
  record.contents.log = end.unit.log;
  record.ptx_of_cubin = std::move(end.unit.ptx_of_cubin);
  return end;
}

}  // namespace

StepEnd RunToolCommand(Trace& trace) {
  const Goal& goal = trace.job.goal;
  const ToolCommand& command = *goal.command;
  Record& record = trace.record;
  KILN_TRY(trace.arch, Arch::Parse(goal.arch));
  record.output = goal.output.value_or(Format::kLibrary);
  record.able_backends = {command.backend};

  // A compile of source may make code for several archs, so its backend applies the cap to each.
  const bool is_source = trace.job.sources[0].format == Format::kCuda;
  const auto pass = [&](const RegisterPlan& registers) { return RunOnce(registers, trace); };
  StepEnd end = pass({.pass_flag = is_source});
  const std::optional<int64_t> cap = end.unit.register_cap;
  if (end.ending == Ending::kDone && cap && !is_source && record.output != Format::kLtoIr) {
    end = HoldToCap(std::move(end), *cap, pass, trace);
  }
  if (record.steps.empty()) return end;

  StepFacts& step = record.steps.back();
  KILN_TRY(const Policy policy,
           Policy::Merge(trace.registry.options(),
                         {trace.job.settings.begin(), trace.job.settings.end()}, step.scope));
  for (const std::string& name : command.options)
    step.honoured.push_back({name, policy.List(name)});
  for (const OptionName key :
       {OptionName(option::kMaxRegisterCount), OptionName(option::kBackend)}) {
    const bool holds =
        key != option::kBackend.name || policy.Get(option::kBackend) == command.backend;
    if (holds && policy.IsSet(key))
      record.honoured_by_route.push_back({key.name, policy.List(key)});
  }
  if (end.ending != Ending::kDone) return end;
  if (goal.is_for_mixing && record.output == Format::kPtx && record.ptx_of_cubin.empty()) {
    KILN_TRY(record.ptx_of_cubin,
             WithFlagsAsDirectives(record.contents.image, policy.Get(option::kFma), std::nullopt));
  }
  record.contents.policy = UsedPolicyText(record, trace.registry.options());
  return end;
}

}  // namespace kiln
