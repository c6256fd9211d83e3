#include <llvm-c/Target.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "kiln/artifact/ptx.h"
#include "kiln/backends/common/programs.h"
#include "kiln/backends/llvm/arithmetic.h"
#include "kiln/backends/llvm/atomics.h"
#include "kiln/backends/llvm/backends.h"
#include "kiln/backends/llvm/globals.h"
#include "kiln/backends/llvm/ir_text.h"
#include "kiln/backends/llvm/math_calls.h"
#include "kiln/backends/llvm/odd_integers.h"
#include "kiln/backends/llvm/printed.h"
#include "kiln/backends/llvm/symbols.h"

namespace kiln::ir {
namespace {

// The newest PTX that LLVM, the toolkit and `ptxas_program` all have. NVRTC's builtins carry its
// full version.
std::string PtxFeature(const Step& step, const llvm::MCSubtargetInfo& known) {
  int64_t newest = 80;
  for (const std::string& path : step.Tools("nvrtc_builtins")) {
    const Strings numbers = Split(path.substr(path.rfind(".so") + 3), ".");
    if (numbers.size() < 2) continue;
    const int64_t cuda = (ParseInteger(numbers[0]).value_or(12) * 1000) +
                         (ParseInteger(numbers[1]).value_or(0) * 10);
    const std::string version = NewestPtxVersion(static_cast<int>(cuda));
    newest = ParseInteger(ReplaceAll(version, ".", "")).value_or(newest);
  }
  if (const int own = VersionOfOwnPtxas(step); own != 0) {
    newest =
        std::min(newest, ParseInteger(ReplaceAll(NewestPtxVersion(own), ".", "")).value_or(newest));
  }
  int64_t best = 0;
  for (const llvm::SubtargetFeatureKV& feature : known.getAllProcessorFeatures()) {
    const std::string_view name = feature.Key;
    const int64_t number = name.starts_with("ptx") ? ParseInteger(name.substr(3)).value_or(0) : 0;
    if (number <= newest) best = std::max(best, number);
  }
  return Fmt("+ptx{}", best);
}

StepResult<std::unique_ptr<llvm::TargetMachine>> MakeMachine(const Step& step, bool short_pointers,
                                                             bool optimize) {
  // The size of pointers is a global of LLVM's, read as the machine is made.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  static_cast<llvm::cl::opt<bool>*>(llvm::cl::getRegisteredOptions()["nvptx-short-ptr"])
      ->setValue(short_pointers);
  // Otherwise it looks for a library that converts between floats and wider integers, and aborts.
  static_cast<llvm::cl::opt<unsigned>*>(llvm::cl::getRegisteredOptions()["expand-fp-convert-bits"])
      ->setValue(64);

  const llvm::Triple triple(kTriple);
  std::string fault;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, fault);
  const std::unique_ptr<llvm::MCSubtargetInfo> known(target->createMCSubtargetInfo(triple, "", ""));
  const std::string cpu = step.arch().Real();
  if (!known->isCPUStringValid(cpu)) return Decline("LLVM 22 does not know {}", cpu);
  const std::string features = PtxFeature(step, *known);
  const bool fuses = step.Get(option::kFma);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = fuses ? llvm::FPOpFusion::Fast : llvm::FPOpFusion::Strict;
  step.ReportFlags({"-mcpu=" + cpu, "-mattr=" + features, optimize ? "-O3" : "-O0",
                    fuses ? "-fp-contract=fast" : "-fp-contract=off"});
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, cpu, features, options, llvm::Reloc::PIC_, std::nullopt,
      optimize ? llvm::CodeGenOptLevel::Aggressive : llvm::CodeGenOptLevel::None));
}

// LLVM's optimiser leaves this mark on what it has seen.
bool IsOptimised(const llvm::Module& module) {
  return llvm::all_of(module, [](const llvm::Function& function) {
    return function.isDeclaration() || function.hasAtLeastLocalUnnamedAddr();
  });
}

bool CallsLibdevice(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    return function.isDeclaration() && !function.use_empty() &&
           function.getName().starts_with("__nv_");
  });
}

