#include "kiln/backends/nvrtc/spread/spread.h"

#include <algorithm>

#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/programs.h"
#include "kiln/backends/nvrtc/spread/fork_map.h"
#include "kiln/backends/nvrtc/spread/group_store.h"
#include "kiln/backends/nvrtc/spread/join.h"
#include "kiln/support/core_reservation.h"
#include "kiln/support/memory.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln::nvrtc {
namespace {

constexpr int kMostCores = 16;
constexpr uint64_t kMemoryForEachCore = uint64_t{512} << 20;
// With threads, ptxas keeps half a megabyte for each kernel, however small (13.0).
constexpr size_t kMostKernelsForThreads = 200;

using Compile = std::function<std::optional<Compiled>(const Program&)>;

// Those that the store lacks are compiled in forked children. Nothing if one of them fails.
std::optional<std::vector<CompiledGroup>> CompileGroups(const KernelGroups& kernels, Program part,
                                                        const GroupStore& store, size_t cores,
                                                        const Compile& compile, size_t& reused) {
  std::vector<CompiledGroup> groups(kernels.groups.size());
  std::vector<size_t> missing;
  for (size_t i = 0; i < groups.size(); ++i) {
    std::optional<CompiledGroup> kept = store.Find(kernels.groups[i]);
    if (kept) groups[i] = std::move(*kept);
    if (!kept) missing.push_back(i);
  }
  reused = groups.size() - missing.size();
  // The longest first, so that the cores finish together.
  std::ranges::stable_sort(missing, std::greater(),
                           [&](size_t i) { return kernels.groups[i].text.size(); });
  const auto results = ForkMap(missing.size(), cores, [&](size_t i) -> std::optional<std::string> {
    const KernelGroups::Group& group = kernels.groups[missing[i]];
    part.source = kernels.SourceOf(missing[i]);
    const std::optional<Compiled> compiled = compile(part);
    if (!compiled || !compiled->ok || compiled->met_trouble || !JoinPtx({compiled->output})) {
      return std::nullopt;
    }
    const CompiledGroup result = {compiled->output, compiled->log, group.first_line};
    store.Keep(group, result);
    return Encode(result);
  });
  for (size_t i = 0; i < missing.size(); ++i) {
    if (!results || !Decode((*results)[i], groups[missing[i]])) return std::nullopt;
  }
  return groups;
}

StepResult<Assembled> Assemble(const Step& step, const std::string& ptx, size_t kernel_count) {
  Flags flags(step, Tool::kPtxas);
  for (std::string& flag : PtxasFlags(step)) flags.Add(std::move(flag));
  flags.Add(option::kArch, step.arch().Real());
  // The cubin records this flag, so it must not depend on the machine. 0 means every core.
  if (kernel_count <= kMostKernelsForThreads) flags.Add(option::kSplitCompile, "0");
  if (!step.Get(option::kFma)) flags.Add(option::kFma, "false");
  flags.Switches({option::kDisableWarnings});
  return RunPtxas(step, ptx, flags.list());
}

// Wheels of different releases may be installed side by side. Both tools print the same line.
bool PtxasIsOfSameRelease(const Step& step, std::string_view ptx) {
  const size_t start = ptx.find("Cuda compilation tools, release");
  step.Report(KILN_REPORT_READ, step.Tools("ptxas")[0]);
  const Result<std::string> said = RunProgram({{step.Tools("ptxas")[0], "--version"}});
  return said && start != std::string_view::npos &&
         Contains(*said, ptx.substr(start, ptx.find('\n', start) + 1 - start));
}

// The ptxas inside NVRTC marks the further lines of a message, and the program does not.
std::string AsNvrtcPrints(std::string_view ptxas_log) {
  return ReplaceAll(ptxas_log, "\n    ", "\nptxas         .     ");
}

}  // namespace

Result<KernelGroups> PlanSpread(const Step& step, const Program& program, const Survey& survey) {
  KILN_TRY(KernelGroups kernels, GroupKernels(program.source, survey));
  if (step.raw().is_isolated == 0) return Invalid("there is no worker to fork");
  if (!step.Writes(KILN_FORMAT_CUBIN)) return Invalid("the output is no cubin");
  if (step.Tools("ptxas").empty()) return Invalid("the toolkit has no ptxas");
  if (AddressSpaceIsLimited()) return Invalid("the address space is limited, as by ulimit -v");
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
                                                        kUsePch,
                                                        kFdeviceSyntaxOnly,
                                                        kBriefDiagnostics};
  for (const OptionName key : whole_only) {
    if (step.IsSet(key) && step.Texts(key) != Strings{"false"})
      return Invalid("{} is set", key.name);
  }
  return kernels;
}

std::optional<Compiled> CompileSpread(const Step& step, const Program& program,
                                      const KernelGroups& kernels, const Compile& compile) {
  step.Report(KILN_REPORT_SHORTCUT, "spreading");
  Program part = program;
  part.source = std::string(kernels.common) + "\n";
  part.output_format = KILN_FORMAT_PTX;
  std::erase_if(part.flags, [](auto& flag) {
    return flag.starts_with(SpellFlag(Tool::kNvrtc, option::kPtxasOptions));
  });
  std::ranges::replace(part.flags, SpellFlag(Tool::kNvrtc, option::kArch, step.arch().Real()),
                       SpellFlag(Tool::kNvrtc, option::kArch, step.arch().Virtual()));
  // This precompiles the preamble for the children, and reports the headers that they will read.
  std::optional<Compiled> common = compile(part);
  if (!common) return std::nullopt;
  if (!common->ok || !JoinPtx({common->output}) || !PtxasIsOfSameRelease(step, common->output)) {
    return Compiled();
  }

  const auto affordable = static_cast<int>(UsableMemory() / kMemoryForEachCore);
  CoreReservation cores(std::min({kMostCores, UsableCores(), affordable}));
  size_t reused = 0;
  const auto groups = CompileGroups(kernels, part, GroupStore(step, part, common->files_read),
                                    std::max<size_t>(cores.size(), 1), compile, reused);
  if (!groups) return Compiled();
  Strings modules, logs;
  for (const CompiledGroup& group : *groups) {
    modules.push_back(group.ptx);
    logs.push_back(group.log);
  }
  std::optional<std::string> ptx = JoinPtx(modules);
  const size_t common_lines = std::ranges::count(kernels.common, '\n') +
                              static_cast<size_t>(!kernels.common.ends_with('\n'));
  const std::optional<std::string> log =
      JoinDiagnostics(logs, program.name, kernels.common.empty() ? 0 : common_lines);
  if (!ptx || !log) return Compiled();

  cores.Confine();
  StepResult<Assembled> assembled = Assemble(step, *ptx, kernels.kernel_count);
  // A line of the joined PTX is not the line that a whole compile would name.
  if (!assembled || Contains(assembled->log, ", line ")) return Compiled();
  Compiled whole = {.ok = true,
                    .log = *log + AsNvrtcPrints(assembled->log),
                    .output = std::move(assembled->cubin),
                    .ptx = std::move(*ptx),
                    .files_read = std::move(common->files_read),
                    .notes = std::move(common->notes)};
  whole.notes.push_back(Fmt("compiled as {} groups of kernels, joined by ptxas", groups->size()));
  whole.shortcuts = {reused > 0 ? "reused groups" : "spreading"};
  if (reused > 0) whole.notes.push_back(Fmt("reused {} unchanged groups of kernels", reused));
  return whole;
}

}  // namespace kiln::nvrtc
