// nvcc, as build systems and JIT compilers run it.
//
// Kiln asks nvcc for its plan, and runs that on the program's own file. Where it cannot, nvcc
// itself runs, with the user's options among its flags.
#include <algorithm>

#include "kiln/backends/nvcc/plan/host_compiler.h"
#include "kiln/backends/nvcc/plan/plan.h"
#include "kiln/codegen/tool_calls/adapter.h"
#include "kiln/codegen/tool_calls/nvcc_flags.h"
#include "kiln/config/flags.h"
#include "kiln/support/arch.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

using nvcc::Command;
using nvcc::Plan;

// The first source of device code among the inputs, or "".
std::string DeviceSourceIn(const Strings& arguments) {
  const std::vector<GivenFlag> flags = ReadFlags(arguments, Tool::kNvcc);
  const bool all_are_cuda = std::ranges::any_of(
      flags, [](const GivenFlag& flag) { return flag.name == "x" && flag.value == "cu"; });
  std::string guess;
  for (const GivenFlag& flag : flags) {
    // What follows an unknown flag may be an input as well as that flag's value.
    const std::string& word = flag.words.back();
    if (!flag.name.empty() || (word.starts_with('-') && word != "-")) continue;
    if (word.ends_with(".cu") || word.ends_with(".ptx") || word.ends_with(".cup")) return word;
    if (all_are_cuda) guess = word;
  }
  return guess;
}

bool UsesWrapper(const ToolCall& call, const Strings& arguments) {
  const std::string compiler = nvcc::HostCompilerOf(arguments, call.environment, call.folder);
  return nvcc::IsWrapper(FindProgram(compiler, Variable(call.environment, "PATH"), call.folder));
}

// Whether the user has asked for something that only one of Kiln's own routes can give.
bool NeedsOwnRoute(const CallPolicy& policy, const AmendedFlags& amended) {
  return std::ranges::any_of(policy.overrides, [&](const CallPolicy::KnownSetting& known) {
    const OptionSpec& spec = *known.spec;
    // Which rules match is not known yet. Only Kiln's own routes can follow one to another backend.
    if (!known.setting.kernel.empty()) return spec.Is(kOfRoute);
    if (spec.name == option::kBackend) return !IsOneOf(known.setting.values[0], "auto nvcc");
    return spec.Is(kOfRoute) || spec.Is(kSideEffect) ||
           (!Contains(amended.options, spec.name) && spec.name != option::kMaxRegisterCount);
  });
}

// The first arch that gets machine code, or else the first that gets PTX.
std::string ArchOf(const Plan& plan) {
  const Command* assembler = plan.Find(Command::kAssembler);
  return (assembler != nullptr ? assembler : plan.Find(Command::kDeviceFrontEnd))->ValueOf("-arch");
}

Format OutputOf(const Plan& plan) {
  for (const Command& command : plan.commands) {
    if (command.ValueOf("-olto") == plan.output) return Format::kLtoIr;
    if (command.ValueOf("-o") != plan.output) continue;
    if (command.kind == Command::kAssembler) return Format::kCubin;
    if (command.kind == Command::kDeviceFrontEnd && plan.Find(Command::kAssembler) != nullptr) {
      return Format::kPtx;
    }
  }
  return Format::kLibrary;
}

Result<Strings> ViewOf(Plan plan, const std::string& program, const std::string& folder) {
  KILN_TRY(Strings view, nvcc::AskHostCompiler(plan, folder));
  Append(view, {program, plan.messages, plan.dependency_file.empty() ? "" : "-MD",
                Variable(plan.environment, "NVVMIR_LIBRARY_DIR")});
  plan.MoveFiles("temporary", /*keeps_names=*/false);
  for (Command& command : plan.commands) {
    command.words[0] = FindProgram(command.words[0], Variable(plan.environment, "PATH"), folder);
    Append(view, command.words);
    // GCC's debug information spells the working folder as this variable does.
    if (command.kind == Command::kHostCompiler && std::ranges::any_of(command.words, IsDebugFlag)) {
      view.push_back(Variable(plan.environment, "PWD"));
    }
  }
  return view;
}

