// CUDA source through the nvcc program: the reference for what source must compile.
#include "kiln/backends/nvcc/dependencies.h"
#include "kiln/backends/source_flags.h"
#include "kiln/backends/step.h"
#include "kiln/support/file.h"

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
  Flags flags(step);
  flags.Values("define_macro", "-D");
  flags.Values("undefine_macro", "-U");
  flags.Values("include_path", "-I");
  flags.Values("pre_include", "--include=");
  folders = step.List("include_path");
  if (!step.Use("no_source_include")) {
    folders.emplace_back(FolderOf(step.input().name).empty() ? "." : FolderOf(step.input().name));
    flags.Add("-iquote" + folders.back());
  }
  return flags;
}

Flags Spell(const Step& step) {
  Flags flags(step);
  if (step.Writes(KILN_FORMAT_LTOIR)) {
    flags.Add("--ltoir");
    flags.Add("--dlink-time-opt");
  } else {
    flags.Add(step.Writes(KILN_FORMAT_PTX) ? "--ptx" : "--cubin");
  }
  // For a compute_ arch it writes PTX, whatever else it is told.
  flags.Add("--gpu-architecture=" +
            (step.Writes(KILN_FORMAT_PTX) ? step.arch().Virtual() : step.arch().Real()));
  SpellCommonSourceFlags(step, flags);
  flags.Switch("restrict", "--restrict");
  flags.Add("--Wno-deprecated-gpu-targets");
  const std::string time = step.Text("time");
  if (!IsOneOf(time, "true false")) flags.Values("time", "--time=");
  if (time == "false") step.Honour("time");
  // nvcc always has these.
  for (const char* option : {"device_int128", "builtin_move_forward", "builtin_initializer_list"}) {
    if (step.Bool(option)) step.Honour(option);
  }
  // And never these.
  for (const char* option : {"reference_math", "minimal", "device_as_default_execution_space"}) {
    if (!step.Bool(option)) step.Honour(option);
  }
  flags.Extra();
  return flags;
}

class Nvcc {
 public:
  Status Open(const Step& step) {
    KILN_TRY(program_, step.Tool("nvcc"));
    step.Log(program_);
    return {};
  }

  Status Run(const Step& step) const {
    if (step.Bool("reference_math")) return Decline("it cannot honour reference_math");
    if (step.raw().name_expression_count > 0) return Decline("it takes no name expressions");
    if (step.Bool("fdevice_syntax_only")) return Decline("it has no fdevice_syntax_only for PTX");
    const Flags flags = Spell(step);
    for (const std::string& flag : flags.list()) {
      if (flag.find_first_of(kShellCharacters) != std::string::npos) {
        return Invalid("nvcc would hand {} to a shell; remove its special characters", flag);
      }
    }
    Strings folders;
    const Flags preprocessor = SpellPreprocessor(step, folders);
    step.ReportFlags(flags.list());
    step.ReportFlags(preprocessor.list());

    KILN_TRY(const std::string temp, step.TempDir());
    KILN_TRY(WriteInputs(step, preprocessor.list(), temp));
    Strings arguments = {program_,
                         temp + "/source/input.cu",
                         "--output-file=" + temp + "/output",
                         "--generate-dependencies-with-compile",
                         "--dependency-output=" + temp + "/dependencies",
                         "--compiler-options=@" + temp + "/preprocessor"};
    Append(arguments, flags.list());
    const int64_t started_ns = WallClockNs();
    const Result<std::string> log = RunTool(arguments, ToolEnvironment(step, temp), "");
    const std::string text = ReplaceAll(
        ReplaceAll(log ? *log : log.error().message, temp + "/source/input.cu", step.input().name),
        temp + "/headers/", "");
    if (!log) return Error{log.error().code, text};
    step.Log(text);
    KILN_TRY(const std::string output, ReadFile(temp + "/output"));
    KILN_TRY(const std::string rule, ReadFile(temp + "/dependencies"));
    nvcc::ReportDependencies(step, rule, folders, temp, started_ns);
    step.AddOutput(output);
    return {};
  }

 private:
  static Status WriteInputs(const Step& step, const Strings& flags, const std::string& temp) {
    std::string response = Fmt("-I{}/headers\n", temp);
    for (const std::string& flag : flags) response += Quoted(flag) + "\n";
    KILN_TRY(WriteFile(temp + "/preprocessor", response));
    for (const kiln_file* header : step.headers()) {
      if (header->name[0] == '/' || Contains(header->name, "..")) {
        return Decline("it cannot hold a named header outside a folder: {}", header->name);
      }
      const std::string path = Fmt("{}/headers/{}", temp, header->name);
      KILN_TRY(MakeFolders(std::string(FolderOf(path))));
      KILN_TRY(WriteFile(path, BytesOf(*header)));
    }
    KILN_TRY(MakeFolders(temp + "/source"));
    return WriteFile(temp + "/source/input.cu",
                     Fmt("#line 1 {}\n{}", Quoted(step.input().name), BytesOf(step.input())));
  }

  // Without the variables that would add flags or folders behind the policy's back.
  static Environment ToolEnvironment(const Step& step, const std::string& temp) {
    Environment environment = step.environment();
    for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH",
                             "CPLUS_INCLUDE_PATH", "INCLUDES", "PTXAS_FLAGS", "CUDAFE_FLAGS"}) {
      if (environment.erase(name) > 0) {
        step.Report(KILN_REPORT_NOTE, Fmt("{} is hidden from nvcc; use extra_options", name));
      }
    }
    environment["TMPDIR"] = temp;
    environment.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
    return environment;
  }

  std::string program_;
};

}  // namespace

const kiln_backend* NvccBackend() {
  static constexpr kiln_backend kBackend = Implement<Nvcc>({
      .name = "nvcc",
      .description = "NVIDIA's compiler driver, as a process",
      .reads = KILN_FORMAT_CUDA,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT | KILN_FORMAT_PTX | KILN_FORMAT_LTOIR,
  });
  return &kBackend;
}

}  // namespace kiln
