// CUDA source through the nvcc program: the reference for what source must compile.
#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"
#include "kiln/backends/common/step.h"
#include "kiln/backends/nvcc/commands.h"
#include "kiln/backends/nvcc/dependencies.h"
#include "kiln/backends/nvcc/name_expressions.h"
#include "kiln/backends/nvcc/parking/parking.h"
#include "kiln/support/file.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

// nvcc pastes its arguments into shell commands. So macros and paths go to the preprocessor in a
// response file, and no other argument may hold what a shell acts on.
constexpr std::string_view kShellCharacters = "$`\"'\\;&|<>(){}*?!#~\n";

std::string Quoted(std::string_view text) {
  return Fmt("\"{}\"",
             ReplaceAll(ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\""), "\n", " "));
}

Flags SpellPreprocessor(const Step& step, Strings& folders) {
  Flags flags(step, Tool::kNvcc);  // GCC spells these three as nvcc does.
  flags.Values({option::kUndefineMacro, option::kDefineMacro, option::kIncludePath});
  const Strings headers = step.Use(option::kPreInclude);
  // nvcc puts its own header before those of its -include, but after the flags of this file.
  if (!headers.empty() && step.Get(option::kLikeVendor)) flags.Add("--include=cuda_runtime.h");
  for (const std::string& header : headers) flags.Add("--include=" + header);
  folders = step.Get(option::kIncludePath);
  if (!step.Use(option::kNoSourceInclude)) {
    folders.emplace_back(FolderOf(step.input().name).empty() ? "." : FolderOf(step.input().name));
    flags.Add("-iquote" + folders.back());
  }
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

class Nvcc {
 public:
  StepStatus Open(const Step& step) {
    KILN_TRY(program_, step.Tool("nvcc"));
    step.Log(program_);
    return {};
  }

  StepStatus Run(const Step& step) {
    if (step.Get(option::kReferenceMath)) return Decline("it cannot honour reference_math");
    if (step.Get(option::kFdeviceSyntaxOnly))
      return Decline("it has no fdevice_syntax_only for PTX");
    const Flags flags = Spell(step);
    for (const std::string& flag : flags.list()) {
      if (flag.find_first_of(kShellCharacters) != std::string::npos) {
        return BadOption("nvcc would hand {} to a shell; remove its special characters", flag);
      }
    }
    Strings folders;
    const Flags preprocessor = SpellPreprocessor(step, folders);
    step.ReportFlags(flags.list());
    step.ReportFlags(preprocessor.list());

    step.Honour(option::kPrecompilePreamble);
    Status parked = nvcc::Parking::Allow(step);
    KILN_TRY(const std::string temp, parked ? ReusedFolder(step) : step.TempDir());
    KILN_TRY(WriteInputs(step, preprocessor.list(), temp));
    Strings arguments = {program_, temp + "/source/input.cu", "--output-file=" + temp + "/output",
                         "--compiler-options=@" + temp + "/preprocessor"};
    Append(arguments, flags.list());
    const int64_t started_ns = WallClockNs();
    const Environment environment = ToolEnvironment(step, temp);
    nvcc::ReportResponseFiles(step, flags.list());
    const auto list_commands = [&] {
      // If nvcc refuses its flags, the compile says so too.
      Result<nvcc::Commands> commands = nvcc::ListCommands(step, arguments, environment);
      if (commands) nvcc::ReportPrograms(step, *commands);
      if (!commands) step.Report(KILN_REPORT_UNCACHEABLE, "nvcc does not list its programs");
      return commands;
    };
    const auto report_headers = [&] {
      const Result<std::string> rule = ReadFile(temp + "/dependencies");
      if (rule) nvcc::ReportDependencies(step, *rule, folders, temp, started_ns);
      if (!rule) step.Report(KILN_REPORT_UNCACHEABLE, "nvcc does not list the headers");
    };

    Result<std::string> log = Error();
    if (parked) {
      const Digest digest = Hash(Encode(arguments, preprocessor.list(), CurrentFolder()));
      log = parking_.Compile(
          step, {temp, Quoted(step.input().name), digest, list_commands, report_headers});
      if (!log) {
        parked = log.error();
        // Its files may be what filled the disk.
        KILN_TRY(ReusedFolder(step));
        KILN_TRY(WriteInputs(step, preprocessor.list(), temp));
      }
    } else {
      std::ignore = list_commands();
    }
    if (!parked) {
      step.Report(KILN_REPORT_NOTE, Fmt("no parked front end: {}", Trim(parked.error().message)));
      log = RunTool(step, arguments, environment, "");
      if (log) report_headers();
    }
    const std::string text = ReplaceAll(
        ReplaceAll(log ? *log : log.error().message, temp + "/source/input.cu", step.input().name),
        temp + "/headers/", "");
    if (!log) return Failed(text);
    step.Log(text);
    KILN_TRY(const std::string output, ReadFile(temp + "/output"));
    if (step.raw().name_expression_count > 0) {
      KILN_TRY(LowerNames(step, arguments, environment, temp));
    }
    step.AddOutput(output);
    return {};
  }

 private:
  // Compiles again, to PTX that holds the symbol of each name expression.
  static StepStatus LowerNames(const Step& step, Strings arguments, const Environment& environment,
                               const std::string& temp) {
    const Strings expressions = step.name_expressions();
    std::erase_if(arguments, [](const std::string& flag) {
      return IsOneOf(flag, "--cubin --ptx --ltoir --dlink-time-opt") || flag.starts_with("--time=");
    });
    arguments.emplace_back("--ptx");
    KILN_TRY(WriteSource(step, nvcc::AddressVariables(expressions), temp));
    KILN_TRY(RunTool(step, arguments, environment, ""));
    KILN_TRY(const std::string ptx, ReadFile(temp + "/output"));
    const std::optional<Strings> symbols = nvcc::SymbolsInAddressVariables(ptx, expressions.size());
    if (!symbols) {
      return Failed(Fmt("each name expression must be a kernel or the address of a variable: {}",
                        Join(expressions, ", ")));
    }
    for (const std::string& symbol : *symbols) step.Report(KILN_REPORT_LOWERED_NAME, symbol);
    return {};
  }

  static Status WriteSource(const Step& step, std::string_view ending, const std::string& temp) {
    return WriteFile(temp + "/source/input.cu", Fmt("#line 1 {}\n{}{}", Quoted(step.input().name),
                                                    BytesOf(step.input()), ending));
  }

  // A parked front end has been told its file names, so each compile of a worker uses the same.
  static Result<std::string> ReusedFolder(const Step& step) {
    KILN_TRY(const std::string worker, step.WorkerDir());
    const std::string folder = worker + "/nvcc";
    RemoveTree(folder);
    KILN_TRY(MakeFolders(folder, 0700));
    return folder;
  }

  static StepStatus WriteInputs(const Step& step, const Strings& flags, const std::string& temp) {
    std::string response = Fmt("-MD -MT output -MF {0}/dependencies -I{0}/headers\n", temp);
    for (const std::string& flag : flags) response += Quoted(flag) + "\n";
    KILN_TRY(WriteFile(temp + "/preprocessor", response));
    for (const kiln_file* header : step.headers()) {
      if (header->name[0] == '/' || Contains(header->name, "..")) {
        return Decline("it cannot hold a named header outside a folder: {}", header->name);
      }
      const std::string path = Fmt("{}/headers/{}", temp, header->name);
      KILN_TRY(MakeFolders(FolderOf(path)));
      KILN_TRY(WriteFile(path, BytesOf(*header)));
    }
    KILN_TRY(MakeFolders(temp + "/source"));
    KILN_TRY(WriteSource(step, nvcc::Instantiations(step.name_expressions()), temp));
    return {};
  }

  // Only what it takes to find and start the host compiler.
  static Environment ToolEnvironment(const Step& step, const std::string& temp) {
    Environment environment =
        step.Variables({"PATH", "LD_LIBRARY_PATH", "NVCC_CCBIN", "SOURCE_DATE_EPOCH"});
    if (step.Get(option::kLikeVendor)) {
      environment.merge(step.Variables({"CPATH", "CPLUS_INCLUDE_PATH"}));
    }
    environment["TMPDIR"] = temp;
    environment.emplace("PATH", kSystemPath);
    return environment;
  }

  std::string program_;
  nvcc::Parking parking_;
};

}  // namespace

const kiln_backend* NvccBackend() {
  static constexpr kiln_backend kBackend = Implement<Nvcc>({
      .name = "nvcc",
      .description = "NVIDIA's compiler driver, as a process",
      .reads = KILN_FORMAT_CUDA,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT | KILN_FORMAT_PTX | KILN_FORMAT_LTOIR,
      .priority = 90,
      .traits = KILN_BACKEND_SURVIVES_FAILURE | KILN_BACKEND_RETRIES_FAILURES,
      // Those by which nvcc 13.0, GCC 12, cicc and ptxas would get flags or files of their own.
      .withheld_variables = "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS INCLUDES SYSTEM_INCLUDES "
                            "CUDAFE_FLAGS NVVM_FLAGS OCG_FLAGS PTXAS_FLAGS CPATH "
                            "CPLUS_INCLUDE_PATH COMPILER_PATH GCC_EXEC_PREFIX EDG_BASE "
                            "NVVM_IR_VER_CHK NV_NVVM_VERSION DUMP_KNOBS_TO_FILE",
  });
  return &kBackend;
}

}  // namespace kiln
