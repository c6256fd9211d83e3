#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/ModRef.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "kiln/backends/llvm/arithmetic.h"
#include "kiln/backends/llvm/backends.h"
#include "kiln/backends/llvm/ir_text.h"
#include "kiln/backends/llvm/math_calls.h"
#include "kiln/backends/llvm/symbols.h"

namespace kiln::ir {
namespace {

// From here on libNVVM is built on LLVM 20. Below, it is built on LLVM 7.
constexpr int kFirstModernArch = 100;

// libNVVM 13.5 takes no other spelling of this, LLVM's own included.
std::string LayoutOf(const llvm::Module& module, bool has_tensor_memory = false) {
  return Fmt(
      "e-p:64:64:64-{}{}i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-"
      "f64:64:64-f128:128:128-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64",
      HasShortPointers(module.getDataLayout()) ? "p3:32:32:32-p4:32:32:32-p5:32:32:32-" : "",
      has_tensor_memory ? "p6:32:32:32-" : "");
}

// @llvm.used for a side module. The linker joins declarations by name. Of their types, only a
// variable's size must agree.
std::string KeepAlive(llvm::Module& module) {
  std::string text;
  Strings items;
  for (const llvm::GlobalValue* root : Roots(module)) {
    const std::string name = Fmt("@\"{}\"", root->getName().str());
    const unsigned space = root->getAddressSpace();
    if (llvm::isa<llvm::Function>(root)) {
      text += Fmt("declare void {}()\n", name);
      items.push_back(Fmt("i8* bitcast (void ()* {} to i8*)", name));
    } else {
      const uint64_t size = module.getDataLayout().getTypeAllocSize(root->getValueType());
      text += Fmt("{} = external addrspace({}) global [{} x i8]\n", name, space, size);
      items.push_back(Fmt("i8* {} ([{} x i8] addrspace({})* {} to i8*)",
                          space == 0 ? "bitcast" : "addrspacecast", size, space, name));
    }
  }
  if (items.empty()) return "";
  return text + Fmt("@llvm.used = appending global [{} x i8*] [{}], section \"llvm.metadata\"\n",
                    items.size(), Join(items, ", "));
}

// What the old libNVVM would get wrong, and no edit of the text or side module can mend.
std::string FindNeedForRewriting(llvm::Module& module, const Arithmetic& arithmetic,
                                 const MathOverrides& overrides) {
  if (!arithmetic.fma && SplitMultiplyAdds(module)) return "calls llvm.fmuladd, and fma is off";
  for (const std::string& name : overrides.names) {
    if (!module.getFunction(name)->isDeclaration()) return "holds its own copy of " + name;
  }
  for (const llvm::Function& function : module) {
    const auto is = [&](const char* name, const char* value) {
      return function.getFnAttribute(name).getValueAsString().starts_with(value);
    };
    if ((is("unsafe-fp-math", "true") && !(arithmetic.Allows("afn") && arithmetic.fma)) ||
        (is("nvptx-f32ftz", "true") && !arithmetic.ftz)) {
      return "has function attributes that would beat the policy";
    }
  }
  const std::string call = MapToLibdevice(module, /*is_part=*/false);
  return call.empty() ? "" : "calls " + call;
}

// libNVVM writes ".target debug" for any other kind, and ptxas then does not optimise.
std::string WithDebugKind(std::string text, const Step& step) {
  const bool lines = step.Use(option::kLineinfo) || step.Get(option::kDebug);
  if (!step.Optimizes() && step.Get(option::kDebug)) return text;
  for (const char* kind : {"FullDebug", "LineTablesOnly", "DebugDirectivesOnly"}) {
    text = ReplaceAll(text, Fmt("emissionKind: {}", kind),
                      lines ? "emissionKind: DebugDirectivesOnly" : "emissionKind: NoDebug");
  }
  return text;
}

// libNVVM makes llvm.sqrt an IEEE one under any flags. libdevice's follows them.
bool NeedsLibdeviceSqrt(const Step& step, const std::string& libdevice) {
  return !step.Get(option::kPrecSqrt) && step.Get(option::kUseLibdevice) && !libdevice.empty();
}

std::string WithLibdeviceSqrt(std::string_view text, bool is_declared) {
  std::string edited;
  for (const std::string_view line : Lines(text)) {
    const bool is_second =
        is_declared && Trim(line).starts_with("declare") && Contains(line, "@llvm.sqrt.f32(");
    edited += is_second ? "\n" : ReplaceAll(line, "@llvm.sqrt.f32(", "@__nv_sqrtf(");
  }
  return edited;
}

// LLVM 22 cannot write typed pointers, so the input itself goes on, beside a side module.
StepStatus PatchForOldNvvm(const Step& step, llvm::Module& module, const std::string& libdevice,
                           Context& context) {
  const Arithmetic arithmetic(step);
  KILN_TRY(const MathOverrides overrides, OverrideMath(module, step, libdevice, context));
  if (HasIllegalNames(module, /*with_local=*/step.raw().is_part != 0)) {
    return Decline(
        "the IR has names that PTX does not allow; up to sm_90 only llvm can change them");
  }
  if (const std::string need = FindNeedForRewriting(module, arithmetic, overrides); !need.empty()) {
    return Decline("the IR {}; up to sm_90 only the backend llvm can rewrite that", need);
  }
  const std::string_view input = BytesOf(step.input());
  const auto allows = [&](std::string_view flag) { return arithmetic.Allows(flag); };
  if (!IsBitcode(input)) {
    std::string text = FilterFastMathFlags(input, allows);
    if (NeedsLibdeviceSqrt(step, libdevice)) {
      text = WithLibdeviceSqrt(text, module.getFunction("__nv_sqrtf") != nullptr);
    }
    step.AddOutput(WithNvvmHeader(WithDebugKind(text, step), LayoutOf(module)));
  } else if (!module.debug_compile_units().empty() && step.Optimizes()) {
    return Decline("the bitcode has debug information; up to sm_90 only llvm can optimise that");
  } else if (Restrict(module, arithmetic)) {
    return Decline("the bitcode has fast-math flags; up to sm_90 only llvm can take them out");
  } else {
    step.AddOutput(input);
  }
  PublishSymbols(module, step);
  const std::string side = overrides.text + (step.raw().is_part != 0 ? KeepAlive(module) : "");
  if (!side.empty()) step.AddOutput(WithNvvmHeader(side, LayoutOf(module)));
  return {};
}

// Calls of `from` become calls of `to`, without their first `dropped` arguments.
void Rename(llvm::Module& module, const char* from, const char* to, unsigned dropped) {
  llvm::Function* old = module.getFunction(from);
  if (old == nullptr) return;
  llvm::FunctionType* type = old->getFunctionType();
  llvm::FunctionCallee callee = module.getOrInsertFunction(
      to,
      llvm::FunctionType::get(type->getReturnType(), type->params().drop_front(dropped), false));
  for (llvm::User* user : llvm::make_early_inc_range(old->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    const std::vector<llvm::Value*> arguments(call->arg_begin() + dropped, call->arg_end());
    const auto* first = llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(0));
    if (dropped > 0 && (first == nullptr || !first->isZero())) continue;
    call->replaceAllUsesWith(llvm::IRBuilder<>(call).CreateCall(callee, arguments));
    call->eraseFromParent();
  }
}

// Barrier 0's reductions took and gave i32.
void DowngradeReduction(llvm::Module& module, const std::string& operation) {
  llvm::Function* reduction =
      module.getFunction("llvm.nvvm.barrier.cta.red." + operation + ".aligned.all");
  if (reduction == nullptr) return;
  for (llvm::User* user : llvm::make_early_inc_range(reduction->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    const auto* barrier = llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(0));
    if (barrier == nullptr || !barrier->isZero()) continue;
    llvm::IRBuilder<> builder(call);
    llvm::Type* word = builder.getInt32Ty();
    llvm::Value* result = builder.CreateCall(
        module.getOrInsertFunction("llvm.nvvm.barrier0." + operation, word, word),
        builder.CreateZExt(call->getArgOperand(1), word));
    call->replaceAllUsesWith(call->getType() == word ? result : builder.CreateIsNotNull(result));
    call->eraseFromParent();
  }
}

// Undoes what LLVM 21 and 22 added to the language.
void Downgrade(llvm::Module& module) {
  Rename(module, "llvm.nvvm.barrier.cta.sync.aligned.all", "llvm.nvvm.barrier0", 1);
  Rename(module, "llvm.nvvm.barrier.cta.sync.aligned.all", "llvm.nvvm.bar.sync", 0);
  Rename(module, "llvm.nvvm.barrier.cta.sync.aligned.count", "llvm.nvvm.barrier", 0);
  Rename(module, "llvm.nvvm.barrier.cta.sync.all", "llvm.nvvm.barrier.sync", 0);
  Rename(module, "llvm.nvvm.barrier.cta.sync.count", "llvm.nvvm.barrier.sync.cnt", 0);
  for (const char* operation : {"popc", "and", "or"}) DowngradeReduction(module, operation);
  Rename(module, "llvm.nvvm.fabs.f32", "llvm.nvvm.fabs.f", 0);
  Rename(module, "llvm.nvvm.fabs.ftz.f32", "llvm.nvvm.fabs.ftz.f", 0);
  Rename(module, "llvm.nvvm.ex2.approx.f32", "llvm.nvvm.ex2.approx.f", 0);
  Rename(module, "llvm.nvvm.ex2.approx.ftz.f32", "llvm.nvvm.ex2.approx.ftz.f", 0);
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) function.setAttributes({});
    function.removeFnAttr(llvm::Attribute::NoCreateUndefOrPoison);
    // Its newer locations do not parse, and libNVVM infers it again.
    function.removeFnAttr(llvm::Attribute::Memory);
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      if (instruction.isLifetimeStartOrEnd()) instruction.eraseFromParent();
    }
  }
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.isDeclaration() && function.use_empty()) function.eraseFromParent();
  }
}

