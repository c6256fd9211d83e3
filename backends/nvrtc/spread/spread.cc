#include "kiln/backends/nvrtc/spread/spread.h"

#include <algorithm>

#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"
#include "kiln/backends/nvrtc/shortcuts.h"
#include "kiln/backends/nvrtc/spread/cores.h"
#include "kiln/backends/nvrtc/spread/fork_map.h"
#include "kiln/backends/nvrtc/spread/kernel_groups.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln::nvrtc {
namespace {

// The cubin records ptxas's thread count, so that is the same on every machine.
constexpr int kMostCores = 16;

bool IsAllowed(const Step& step, const Program& program) {
  if (step.raw().is_isolated == 0 || !step.Writes(KILN_FORMAT_CUBIN) ||
      step.Tools("ptxas").empty() || !program.name_expressions.empty()) {
    return false;
  }
  using namespace option;
  const std::initializer_list<OptionName> whole_only = {kPtxasProgram,
                                                        kSplitCompile,
                                                        kMaxRegisterCount,
                                                        kOfastCompile,
                                                        kExtensibleWholeProgram,
                                                        kDebug,
                                                        kLineinfo,
                                                        kTime,
                                                        kFdeviceTimeTrace,
                                                        kOptimizationInfo,
                                                        kPch,
                                                        kCreatePch,
                                                        kUsePch};
  return std::ranges::none_of(whole_only, [&](OptionName key) { return step.IsSet(key); });
}

}  // namespace

StepResult<std::optional<Compiled>> CompileSpread(
    const Step& step, const Program& program,
    const std::function<StepResult<Compiled>(const Program&)>& compile) {
  const std::optional<Compiled> nothing;
  const auto kernels = IsAllowed(step, program) ? GroupKernels(program.source) : std::nullopt;
  if (!kernels || !IsSelfContained(step, program)) return nothing;

  Program part = {.name = program.name,
                  .source = std::string(kernels->common) + "\n",
                  .flags = program.flags,
                  .output_format = KILN_FORMAT_PTX};
  std::erase_if(part.flags, [](auto& flag) { return flag.starts_with("--ptxas-options="); });
  std::ranges::replace(part.flags, "--gpu-architecture=" + step.arch().Real(),
                       "--gpu-architecture=" + step.arch().Virtual());
  // This precompiles the preamble for the children, and reports the headers that they will read.
  KILN_TRY(const Compiled common, compile(part));
  if (!common.ok || !JoinPtx({common.output})) return nothing;

  CoreReservation cores(std::min(kMostCores, UsableCores()));
  const auto compile_group = [&](size_t group) -> std::optional<std::string> {
    part.source = kernels->SourceOf(group);
    StepResult<Compiled> compiled = compile(part);
    if (!compiled || !compiled->ok || !JoinPtx({compiled->output})) return std::nullopt;
    return Encode(compiled->output, compiled->log);
  };
  const size_t count = kernels->groups.size();
  const auto results = ForkMap(count, std::max<size_t>(cores.size(), 1), compile_group);
  Strings modules(count), logs(count);
  for (size_t i = 0; i < count; ++i) {
    if (!results || !Decode((*results)[i], modules[i], logs[i])) return nothing;
  }
  const std::optional<std::string> ptx = JoinPtx(modules);
  if (!ptx) return nothing;

  Strings flags = PtxasFlags(step);
  Append(flags, {"--gpu-name=" + step.arch().Real(), Fmt("--split-compile={}", kMostCores)});
  if (!step.Get(option::kFma)) flags.emplace_back("--fmad=false");
  if (step.Get(option::kDisableWarnings)) flags.emplace_back("--disable-warnings");
  cores.Confine();
  StepResult<Assembled> assembled = RunPtxas(step, *ptx, flags);
  if (!assembled) return nothing;
  step.Report(KILN_REPORT_NOTE, Fmt("compiled as {} groups of kernels, joined by ptxas", count));
  const std::string log =
      JoinDiagnostics(logs, program.name, std::ranges::count(kernels->common, '\n'));
  return std::optional<Compiled>(
      {.ok = true, .log = log + assembled->log, .output = std::move(assembled->cubin)});
}

}  // namespace kiln::nvrtc
