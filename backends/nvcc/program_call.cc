#include "kiln/backends/nvcc/program_call.h"

#include <fcntl.h>

#include <algorithm>

#include "kiln/backends/nvcc/dependencies.h"
#include "kiln/backends/nvcc/preprocessed.h"

namespace kiln::nvcc {
namespace {

std::optional<int64_t> RegisterCap(const Step& step, const Plan& plan) {
  const std::optional<int64_t> cap = step.Get(option::kMaxRegisterCount);
  if (cap && std::ranges::any_of(plan.commands, [](auto& each) { return each.Has("-olto"); })) {
    step.Ignore(option::kMaxRegisterCount, "", "a later link makes the machine code of LTO IR");
  } else if (cap && plan.Find(Command::kAssembler) == nullptr &&
             plan.Find(Command::kFatbinary) == nullptr) {
    step.Ignore(option::kMaxRegisterCount, "", "this output is neither PTX nor machine code");
  }
  return cap;
}

// The flags of all commands, without the source, which a front end is only told the name of.
Strings FlagsOf(const Plan& plan) {
  Strings flags;
  for (Command command : plan.commands) {
    for (const char* flag : {"--orig_src_path_name", "-o", "-olto", "--create"}) {
      command.SetValue(flag, "");
    }
    std::erase(command.words, plan.source);
    std::erase(command.words, plan.output);
    flags.insert(flags.end(), command.words.begin() + 1, command.words.end());
  }
  return flags;
}

}  // namespace

StepStatus RunProgramsCall(const Step& step, Shortcuts& shortcuts) {
  const Strings arguments = step.command();
  step.ReportFlags({arguments.begin() + 1, arguments.end()});
  step.Honour(option::kPrecompilePreamble);
  KILN_TRY(const std::string temp, MakeTempFolder(step));
  Environment environment = step.command_variables();
  environment["TMPDIR"] = temp;
  step.Report(KILN_REPORT_READ, arguments[0]);
  Result<Plan> plan = Plan::Ask(arguments, environment, "");
  if (!plan) return Failed(plan.error().message);
  if (!plan->obstacle.empty()) return Decline("{}", plan->obstacle);

  const std::string source = plan->source;
  const Strings flags = FlagsOf(*plan);
  const Dependencies dependencies(step, temp);
  AddPreload(step, temp, plan->environment);
  KILN_TRY(dependencies.Trace(plan->environment));
  const Descriptor standard_output(
      open((temp + "/stdout").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const std::optional<int64_t> cap = RegisterCap(step, *plan);
  const Result<std::string> log =
      RunPlan(step, {std::move(*plan), temp, QuotedName(source), cap, &standard_output}, shortcuts);
  if (!log) return Failed(log.error().message);
  if (Stat(standard_output.get()).value_or(FileStatus()).stamp.size > 0) {
    return Decline("one of nvcc's programs prints to standard output");
  }

  dependencies.Report(source, flags);
  if (const Result<std::string> text = ReadFile(source); !text || *text != BytesOf(step.input())) {
    step.Report(KILN_REPORT_UNCACHEABLE, source + " changed during the compile");
  }
  // The host compiler words and quotes its messages by these.
  if (!log->empty())
    step.Variables({"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "GCC_COLORS"});
  step.Log(*log);
  KILN_TRY(const std::string output, ReadFile(JoinPath(temp, kOutputName)));
  step.AddOutput(output);
  return {};
}

}  // namespace kiln::nvcc