StepStatus RewriteForModernNvvm(const Step& step, llvm::Module& module,
                                const std::string& libdevice, Context& context) {
  const Arithmetic arithmetic(step);
  PublishSymbols(module, step);
  MapToLibdevice(module, step.raw().is_part != 0);
  KILN_TRY(const MathOverrides overrides, OverrideMath(module, step, libdevice, context));
  KILN_TRY(LinkOverrides(module, overrides, context));
  Restrict(module, arithmetic);
  if (!arithmetic.fma) SplitMultiplyAdds(module);
  if (step.raw().is_part != 0) llvm::appendToUsed(module, Roots(module));
  if (NeedsLibdeviceSqrt(step, libdevice)) Rename(module, "llvm.sqrt.f32", "__nv_sqrtf", 0);
  Downgrade(module);
  std::string text;
  llvm::raw_string_ostream(text) << module;
  step.AddOutput(
      WithNvvmHeader(WithDebugKind(text, step), LayoutOf(module, /*has_tensor_memory=*/true)));
  return {};
}

}  // namespace

StepStatus Preparer::Run(const Step& step) const {
  const std::string_view input = BytesOf(step.input());
  const bool is_modern = step.arch().number >= kFirstModernArch;
  if (!is_modern && !IsBitcode(input) && UsesOpaquePointers(input)) {
    return Decline("the IR has opaque pointers; up to sm_90 only the backend llvm reads those");
  }
  Context context;
  KILN_TRY(const auto module, Read(input, step.input().name, context));
  KILN_TRY(is_modern ? RewriteForModernNvvm(step, *module, libdevice_, context)
                     : PatchForOldNvvm(step, *module, libdevice_, context));
  KILN_TRY(context.Flush(step));
  return {};
}

}  // namespace kiln::ir