// LLVM would look for a library to do this, and end the process without naming the instruction.
Status RefuseWideFloats(const llvm::Module& module) {
  const auto is_wide = [](const llvm::Value* value) {
    return value->getType()->isFPOrFPVectorTy() && value->getType()->getScalarSizeInBits() > 64;
  };
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const bool computes = instruction.isBinaryOp() || llvm::isa<llvm::FCmpInst>(instruction) ||
                            (instruction.isCast() && !llvm::isa<llvm::BitCastInst>(instruction));
      if (!computes || (!is_wide(&instruction) && !is_wide(instruction.getOperand(0)))) continue;
      return Fail(ErrorCode::kCompileFailed,
                  "error: LLVM has no arithmetic on floats of more than 64 bits, in {}:\n{}",
                  function.getName().str(), Printed(instruction));
    }
  }
  return {};
}

void RunPasses(llvm::Module& module, llvm::TargetMachine& machine, bool optimize) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  const auto level = optimize ? llvm::OptimizationLevel::O3 : llvm::OptimizationLevel::O0;
  builder.buildPerModuleDefaultPipeline(level).run(module, modules);
}

Result<std::string> WritePtx(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  passes.add(new llvm::TargetLibraryInfoWrapperPass(module.getTargetTriple()));
  if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile)) {
    return Error{ErrorCode::kCompileFailed, "LLVM cannot write PTX"};
  }
  passes.run(module);
  return std::string(ptx);
}

}  // namespace

StepStatus Nvptx::Run(const Step& step) const {
  Context context;
  KILN_TRY(const auto module, Read(BytesOf(step.input()), step.input().name, context));
  KILN_TRY(CheckIntrinsics(*module));
  const bool debug = step.Use(option::kDebug);
  const bool lines = KeepsLines(step);
  const bool optimize = step.Optimizes();
  KILN_TRY(const auto machine,
           MakeMachine(step, HasShortPointers(module->getDataLayout()), optimize));
  const bool full_debug = debug && !optimize;
  if (!lines) llvm::StripDebugInfo(*module);
  if (lines && !full_debug) llvm::stripNonLineTableDebugInfo(*module);

  bool needs_passes = !IsOptimised(*module);
  KILN_TRY(ResolveAliases(*module, step));
  WidenOddIntegers(*module);
  PublishSymbols(*module, step);
  MapToLibdevice(*module, step.raw().is_part != 0);
  KILN_TRY(const MathOverrides overrides, OverrideMath(*module, step, libdevice_, context));
  KILN_TRY(LinkOverrides(*module, overrides, context));
  if (step.Use(option::kUseLibdevice) && CallsLibdevice(*module)) {
    KILN_TRY(step.Tool("libdevice"));
    KILN_TRY(auto library, OpenLibdevice(libdevice_, context));
    KILN_TRY(LinkNeeded(*module, std::move(library)));
    needs_passes = true;
  }

  const Arithmetic arithmetic(step);
  Restrict(*module, arithmetic);
  if (!arithmetic.fma) SplitMultiplyAdds(*module);
  SetModes(*module, arithmetic, step.arch());
  if (needs_passes) {
    RunPasses(*module, *machine, optimize);
  } else {
    step.Report(KILN_REPORT_NOTE, "the IR is optimised already, so only code generation runs");
  }
  Approximate(*module, arithmetic);
  WidenOddIntegers(*module);  // The optimiser may have split a variable into its fields.
  KILN_TRY(LowerAtomics(*module, CodeGenerator::kLlvm, step.arch()));
  KILN_TRY(RefuseUnwritableVariables(*module));
  KILN_TRY(RefuseWideFloats(*module));
  KILN_TRY(std::string ptx, WritePtx(*module, *machine));
  KILN_TRY(context.Flush(step));
  if (arithmetic.ftz) ptx = KeepHalfSubnormals(ptx);

  // ptxas refuses to optimise what its .target line calls debug code.
  step.AddOutput(full_debug || !lines ? ptx : WithoutDebugTarget(ptx));
  return {};
}

}  // namespace kiln::ir
