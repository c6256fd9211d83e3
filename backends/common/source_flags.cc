#include "kiln/backends/common/source_flags.h"

namespace kiln {
namespace {

void SpellArithmetic(const Step& step, Flags& flags) {
  // Fast math is more than the flags that it implies: it also swaps library calls.
  const bool fast = step.Get(option::kFastMath);
  flags.Switch(option::kFastMath, "--use_fast_math");
  const auto refine = [&](BoolKey key, std::string_view flag, bool implied) {
    if (step.Use(key) != implied) flags.Add(Fmt("{}={}", flag, !implied));
  };
  refine(option::kFtz, "--ftz", fast);
  refine(option::kPrecDiv, "--prec-div", !fast);
  refine(option::kPrecSqrt, "--prec-sqrt", !fast);
  refine(option::kFma, "--fmad", true);
}

}  // namespace

void SpellCommonSourceFlags(const Step& step, Flags& flags) {
  const bool machine_code = step.MakesMachineCode();
  SpellArithmetic(step, flags);
  if (step.Writes(KILN_FORMAT_LTOIR)) {
    flags.Switch(option::kGenOptLto, "--gen-opt-lto");
  } else if (step.raw().is_part != 0) {
    flags.Add("--relocatable-device-code=true");
  } else {
    flags.Switch(option::kExtensibleWholeProgram, "--extensible-whole-program");
  }
  flags.Switch(option::kDebug, "--device-debug");
  flags.Switch(option::kLineinfo, "--generate-line-info");
  // Optimisation can be off only together with debugging.
  if (step.Get(option::kDeviceCodeOptimize) || step.Get(option::kDebug)) {
    flags.Switch(option::kDeviceCodeOptimize, "--dopt=on");
  }
  flags.Switch(option::kExtraDeviceVectorization, "--extra-device-vectorization");
  flags.Values(option::kOfastCompile, "--Ofast-compile=");
  flags.Values(option::kSplitCompile, "--split-compile=");
  flags.Values(option::kFrandomSeed, "--frandom-seed=");
  flags.Values(option::kStd, "--std=");
  flags.Switch(option::kDisableWarnings, "--disable-warnings");
  flags.Switch(option::kNoDisplayErrorNumber, "--no-display-error-number");
  flags.Switch(option::kBriefDiagnostics, "--brief-diagnostics=true");
  flags.Values(option::kDiagError, "--diag-error=");
  flags.Values(option::kDiagSuppress, "--diag-suppress=");
  flags.Values(option::kDiagWarn, "--diag-warn=");
  flags.Values(option::kOptimizationInfo, "--optimization-info=");
  flags.Values(option::kFdeviceTimeTrace, "--fdevice-time-trace=");
  if (machine_code) {
    flags.Values(option::kMaxRegisterCount, "--maxrregcount=");
    for (const std::string& flag : PtxasFlags(step)) flags.Add("--ptxas-options=" + flag);
  }
}

}  // namespace kiln
