// PTX to a cubin, through the ptxas program: whole-program code, as nvcc makes it.
#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"
#include "kiln/artifact/ptx.h"

namespace kiln {
namespace {

Flags Spell(const Step& step) {
  using namespace option;
  Flags flags(step, Tool::kPtxas);
  flags.Add(kArch, step.arch().Real());
  if (step.Writes(KILN_FORMAT_OBJECT)) {
    flags.Add("--compile-only");
  } else {
    flags.Switches({kExtensibleWholeProgram});
  }
  const bool debug = step.Use(kDebug);
  const bool optimize = step.Optimizes();
  // ptxas has no optimised debugging. Like nvcc, keep the line numbers then.
  if (debug && !optimize) flags.Add(kDebug);
  if (step.Use(kLineinfo) ? optimize || !debug : debug && optimize) flags.Add(kLineinfo);
  if (!optimize && !debug && !step.IsSet(kOptimizationLevel)) flags.Add(kOptimizationLevel, "0");
  if (!step.Use(kFma)) flags.Add(kFma, "false");
  flags.Values({kMaxRegisterCount, kSplitCompile, kOfastCompile});
  flags.Switches({kDisableWarnings});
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
    StepResult<Assembled> result = RunPtxas(step, BytesOf(step.input()), flags.list());
    // NVIDIA's compilers write their own version, whatever the code needs. ptxas still refuses any
    // instruction that the lower one lacks.
    const bool is_too_new = !result && Contains(result.error().reason, "Unsupported .version") &&
                            !step.Get(option::kLikeVendor);
    if (const int own = is_too_new ? VersionOfOwnPtxas(step) : 0; own != 0) {
      step.Report(KILN_REPORT_NOTE, "lowered the PTX's version to that of ptxas_program");
      result = RunPtxas(step, WithVersion(BytesOf(step.input()), NewestPtxVersion(own)), flags.list());
    }
    KILN_TRY(const Assembled assembled, std::move(result));
    step.Log(assembled.log);
    if (step.raw().wants_ptx != 0) step.Report(KILN_REPORT_PTX_OF_CUBIN, step.input().data);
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
