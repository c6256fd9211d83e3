// PTX to a cubin, through the ptxas program: whole-program code, as nvcc makes it.
#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"

namespace kiln {
namespace {

Flags Spell(const Step& step) {
  Flags flags(step);
  flags.Add("--gpu-name=" + step.arch().Real());
  if (step.Writes(KILN_FORMAT_OBJECT)) {
    flags.Add("--compile-only");
  } else {
    flags.Switch(option::kExtensibleWholeProgram, "--extensible-whole-program");
  }
  const bool debug = step.Use(option::kDebug);
  const bool optimize = step.Optimizes();
  // ptxas has no optimised debugging. Like nvcc, keep the line numbers then.
  if (debug && !optimize) flags.Add("--device-debug");
  if (step.Use(option::kLineinfo) ? optimize || !debug : debug && optimize)
    flags.Add("--generate-line-info");
  if (!optimize && !debug && !step.IsSet(option::kOptimizationLevel)) flags.Add("--opt-level=0");
  if (!step.Use(option::kFma)) flags.Add("--fmad=false");
  flags.Values(option::kMaxRegisterCount, "--maxrregcount=");
  flags.Values(option::kSplitCompile, "--split-compile=");
  flags.Values(option::kOfastCompile, "--Ofast-compile=");
  flags.Switch(option::kDisableWarnings, "--disable-warnings");
  for (std::string& flag : PtxasFlags(step)) {
    if (!Contains(flags.list(), flag)) flags.Add(std::move(flag));
  }
  flags.Extra();
  return flags;
}

class Ptxas {
 public:
  StepStatus Open(const Step& step) {
    KILN_TRY(const std::string program, step.Tool("ptxas"));
    step.Log(program);
    return {};
  }

  StepStatus Run(const Step& step) const {
    const Flags flags = Spell(step);
    step.ReportFlags(flags.list());
    KILN_TRY(const Assembled assembled, RunPtxas(step, BytesOf(step.input()), flags.list()));
    step.Log(assembled.log);
    step.AddOutput(assembled.cubin);
    return {};
  }
};

}  // namespace

const kiln_backend* PtxasBackend() {
  static constexpr kiln_backend kBackend = Implement<Ptxas>({
      .name = "ptxas",
      .description = "NVIDIA's assembler, as a process; whole-program code",
      .reads = KILN_FORMAT_PTX,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT,
      .priority = 60,
      .traits = KILN_BACKEND_SURVIVES_FAILURE,
      .withheld_variables = "DUMP_KNOBS_TO_FILE",
  });
  return &kBackend;
}

}  // namespace kiln
