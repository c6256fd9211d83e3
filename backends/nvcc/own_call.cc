#include "kiln/backends/nvcc/own_call.h"

#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"
#include "kiln/backends/nvcc/dependencies.h"
#include "kiln/backends/nvcc/name_expressions.h"
#include "kiln/backends/nvcc/plan/host_compiler.h"
#include "kiln/backends/nvcc/preprocessed.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln::nvcc {
namespace {

// nvcc pastes its arguments into shell commands. So macros and paths go to the preprocessor in a
// response file, and no other argument may hold what a shell acts on.
constexpr std::string_view kShellCharacters = "$`\"'\\;&|<>(){}*?!#~\n";

Flags SpellPreprocessor(const Step& step) {
  Flags flags(step, Tool::kNvcc);  // GCC spells these three as nvcc does.
  flags.Values({option::kUndefineMacro, option::kDefineMacro, option::kIncludePath});
  const Strings headers = step.Use(option::kPreInclude);
  // nvcc puts its own header before those of its -include, but after the flags of this file.
  if (!headers.empty()) flags.Add("--include=cuda_runtime.h");
  for (const std::string& header : headers) flags.Add("--include=" + header);
  return flags;
}

Flags Spell(const Step& step) {
  Flags flags(step, Tool::kNvcc);
  if (step.Writes(KILN_FORMAT_LTOIR)) {
    flags.Add("--ltoir");
    flags.Add(option::kLinkTimeOptimization);
  } else {
    flags.Add(step.Writes(KILN_FORMAT_PTX) ? "--ptx" : "--cubin");
  }
  // For a compute_ arch it writes PTX, whatever else it is told.
  flags.Add(option::kArch,
            step.Writes(KILN_FORMAT_PTX) ? step.arch().Virtual() : step.arch().Real());
  SpellCommonSourceFlags(step, flags);
  flags.Switches({option::kRestrict});
  if (!step.Get(option::kLikeVendor)) flags.Add("--Wno-deprecated-gpu-targets");
  // nvcc also runs ptxas to check its PTX. These flags reach the log then, but not the output.
  if (step.Get(option::kLikeVendor) && step.Writes(KILN_FORMAT_PTX)) {
    for (const auto& flag : step.Get(option::kPtxasOptions)) flags.Add(option::kPtxasOptions, flag);
    if (step.Get(option::kVerbose)) flags.Add(option::kVerbose);
  }
  const std::string time = step.Get(option::kTime);
  if (!IsOneOf(time, "true false")) flags.Values({option::kTime});
  if (time == "false") step.Honour(option::kTime);
  // nvcc always has these.
  for (const BoolKey key :
       {option::kDeviceInt128, option::kBuiltinMoveForward, option::kBuiltinInitializerList}) {
    if (step.Get(key)) step.Honour(key);
  }
  // And never these.
  for (const BoolKey key :
       {option::kReferenceMath, option::kMinimal, option::kDeviceAsDefaultExecutionSpace}) {
    if (!step.Get(key)) step.Honour(key);
  }
  flags.Extra();
  return flags;
}

// Only what it takes to find and start the host compiler.
Environment ToolEnvironment(const Step& step, const Strings& flags, const std::string& temp) {
  Environment environment = step.Variables({"LD_LIBRARY_PATH", "NVCC_CCBIN", "SOURCE_DATE_EPOCH"});
  const std::string compiler = step.FindProgram(HostCompilerOf(flags, environment));
  if (IsWrapper(compiler)) {
    environment.merge(step.Variables({"PATH"}));
  } else {
    environment["PATH"] = FolderOf(compiler);
  }
  if (step.Get(option::kLikeVendor)) {
    environment.merge(step.Variables({"CPATH", "CPLUS_INCLUDE_PATH"}));
  }
  environment["TMPDIR"] = temp;
  environment.emplace("PATH", kSystemPath);
  return environment;
}

// nvcc compiles a copy of the source. To the preprocessor, the copy seems to lie in the source's
// own folder, so that each header is found where it would be for the source itself.
class OwnCall {
 public:
  OwnCall(const Step& step, Shortcuts& shortcuts, std::string temp, const Strings& flags)
      : step_(step),
        shortcuts_(shortcuts),
        temp_(std::move(temp)),
        copy_(temp_ + "/source/input.cu"),
        dependencies_(step, temp_),
        environment_(ToolEnvironment(step, flags, temp_)) {}

