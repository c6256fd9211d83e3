#include "kiln/codegen/execute/tool_command.h"

#include "kiln/artifact/image.h"
#include "kiln/codegen/execute/step_runner.h"
#include "kiln/codegen/execute/used_policy.h"

namespace kiln {

StepEnd RunToolCommand(Trace& trace) {
  const Goal& goal = trace.job.goal;
  const ToolCommand& command = *goal.command;
  Record& record = trace.record;
  KILN_TRY(trace.arch, Arch::Parse(goal.arch));
  record.output = goal.output.value_or(Format::kLibrary);
  record.able_backends = record.contents.route = {command.backend};
  Unit unit = {.source = 0};
  for (const Source& source : trace.job.sources) {
    unit.files.push_back({source.format, source.name, source.bytes});
  }
  StepEnd end =
      RunStep({.backend = command.backend, .output = record.output, .pass_register_flag = true},
              unit, trace);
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

  std::string& image = end.unit.files[0].bytes;
  if (Result<Artifact::Contents> read =
          record.output != Format::kLibrary ? ReadImage(image) : Error()) {
    record.contents = std::move(*read);
  } else {
    record.contents = {.format = record.output, .arch = goal.arch};
  }
  record.contents.image = std::move(image);
  record.contents.route = {command.backend};
  record.contents.log = end.unit.log;
  record.ptx_of_cubin = std::move(end.unit.ptx_of_cubin);
  record.contents.policy = UsedPolicyText(record, trace.registry.options());
  return end;
}

}  // namespace kiln
