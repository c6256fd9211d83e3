#include "kiln/backends/nvcc/steps/assembler.h"

#include <algorithm>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_mix.h"

namespace kiln::nvcc {
namespace {

constexpr uint64_t kLeastPtxForThreads = 1 << 20;

Result<Strings> KernelsOver(int64_t cap, const std::string& cubin_path, const Ptx& ptx) {
  KILN_TRY(const std::string bytes, ReadFile(cubin_path));
  KILN_TRY(const Cubin cubin, ReadCubin(bytes));
  Strings over;
  for (const KernelInfo& kernel : cubin.kernels) {
    const auto is_exempt = [&](const Ptx::Entry& entry) {
      return entry.uses_setmaxnreg && entry.info.name == kernel.name;
    };
    if (kernel.registers > cap && std::ranges::none_of(ptx.entries, is_exempt)) {
      over.push_back(kernel.name);
    }
  }
  return over;
}

}  // namespace

std::string InputOfAssembler(const Plan& plan, const Command& assembler) {
  for (const Command& command : plan.commands) {
    const std::string ptx = command.kind == Command::kDeviceFrontEnd ? command.ValueOf("-o") : "";
    if (!ptx.empty() && assembler.Has(ptx)) return ptx;
  }
  return "";
}

bool GainsFromThreads(const Plan& plan, const Command& assembler) {
  const std::string input = InputOfAssembler(plan, assembler);
  const auto is_plain = [&](const std::string& word) {
    return !word.starts_with('-') || word.starts_with("-arch=sm_") || word.starts_with("-O") ||
           IsOneOf(word, "-m64 -o -w --fmad --generate-line-info") ||
           word.starts_with("--register-usage-level");
  };
  return Stat(input).value_or(FileStatus()).stamp.size >= kLeastPtxForThreads &&
         std::ranges::all_of(assembler.words, is_plain);
}

Result<std::string> Assemble(const Plan& plan, SpawnOptions spawn, std::optional<int64_t> cap) {
  const Command command = {Command::kAssembler, spawn.arguments};
  const std::string cubin = command.ValueOf("-o");
  if (!cap || cubin.empty()) return RunProgram(spawn);

  const std::string input = InputOfAssembler(plan, command);
  RemoveFile(cubin + ".ptx");  // A wrong guess may have left one.
  KILN_TRY(const std::string text, ReadFile(input));
  KILN_TRY(const Ptx ptx, ReadPtx(text));
  // Only the flag reaches the functions that another file's kernels will call.
  if (command.Has("--compile-only") &&
      std::ranges::none_of(ptx.entries, &Ptx::Entry::uses_setmaxnreg)) {
    spawn.arguments.push_back(Fmt("--maxrregcount={}", *cap));
  }
  KILN_TRY(std::string log, RunProgram(spawn));
  KILN_TRY(Strings over, KernelsOver(*cap, cubin, ptx));
  if (over.empty()) return log;

  KILN_TRY(const std::string limited, CapRegisters(text, *cap, &over));
  KILN_TRY(WriteFile(cubin + ".ptx", limited));
  std::ranges::replace(spawn.arguments, input, cubin + ".ptx");
  KILN_TRY(log, RunProgram(spawn));
  KILN_TRY(over, KernelsOver(*cap, cubin, ptx));
  if (over.empty()) return log;
  return Fail(ErrorCode::kCompileFailed,
              "{} cannot be held to max_register_count={}, which is below the least that the "
              "device allows",
              over[0], *cap);
}

std::string AssembledPtx(const Plan& plan, const Command& assembler) {
  const std::string limited = assembler.ValueOf("-o") + ".ptx";
  Result<std::string> ptx = ReadFile(IsFile(limited) ? limited : InputOfAssembler(plan, assembler));
  if (!ptx || assembler.Has("--compile-only") || assembler.Has("-ewp")) return "";
  ptx = WithFlagsAsDirectives(*ptx, assembler.ValueOf("--fmad") != "false",
                              ParseInteger(assembler.ValueOf("-maxrregcount")));
  return ptx ? *ptx : "";
}

Result<Strings> CapPtxFiles(const Plan& plan, int64_t cap) {
  Strings exempt;
  for (const Command& command : plan.commands) {
    const std::string path = command.kind == Command::kDeviceFrontEnd ? command.ValueOf("-o") : "";
    const Result<std::string> text = ReadFile(path);
    if (!text || !LooksLikePtx(*text)) continue;
    KILN_TRY(const Ptx ptx, ReadPtx(*text));
    for (const Ptx::Entry& entry : ptx.entries) {
      if (entry.uses_setmaxnreg) exempt.push_back(entry.info.name);
    }
    KILN_TRY(const std::string limited, CapRegisters(*text, cap, nullptr));
    KILN_TRY(WriteFile(path, limited));
  }
  return exempt;
}

}  // namespace kiln::nvcc
