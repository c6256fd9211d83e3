#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "kiln/backends/llvm/annotations.h"
#include "kiln/backends/llvm/arithmetic.h"
#include "kiln/backends/llvm/atomics.h"
#include "kiln/backends/llvm/backends.h"
#include "kiln/backends/llvm/downgrade.h"
#include "kiln/backends/llvm/globals.h"
#include "kiln/backends/llvm/ir_text.h"
#include "kiln/backends/llvm/math_calls.h"
#include "kiln/backends/llvm/odd_integers.h"
#include "kiln/backends/llvm/printed.h"
#include "kiln/backends/llvm/symbols.h"
#include "kiln/backends/llvm/typed_atomics.h"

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
  if (WidenOddIntegers(module)) return "has a parameter or a variable of a width that PTX lacks";
  const auto uses_bfloat = [](const llvm::Instruction& instruction) {
    return instruction.getType()->getScalarType()->isBFloatTy();
  };
  for (const llvm::Function& function : module) {
    if (llvm::any_of(llvm::instructions(function), uses_bfloat)) return "uses the type bfloat";
  }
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
  const bool lines = KeepsLines(step);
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

bool LosesOrderings(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
      return NeedsLowering(instruction, CodeGenerator::kOldNvvm);
    });
  });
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
    KILN_TRY(std::string text, LowerTypedAtomics(input, module, step.arch()));
    text = WithoutTypesInAttributes(FilterFastMathFlags(text, allows)) +
           MissingTypedAnnotations(input, module);
    if (NeedsLibdeviceSqrt(step, libdevice)) {
      text = WithLibdeviceSqrt(text, module.getFunction("__nv_sqrtf") != nullptr);
    }
    step.AddOutput(WithNvvmHeader(WithDebugKind(text, step), LayoutOf(module)));
  } else if (LosesOrderings(module)) {
    return Decline(
        "the bitcode has atomics; up to sm_90 only llvm can keep their ordering and scope");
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

StepStatus RewriteForModernNvvm(const Step& step, llvm::Module& module,
                                const std::string& libdevice, Context& context) {
  const Arithmetic arithmetic(step);
  WidenOddIntegers(module);
  PublishSymbols(module, step);
  MapToLibdevice(module, step.raw().is_part != 0);
  KILN_TRY(const MathOverrides overrides, OverrideMath(module, step, libdevice, context));
  KILN_TRY(LinkOverrides(module, overrides, context));
  Restrict(module, arithmetic);
  if (!arithmetic.fma) SplitMultiplyAdds(module);
  if (step.raw().is_part != 0) llvm::appendToUsed(module, Roots(module));
  if (NeedsLibdeviceSqrt(step, libdevice)) Rename(module, "llvm.sqrt.f32", "__nv_sqrtf", 0);
  KILN_TRY(LowerAtomics(module, CodeGenerator::kModernNvvm, step.arch()));
  Downgrade(module);
  step.AddOutput(WithNvvmHeader(WithDebugKind(Printed(module), step),
                                LayoutOf(module, /*has_tensor_memory=*/true)));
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
  KILN_TRY(const bool had_aliases, ResolveAliases(*module, step));
  if (had_aliases && !is_modern) {
    return Decline(
        "the IR has aliases that PTX cannot hold; up to sm_90 only llvm can resolve them");
  }
  KILN_TRY(is_modern ? RewriteForModernNvvm(step, *module, libdevice_, context)
                     : PatchForOldNvvm(step, *module, libdevice_, context));
  KILN_TRY(context.Flush(step));
  return {};
}

}  // namespace kiln::ir