bool HasOwnToolkit(const Policy& policy, const Setup& setup) {
  return policy.IsSet(option::kToolkit) &&
         !setup.worker_config.installation.toolkit.Paths("nvcc").empty();
}

std::string ProgramFor(const ToolCall& call, const Policy& policy, const Setup& setup) {
  return HasOwnToolkit(policy, setup) ? setup.worker_config.installation.toolkit.Paths("nvcc")[0]
                                      : call.path;
}

class Nvcc final : public ToolAdapter {
 public:
  const char* backend() const override { return "nvcc"; }

  Strings ArgumentsOf(const ToolCall& call) const override {
    Strings arguments = Split(Variable(call.environment, "NVCC_PREPEND_FLAGS"), " \t");
    Append(arguments, call.arguments);
    Append(arguments, Split(Variable(call.environment, "NVCC_APPEND_FLAGS"), " \t"));
    return arguments;
  }

  // Links and plain host compiles stay with their tools.
  bool CompilesNothing(const ToolCall& call) const override {
    return OnlyAsksNvcc(call.arguments) || DeviceSourceIn(Expanded(call)).empty();
  }

  Reading Read(const ToolCall& call, const CallPolicy& users_policy,
               const Setup& setup) const override {
    const Strings arguments = ArgumentsOf(call);
    const Result<Policy> policy =
        Policy::Merge(*users_policy.table, users_policy.settings.list, {{backend()}});
    if (!policy) return {policy.error()};
    AmendedFlags amended = AmendNvccFlags(arguments, *policy, ReaderFor(call));

    // A hook names its host's temporary file, which only a compile of a copy can honour.
    Reading reading = {Error()};
    if (call.is_from_hook || NeedsOwnRoute(users_policy, amended)) {
      reading = ToolAdapter::Read(call, users_policy, setup);
      if (reading.line && UsesWrapper(call, arguments)) reading.line = Error();
    }
    amended.arguments.insert(amended.arguments.begin(), ProgramFor(call, *policy, setup));
    reading.name = DeviceSourceIn(Expanded(call));
    if (!call.is_from_hook && !users_policy.overrides.empty()) {
      reading.detour = {amended.arguments, amended.options};
      if (HasOwnToolkit(*policy, setup)) reading.detour.options.emplace_back(option::kToolkit.name);
      if (policy->IsSet(option::kMaxRegisterCount)) {
        reading.detour.arguments.push_back(SpellFlag(Tool::kNvcc, option::kMaxRegisterCount,
                                                     policy->List(option::kMaxRegisterCount)[0]));
      }
    }
    if (!reading.line) ReadPlan(call, std::move(amended), setup, reading);
    return reading;
  }

  Result<ToolCommand> CommandUnder(const ToolCall& call, const CallPolicy& call_policy,
                                   const Setup& setup) const override {
    KILN_TRY(const Policy policy,
             Policy::Merge(*call_policy.table, call_policy.settings.list, {{backend()}}));
    AmendedFlags amended = AmendNvccFlags(ArgumentsOf(call), policy, ReaderFor(call));
    amended.arguments.insert(amended.arguments.begin(), ProgramFor(call, policy, setup));
    Reading reading = {Error()};
    ReadPlan(call, std::move(amended), setup, reading);
    KILN_TRY(CommandLine line, std::move(reading.line));
    return std::move(*line.command);
  }

  void ChooseTool(const ToolCall& call, const CommandLine& line, Host& host) const override {
    host.toolchain.path = JoinPath(call.folder, call.path);
    Strings& passed = host.toolchain.passed_variables;
    passed = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH"};
    if (!line.command) return;
    // What the first of these do shows in the command's view, and the rest shape only messages.
    Append(passed, Split("INCLUDES SYSTEM_INCLUDES CUDAFE_FLAGS NVVM_FLAGS OCG_FLAGS PTXAS_FLAGS "
                         "COMPILER_PATH GCC_EXEC_PREFIX LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES "
                         "GCC_COLORS",
                         " "));
  }

  Result<std::vector<Source>> ReadSources(const ParsedCall& parsed) const override {
    KILN_TRY(Source source, ReadInputFile(parsed, Format::kCuda));
    if (parsed.line.command) source.name = parsed.line.input;
    return std::vector{std::move(source)};
  }

