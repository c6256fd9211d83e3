#include "kiln/backends/common/programs.h"

#include "kiln/config/flags.h"
#include "kiln/support/process.h"

namespace kiln {

namespace {

constexpr uint64_t kLargestWrapper = 8 << 20;

}  // namespace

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
  // NVIDIA's ptxas needs no variable, but the user's program may be a script or another wrapper.
  const bool is_nvidias = step.Use(option::kPtxasProgram).empty() ||
                          Stat(program).value_or(FileStatus()).stamp.size > kLargestWrapper;
  const Environment environment =
      is_nvidias ? Environment() : step.Variables({"PATH", "LD_LIBRARY_PATH", "CUDA_HOME"});
  const Result<std::string> log = RunProgram({arguments, environment, folder});
  std::string text = ReplaceAll(log ? *log : log.error().message, "input.ptx", step.input().name);
  if (!log) return Failed(text);
  KILN_TRY(std::string cubin, ReadFile(folder + "/output.cubin"));
  return Assembled{std::move(cubin), std::move(text)};
}

}  // namespace kiln
