#include "kiln/backends/common/programs.h"

#include "kiln/config/flags.h"
#include "kiln/support/cuda_version.h"
#include "kiln/support/process.h"

namespace kiln {

namespace {

constexpr uint64_t kLargestWrapper = 8 << 20;

// NVIDIA's ptxas needs no variable, but the user's program may be a script or another wrapper.
Environment VariablesFor(const std::string& program, const Step& step) {
  const bool is_nvidias = step.Get(option::kPtxasProgram).empty() ||
                          Stat(program).value_or(FileStatus()).stamp.size > kLargestWrapper;
  return is_nvidias ? Environment() : step.Variables({"PATH", "LD_LIBRARY_PATH", "CUDA_HOME"});
}

}  // namespace

int VersionOfOwnPtxas(const Step& step) {
  if (step.Get(option::kPtxasProgram).empty() || step.Tools("ptxas").empty()) return 0;
  const std::string program = step.Tools("ptxas")[0];
  const Result<std::string> said =
      RunProgram({{program, "--version"}, VariablesFor(program, step)});
  constexpr std::string_view kMark = ", release ";
  const size_t at = said ? said->find(kMark) : std::string::npos;
  return at == std::string::npos ? 0 : ParseCudaVersion(said->substr(at + kMark.size()));
}

StepResult<Assembled> RunPtxas(const Step& step, std::string_view ptx, const Strings& flags) {
  KILN_TRY(const std::string program, step.Tool("ptxas"));
  // Fixed names in a folder of its own keep the output the same from run to run.
  KILN_TRY(const std::string folder, step.TempDir());
  KILN_TRY(WriteFile(folder + "/input.ptx", ptx));
  step.Report(KILN_REPORT_READ, program);
  Strings arguments = {program, "input.ptx", "--output-file=output.cubin"};
  // It runs in that folder, so a file that a flag names needs its whole path.
  const Strings named = FilesNamedBy(flags);
  for (const std::string& flag : flags) {
    Strings pieces = SplitAtPaths({flag});
    for (std::string& piece : pieces) {
      if (Contains(named, piece)) piece = JoinPath(CurrentFolder(), piece);
    }
    arguments.push_back(Join(pieces, ""));
  }
  step.Honour(option::kPtxasProgram);
  const Result<std::string> log = RunProgram({arguments, VariablesFor(program, step), folder});
  std::string text = ReplaceAll(log ? *log : log.error().message, "input.ptx", step.input().name);
  if (!log) return Failed(text);
  KILN_TRY(std::string cubin, ReadFile(folder + "/output.cubin"));
  return Assembled{std::move(cubin), std::move(text)};
}

}  // namespace kiln
