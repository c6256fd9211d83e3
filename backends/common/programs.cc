#include "kiln/backends/common/programs.h"

#include "kiln/support/process.h"

namespace kiln {
namespace {

constexpr size_t kMostToolOutput = size_t{64} << 20;

}  // namespace

Result<std::string> RunProgram(const Strings& arguments, const Environment& environment,
                               const std::string& folder) {
  KILN_TRY(Process process, Process::Spawn({arguments, environment, folder}));
  const Process::Exit exit = process.Wait();
  std::string output = process.Output(kMostToolOutput);
  if (exit.succeeded) return output;
  if (!exit.has_status || output.empty()) {
    output += Fmt("{} {}\n", NameOf(arguments[0]), exit.description);
  }
  return Error{ErrorCode::kCompileFailed, output};
}

Result<std::string> RunTool(const Step& step, const Strings& arguments,
                            const Environment& environment, const std::string& folder) {
  step.Report(KILN_REPORT_READ, arguments[0]);
  return RunProgram(arguments, environment, folder);
}

StepResult<Assembled> RunPtxas(const Step& step, std::string_view ptx, const Strings& flags) {
  KILN_TRY(const std::string program, step.Tool("ptxas"));
  // Fixed names in a folder of its own keep the output the same from run to run.
  KILN_TRY(const std::string folder, step.TempDir());
  KILN_TRY(WriteFile(folder + "/input.ptx", ptx));
  Strings arguments = {program, "input.ptx", "--output-file=output.cubin"};
  Append(arguments, flags);
  // NVIDIA's ptxas needs no variable, but the user's program may be a script.
  const Environment environment = step.Use(option::kPtxasProgram).empty()
                                      ? Environment()
                                      : step.Variables({"PATH", "LD_LIBRARY_PATH", "CUDA_HOME"});
  const Result<std::string> log = RunTool(step, arguments, environment, folder);
  std::string text = ReplaceAll(log ? *log : log.error().message, "input.ptx", step.input().name);
  if (!log) return Failed(text);
  KILN_TRY(std::string cubin, ReadFile(folder + "/output.cubin"));
  return Assembled{std::move(cubin), std::move(text)};
}

}  // namespace kiln
