// PTX to a cubin, through the ptxas program: whole-program code, as nvcc makes it.
#include "kiln/backends/step.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

Flags Spell(const Step& step) {
  Flags flags(step);
  flags.Add("--gpu-name=" + step.arch().Real());
  if (step.Writes(KILN_FORMAT_OBJECT)) {
    flags.Add("--compile-only");
  } else {
    flags.Switch("extensible_whole_program", "--extensible-whole-program");
  }
  const bool debug = step.Use("debug");
  const bool optimize =
      step.IsSet("device_code_optimize") ? step.Use("device_code_optimize") : !debug;
  // ptxas has no optimised debugging. Like nvcc, keep the line numbers then.
  if (debug && !optimize) flags.Add("--device-debug");
  if (step.Use("lineinfo") ? optimize || !debug : debug && optimize)
    flags.Add("--generate-line-info");
  if (!optimize && !debug && !step.IsSet("optimization_level")) flags.Add("--opt-level=0");
  if (!step.Use("fma")) flags.Add("--fmad=false");
  flags.Values("max_register_count", "--maxrregcount=");
  flags.Values("split_compile", "--split-compile=");
  flags.Values("ofast_compile", "--Ofast-compile=");
  flags.Switch("disable_warnings", "--disable-warnings");
  for (std::string& flag : PtxasFlags(step)) {
    if (!Contains(flags.list(), flag)) flags.Add(std::move(flag));
  }
  flags.Extra();
  return flags;
}

class Ptxas {
 public:
  Status Open(const Step& step) {
    KILN_TRY(program_, step.Tool("ptxas"));
    step.Log(program_);
    return {};
  }

  Status Run(const Step& step) const {
    const Flags flags = Spell(step);
    step.ReportFlags(flags.list());
    // Fixed names in a folder of its own keep the output the same from run to run.
    KILN_TRY(const std::string folder, step.TempDir());
    KILN_TRY(WriteFile(folder + "/input.ptx", BytesOf(step.input())));
    Strings arguments = {program_, "input.ptx", "--output-file=output.cubin"};
    Append(arguments, flags.list());
    const Result<std::string> log = RunTool(arguments, step.environment(), folder);
    const std::string text =
        ReplaceAll(log ? *log : log.error().message, "input.ptx", step.input().name);
    if (!log) return Error{log.error().code, text};
    step.Log(text);
    KILN_TRY(const std::string cubin, ReadFile(folder + "/output.cubin"));
    step.AddOutput(cubin);
    return {};
  }

 private:
  std::string program_;
};

}  // namespace

const kiln_backend* PtxasBackend() {
  static constexpr kiln_backend kBackend = Implement<Ptxas>({
      .name = "ptxas",
      .description = "NVIDIA's assembler, as a process; whole-program code",
      .reads = KILN_FORMAT_PTX,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT,
  });
  return &kBackend;
}

}  // namespace kiln