  StepStatus Run(const std::string& program, const Strings& flags, Strings preprocessor_flags) {
    KILN_TRY(WriteHeaders());
    KILN_TRY(WriteSource(Instantiations(step_.name_expressions())));
    KILN_TRY(WriteResponseFile(preprocessor_flags));
    arguments_ = {program, copy_, "--output-file=" + JoinPath(temp_, kOutputName),
                  Fmt("--compiler-options=@{}{}", temp_, kOwnResponseFile)};
    Append(arguments_, flags);
    identity_ = Hash(Encode(step_.input().name + std::string(BytesOf(step_.input())), flags,
                            preprocessor_flags));
    const std::string folder = FolderOf(step_.input().name);
    const bool searches_beside = !step_.Use(option::kNoSourceInclude);
    if (searches_beside) {
      step_.Report(KILN_REPORT_NOTE, "headers are also looked for beside the source");
      environment_["KILN_SOURCE_COPY"] = copy_;
      environment_["KILN_SOURCE_AS"] = JoinPath(folder, ".kiln-input.cu");
    }
    AddPreload(step_, temp_, environment_);
    KILN_TRY(dependencies_.Trace(environment_));

    Result<std::string> log = Compile();
    if (searches_beside && !dependencies_.HasSeenRead(copy_)) {
      // A host compiler that loads no library of Kiln's can only be given the folder by a flag.
      preprocessor_flags.push_back("-iquote" + (folder.empty() ? "." : folder));
      KILN_TRY(WriteResponseFile(preprocessor_flags));
      log = Compile();
    }
    std::string text = log ? *log : log.error().message;
    for (const std::string& path : {copy_, Variable(environment_, "KILN_SOURCE_AS")}) {
      if (!path.empty()) text = ReplaceAll(text, path, step_.input().name);
    }
    text = ReplaceAll(text, temp_ + "/headers/", "");
    if (!log) return Failed(text);
    step_.Log(text);
    KILN_TRY(const std::string output, ReadFile(JoinPath(temp_, kOutputName)));
    if (step_.raw().name_expression_count > 0) KILN_TRY(LowerNames());
    dependencies_.Report(copy_, flags);
    step_.AddOutput(output);
    return {};
  }

 private:
  Result<std::string> Compile(bool is_for_output = true) const {
    step_.Report(KILN_REPORT_READ, arguments_[0]);
    Environment untraced = environment_;
    untraced.erase("KILN_TRACE_FILE");
    KILN_TRY(Plan plan, Plan::Ask(arguments_, untraced, ""));
    ReportSearches(plan);
    if (!step_.Get(option::kShortcuts) && step_.raw().wants_ptx == 0) {
      plan.obstacle = "shortcuts is false";
    }
    if (!plan.obstacle.empty()) {
      step_.Report(KILN_REPORT_NOTE, "no parked front end: " + plan.obstacle);
      return RunProgram({arguments_, environment_});
    }
    // The names of local symbols derive from this path. They must be the same from run to run, and
    // must differ between the parts of a link.
    const bool is_linked = step_.raw().is_part != 0 || step_.Writes(KILN_FORMAT_LTOIR);
    for (Command& command : plan.commands) {
      command.SetValue("--orig_src_path_name",
                       Fmt("/kiln/{}/input.cu", is_linked ? identity_.Hex() : "own"));
    }
    plan.environment["KILN_TRACE_FILE"] = environment_.at("KILN_TRACE_FILE");
    return RunPlan(step_,
                   {.plan = std::move(plan),
                    .temp = temp_,
                    .quoted_name = QuotedName(step_.input().name),
                    .is_for_output = is_for_output},
                   shortcuts_);
  }

