// PTX to a cubin, through the ptxas program: whole-program code, as nvcc makes it.
#include "kiln/backends/step.h"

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
  const bool optimize = step.Optimizes();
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
    KILN_TRY(const std::string program, step.Tool("ptxas"));
    step.Log(program);
    return {};
  }

  Status Run(const Step& step) const {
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
  });
  return &kBackend;
}

}  // namespace kiln
