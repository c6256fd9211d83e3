#include "kiln/backends/source_flags.h"

namespace kiln {
namespace {

void SpellArithmetic(const Step& step, Flags& flags) {
  // Fast math is more than the flags that it implies: it also swaps library calls.
  const bool fast = step.Bool("fast_math");
  flags.Switch("fast_math", "--use_fast_math");
  const auto refine = [&](const char* option, std::string_view flag, bool implied) {
    if (step.Use(option) != implied) flags.Add(Fmt("{}={}", flag, !implied));
  };
  refine("ftz", "--ftz", fast);
  refine("prec_div", "--prec-div", !fast);
  refine("prec_sqrt", "--prec-sqrt", !fast);
  refine("fma", "--fmad", true);
}

}  // namespace

void SpellCommonSourceFlags(const Step& step, Flags& flags) {
  const bool machine_code = step.MakesMachineCode();
  SpellArithmetic(step, flags);
  if (step.Writes(KILN_FORMAT_LTOIR)) {
    flags.Switch("gen_opt_lto", "--gen-opt-lto");
  } else if (step.raw().is_part != 0) {
    flags.Add("--relocatable-device-code=true");
  } else {
    flags.Switch("extensible_whole_program", "--extensible-whole-program");
  }
  flags.Switch("debug", "--device-debug");
  flags.Switch("lineinfo", "--generate-line-info");
  // Optimisation can be off only together with debugging.
  if (step.Bool("device_code_optimize") || step.Bool("debug")) {
    flags.Switch("device_code_optimize", "--dopt=on");
  }
  flags.Switch("extra_device_vectorization", "--extra-device-vectorization");
  flags.Values("ofast_compile", "--Ofast-compile=");
  flags.Values("split_compile", "--split-compile=");
  flags.Values("frandom_seed", "--frandom-seed=");
  flags.Values("std", "--std=");
  flags.Switch("disable_warnings", "--disable-warnings");
  flags.Switch("no_display_error_number", "--no-display-error-number");
  flags.Switch("brief_diagnostics", "--brief-diagnostics=true");
  flags.Values("diag_error", "--diag-error=");
  flags.Values("diag_suppress", "--diag-suppress=");
  flags.Values("diag_warn", "--diag-warn=");
  flags.Values("optimization_info", "--optimization-info=");
  flags.Values("fdevice_time_trace", "--fdevice-time-trace=");
  if (machine_code) {
    flags.Values("max_register_count", "--maxrregcount=");
    for (const std::string& flag : PtxasFlags(step)) flags.Add("--ptxas-options=" + flag);
  }
}

}  // namespace kiln