  // A new file in one of these places would change what nvcc runs.
  void ReportSearches(const Plan& plan) const {
    Strings paths = {JoinPath(Variable(plan.environment, "_HERE_"), "nvcc.profile")};
    for (const Command& command : plan.commands) {
      if (Contains(command.words[0], "/")) continue;
      for (const std::string& folder : Split(Variable(plan.environment, "PATH"), ":")) {
        if (IsFile(paths.emplace_back(JoinPath(folder, command.words[0])))) break;
      }
    }
    for (const std::string& path : paths) {
      step_.Report(Stat(path) ? KILN_REPORT_READ : KILN_REPORT_ABSENT, path);
    }
  }

  // Compiles again, to PTX that holds the symbol of each name expression.
  StepStatus LowerNames() {
    const Strings expressions = step_.name_expressions();
    std::erase_if(arguments_, [](const std::string& flag) {
      return IsOneOf(flag, "--cubin --ptx --ltoir --dlink-time-opt") || flag.starts_with("--time=");
    });
    arguments_.emplace_back("--ptx");
    KILN_TRY(WriteSource(AddressVariables(expressions)));
    KILN_TRY(Compile(/*is_for_output=*/false));
    KILN_TRY(const std::string ptx, ReadFile(JoinPath(temp_, kOutputName)));
    const std::optional<Strings> symbols = SymbolsInAddressVariables(ptx, expressions.size());
    if (!symbols) {
      return Failed(Fmt("each name expression must be a kernel or the address of a variable: {}",
                        Join(expressions, ", ")));
    }
    for (const std::string& symbol : *symbols) step_.Report(KILN_REPORT_LOWERED_NAME, symbol);
    return {};
  }

  Status WriteSource(std::string_view ending) const {
    KILN_TRY(MakeFolders(FolderOf(copy_)));
    return WriteFile(copy_, Fmt("#line 1 {}\n{}{}", QuotedName(step_.input().name),
                                BytesOf(step_.input()), ending));
  }

  Status WriteResponseFile(const Strings& flags) const {
    std::string text = Fmt("-I{}/headers\n", temp_);
    for (const std::string& flag : flags) text += QuotedName(flag) + "\n";
    return WriteFile(temp_ + std::string(kOwnResponseFile), text);
  }

  StepStatus WriteHeaders() const {
    for (const kiln_file* header : step_.headers()) {
      if (header->name[0] == '/' || Contains(header->name, "..")) {
        return Decline("it cannot hold a named header outside a folder: {}", header->name);
      }
      const std::string path = Fmt("{}/headers/{}", temp_, header->name);
      KILN_TRY(MakeFolders(FolderOf(path)));
      KILN_TRY(WriteFile(path, BytesOf(*header)));
    }
    return {};
  }

  const Step& step_;
  Shortcuts& shortcuts_;
  const std::string temp_;
  const std::string copy_;
  const Dependencies dependencies_;
  Environment environment_;
  Strings arguments_;
  Digest identity_;
};

}  // namespace

StepStatus RunOwnCall(const Step& step, const std::string& program, Shortcuts& shortcuts) {
  if (step.Get(option::kReferenceMath)) return Decline("it cannot honour reference_math");
  if (step.Get(option::kFdeviceSyntaxOnly)) return Decline("it has no fdevice_syntax_only for PTX");
  const Flags flags = Spell(step);
  for (const std::string& flag : flags.list()) {
    if (flag.find_first_of(kShellCharacters) != std::string::npos) {
      return BadOption("nvcc would hand {} to a shell; remove its special characters", flag);
    }
  }
  const Flags preprocessor = SpellPreprocessor(step);
  step.ReportFlags(flags.list());
  step.ReportFlags(preprocessor.list());
  step.Honour(option::kPrecompilePreamble);
  KILN_TRY(std::string temp, MakeTempFolder(step));
  return OwnCall(step, shortcuts, std::move(temp), flags.list())
      .Run(program, flags.list(), preprocessor.list());
}

}  // namespace kiln::nvcc