  Status AddDefaults(const ParsedCall& parsed, Options& defaults) const override {
    defaults.emplace_back(option::kBackend.name, backend());
    if (!parsed.line.arch.empty()) return {};
    KILN_TRY(const int arch, DefaultArch(parsed.toolkit_version));
    defaults.emplace_back(option::kArch.name, Fmt("sm_{}", arch));
    return {};
  }

  Status Deliver(const ParsedCall& parsed, const Record& record,
                 ToolResult& result) const override {
    const CommandLine& line = parsed.line;
    if (line.make_rule) {
      KILN_TRY(std::string text, line.make_rule->Text(record.included));
      result.files.push_back({line.make_rule->path, std::move(text)});
    }
    result.files.push_back({line.output, record.contents.image});
    result.log = ReplaceAll(result.log, nvcc::kOutputName, line.output);
    return {};
  }

 private:
  static FileReader ReaderFor(const ToolCall& call) {
    return [&](const std::string& path) -> Result<std::string> {
      const std::string whole = JoinPath(call.folder, path);
      if (IsPrivateToProcess(whole) || !IsFile(whole)) return Invalid("{} is no file", path);
      return ReadFile(whole);
    };
  }

  // A response file that cannot be read may hold a source.
  Strings Expanded(const ToolCall& call) const {
    const Result<Strings> expanded = ExpandOptionsFiles(ArgumentsOf(call), ReaderFor(call));
    return expanded ? *expanded : Strings{"an unread response file.cu"};
  }

  void ReadPlan(const ToolCall& call, AmendedFlags amended, const Setup& setup,
                Reading& reading) const {
    Environment environment = call.environment;
    std::erase_if(environment, [](const auto& variable) {
      return variable.first.starts_with("KILN_") ||
             IsOneOf(variable.first, "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS");
    });
    environment["TMPDIR"] = FolderOf(setup.worker_config.installation.temp_root);
    reading.line = [&]() -> Result<CommandLine> {
      // Even a dry run would use up what the program has put into a pipe.
      for (const std::string& piece : SplitAtPaths(amended.arguments)) {
        if (piece == "-" || IsPrivateToProcess(piece)) return Invalid("it uses {}", piece);
      }
      KILN_TRY(ExpandOptionsFiles(amended.arguments, ReaderFor(call)));
      const Result<Plan> plan = Plan::Ask(amended.arguments, environment, call.folder);
      if (!plan) return Invalid("nvcc refuses its flags");
      reading.compiles_nothing = plan->Find(Command::kDeviceFrontEnd) == nullptr &&
                                 plan->Find(Command::kAssembler) == nullptr;
      if (!plan->obstacle.empty()) return Invalid("{}", plan->obstacle);
      for (const char* name : {"DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"}) {
        if (environment.contains(name)) return Invalid("the variable {} is set", name);
      }
      return LineOf(call, *plan, std::move(amended), environment);
    }();
  }

  Result<CommandLine> LineOf(const ToolCall& call, const Plan& plan, AmendedFlags amended,
                             const Environment& environment) const {
    CommandLine line = {.arch = ArchOf(plan), .input = plan.source, .output = plan.output};
    KILN_TRY(Arch::Parse(line.arch));
    if (line.output == "-") return Invalid("its output is no file");
    if (!plan.dependency_file.empty()) {
      KILN_TRY(line.make_rule, MakeRule::Of(Expanded(call), plan.source, plan.dependency_file));
    }
    KILN_TRY(Strings view, ViewOf(plan, JoinPath(call.folder, amended.arguments[0]), call.folder));
    line.command = {.backend = backend(),
                    .arguments = std::move(amended.arguments),
                    .options = std::move(amended.options),
                    .view = std::move(view)};
    for (const auto& [name, value] : environment) {
      line.command->variables.push_back(Fmt("{}={}", name, value));
    }
    line.format_of_command = OutputOf(plan);
    return line;
  }
};

}  // namespace

const ToolAdapter& NvccAdapter() {
  static const auto* const adapter = new Nvcc;
  return *adapter;
}

}  // namespace kiln
