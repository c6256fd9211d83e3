// PTX to a cubin, through the ptxas program: whole-program code, as nvcc makes it.
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_mix.h"
#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"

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

// The command has neither its input nor its output.
StepStatus RunProgramsCall(const Step& step) {
  const Strings flags = CommandFlags(step, Tool::kPtxas);
  step.ReportFlags(flags);
  const std::string_view ptx = BytesOf(*step.inputs().back());
  KILN_TRY(const Assembled assembled, RunPtxas(step, ptx, flags));
  step.Log(assembled.log);
  step.AddOutput(assembled.cubin);
  if (step.raw().wants_ptx == 0) return {};
  bool fuses = true;
  std::optional<int64_t> register_flag;
  for (const GivenFlag& flag : ReadFlags(flags, Tool::kPtxas)) {
    if (flag.Is(kMakesOtherFiles) || flag.name == "entry") return {};
    if (flag.option == option::kFma.name) fuses = flag.value != "false";
    if (flag.option == option::kMaxRegisterCount.name)
      register_flag = ParseInteger(flag.value.value_or(""));
  }
  const Result<std::string> whole = WithFlagsAsDirectives(PtxText(ptx), fuses, register_flag);
  if (whole) step.Report(KILN_REPORT_PTX_OF_CUBIN, *whole);
  return {};
}

class Ptxas {
 public:
  StepStatus Open(const Step& step) {
    KILN_TRY(const std::string program, step.Tool("ptxas"));
    step.Log(program);
    return {};
  }

  StepStatus Run(const Step& step) const {
    if (!step.command().empty()) return RunProgramsCall(step);
    const Flags flags = Spell(step);
    step.ReportFlags(flags.list());
    StepResult<Assembled> result = RunPtxas(step, BytesOf(step.input()), flags.list());
    // NVIDIA's compilers write their own version, whatever the code needs. ptxas still refuses any
    // instruction that the lower one lacks.
    const bool is_too_new = !result && Contains(result.error().reason, "Unsupported .version") &&
                            !step.Get(option::kLikeVendor);
    if (const int own = is_too_new ? VersionOfOwnPtxas(step) : 0; own != 0) {
      step.Report(KILN_REPORT_NOTE, "lowered the PTX's version to that of ptxas_program");
      result =
          RunPtxas(step, WithVersion(BytesOf(step.input()), NewestPtxVersion(own)), flags.list());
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
