#include "kiln/backends/llvm/math_calls.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Linker/Linker.h>

#include <algorithm>

#include "kiln/backends/common/approximations.h"
#include "kiln/backends/common/math_functions.h"

namespace kiln::ir {
namespace {

// NVPTX has no instruction for these, or only an approximate one.
constexpr std::string_view kLibraryIntrinsics =
    "exp exp2 exp10 log log2 log10 pow powi sin cos tan sincos asin acos atan atan2 sinh cosh tanh "
    "ldexp sincospi";

// Whether it declares a function of the C library, by name and by type.
bool IsOfLibrary(const llvm::Function& function) {
  const auto matches = [&](std::string_view name, llvm::Type* real) {
    std::string_view letters;
    if (IsOneOf(name, "sqrt fabs floor ceil trunc round rint")) letters = "f";
    if (IsOneOf(name, "fmod fmin fmax")) letters = "ff";
    if (name == "fma") letters = "fff";
    if (name == "ldexp") letters = "fi";
    for (const MathFunction& known : kMathFunctions) {
      if (known.name == name) letters = known.parameters;
    }
    const auto fits = [&](char letter, const llvm::Type* type) {
      return letter == 'f' ? type == real
                           : (letter == 'i' ? type->isIntegerTy(32) : type->isPointerTy());
    };
    const llvm::Type* result = function.getReturnType();
    return !letters.empty() && (Contains(letters, "p") ? result->isVoidTy() : result == real) &&
           std::ranges::equal(letters, function.getFunctionType()->params(), fits);
  };
  const std::string_view name = function.getName();
  llvm::LLVMContext& context = function.getContext();
  return function.isDeclaration() &&
         (matches(name, llvm::Type::getDoubleTy(context)) ||
          (name.ends_with('f') &&
           matches(name.substr(0, name.size() - 1), llvm::Type::getFloatTy(context))));
}

void ForwardToLibrary(llvm::Function& function, bool is_part) {
  llvm::FunctionCallee callee = function.getParent()->getOrInsertFunction(
      "__nv_" + function.getName().str(), function.getFunctionType());
  if (!is_part) return function.replaceAllUsesWith(callee.getCallee());
  function.setLinkage(llvm::GlobalValue::WeakAnyLinkage);
  function.setSubprogram(nullptr);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(function.getContext(), "", &function));
  std::vector<llvm::Value*> arguments;
  for (llvm::Argument& argument : function.args()) arguments.push_back(&argument);
  llvm::Value* result = builder.CreateCall(callee, arguments);
  builder.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
}

// For the intrinsics that NVPTX lacks and that need no library. Null for any other.
llvm::Value* Expand(llvm::Instruction& instruction) {
  namespace id = llvm::Intrinsic;
  auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const id::ID which = call != nullptr ? call->getIntrinsicID() : id::not_intrinsic;
  const bool rounds = which == id::lround || which == id::llround;
  if (!rounds && which != id::lrint && which != id::llrint && which != id::modf) return nullptr;
  llvm::IRBuilder<> builder(call);
  llvm::Value* x = call->getArgOperand(0);
  if (which != id::modf) {
    return builder.CreateFPToSI(builder.CreateUnaryIntrinsic(rounds ? id::round : id::rint, x),
                                call->getType());
  }
  llvm::Value* whole = builder.CreateUnaryIntrinsic(id::trunc, x);
  // An infinity has no fraction.
  llvm::Value* rest =
      builder.CreateSelect(builder.CreateFCmpOEQ(x, whole), llvm::ConstantFP::getZero(x->getType()),
                           builder.CreateFSub(x, whole));
  llvm::Value* pair = builder.CreateInsertValue(llvm::PoisonValue::get(call->getType()),
                                                builder.CreateCopySign(rest, x), 0);
  return builder.CreateInsertValue(pair, whole, 1);
}

// "exp" for llvm.exp.v4f32, "fmod" for frem, and "" for what needs no library.
std::string StemOf(const llvm::Instruction& instruction) {
  if (instruction.getOpcode() == llvm::Instruction::FRem) return "fmod";
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || !callee->isIntrinsic()) return "";
  const llvm::StringRef stem = callee->getName().split('.').second.split('.').first;
  return IsOneOf(stem, kLibraryIntrinsics) ? stem.str() : "";
}

llvm::Value* CallLibrary(llvm::IRBuilder<>& builder, const std::string& stem,
                         std::vector<llvm::Value*> operands) {
  llvm::Type* type = operands[0]->getType();
  if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type)) {
    llvm::Value* result = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
      std::vector<llvm::Value*> lanes = operands;
      for (llvm::Value*& operand : lanes) {
        if (operand->getType()->isVectorTy()) operand = builder.CreateExtractElement(operand, lane);
      }
      result = builder.CreateInsertElement(result, CallLibrary(builder, stem, lanes), lane);
    }
    return result;
  }
  llvm::Type* wide = type->isDoubleTy() ? type : builder.getFloatTy();
  std::vector<llvm::Type*> types;
  for (llvm::Value*& operand : operands) {
    operand = operand->getType()->isIntegerTy()
                  ? builder.CreateSExtOrTrunc(operand, builder.getInt32Ty())
                  : builder.CreateFPCast(operand, wide);
    types.push_back(operand->getType());
  }
  const llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      Fmt("__nv_{}{}", stem, wide->isFloatTy() ? "f" : ""),
      llvm::FunctionType::get(wide, types, false));
  return builder.CreateFPCast(builder.CreateCall(callee, operands), type);
}

void ReplaceByLibrary(llvm::Instruction& instruction, const std::string& stem) {
  auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  const auto uses = call != nullptr ? call->args() : instruction.operands();
  const std::vector<llvm::Value*> operands(uses.begin(), uses.end());
  llvm::IRBuilder<> builder(&instruction);
  const bool is_pair = stem.starts_with("sincos");
  llvm::Value* result = CallLibrary(builder, ReplaceAll(stem, "sincos", "sin"), operands);
  if (is_pair) {
    result = builder.CreateInsertValue(llvm::PoisonValue::get(instruction.getType()), result, 0);
    result = builder.CreateInsertValue(
        result, CallLibrary(builder, ReplaceAll(stem, "sincos", "cos"), operands), 1);
  }
  instruction.replaceAllUsesWith(result);
  instruction.eraseFromParent();
}

// "float %a0, i32 %a1", with `real` for the type and `letter` for the a.
std::string Parameters(const MathFunction& function, std::string_view real, char letter) {
  Strings list;
  for (const char kind : function.parameters) {
    list.push_back(kind == 'i'
                       ? Fmt("i32 %a{}", list.size())
                       : Fmt("{}{} %{}{}", real, kind == 'p' ? "*" : "", letter, list.size()));
  }
  return Join(list, ", ");
}

std::string Define(const MathFunction& function, const std::string& callee, bool in_double) {
  const bool returns = !Contains(function.parameters, "p");
  const std::string_view real = in_double ? "double" : "float";
  std::string before, after;
  for (size_t i = 0; in_double && i < function.parameters.size(); ++i) {
    if (function.parameters[i] == 'f') before += Fmt("%w{0} = fpext float %a{0} to double\n", i);
    if (function.parameters[i] != 'p') continue;
    before += Fmt("%w{} = alloca double\n", i);
    after +=
        Fmt("%d{0} = load double, double* %w{0}\n%s{0} = fptrunc double %d{0} to float\n"
            "store float %s{0}, float* %a{0}\n",
            i);
  }
  after += !returns    ? "ret void"
           : in_double ? "%s = fptrunc double %r to float\nret float %s"
                       : "ret float %r";
  const std::string call = Fmt("{} @{}({})", returns ? real : "void", callee,
                               Parameters(function, real, in_double ? 'w' : 'a'));
  return Fmt(
      "declare {}\ndefine linkonce_odr {} @__nv_{}f({}) alwaysinline {{\n{}{}call {}\n{}\n}}\n",
      call, returns ? "float" : "void", function.name, Parameters(function, "float", 'a'), before,
      returns ? "%r = " : "", call, after);
}

void ReportApproximations(const llvm::Module& module, const Step& step) {
  std::string named;
  for (const llvm::Function& function : module) {
    // Kiln replaces the module's own copy of a libdevice function.
    if (function.getName().starts_with("__nv_")) continue;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr) continue;
      const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call->getCalledOperand());
      named += assembly != nullptr ? assembly->getAsmString() : call->getCalledOperand()->getName();
      named += ' ';
    }
  }
  for (const std::string& name : FindApproximations(named)) {
    step.Report(KILN_REPORT_APPROXIMATION, name);
  }
}

}  // namespace

std::string MapToLibdevice(llvm::Module& module, bool is_part) {
  std::vector<std::pair<llvm::Instruction*, std::string>> calls;
  std::string first;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      std::string stem = StemOf(instruction);
      if (!stem.empty()) {
        calls.emplace_back(&instruction, std::move(stem));
      } else if (llvm::Value* expanded = Expand(instruction)) {
        first = "an intrinsic that NVPTX lacks";
        instruction.replaceAllUsesWith(expanded);
        instruction.eraseFromParent();
      }
    }
    if (function.use_empty() || !IsOfLibrary(function)) continue;
    first = function.getName().str();
    ForwardToLibrary(function, is_part);
  }
  for (const auto& [instruction, stem] : calls) ReplaceByLibrary(*instruction, stem);
  return calls.empty() ? first : "an intrinsic for " + calls[0].second;
}

Result<MathOverrides> OverrideMath(const llvm::Module& module, const Step& step,
                                   const std::string& libdevice, Context& context) {
  const bool reference = step.Use(option::kReferenceMath);
  if (reference) ReportApproximations(module, step);
  MathOverrides overrides;
  const bool fast = step.Use(option::kFastMath) && step.Get(option::kUseLibdevice);
  for (const MathFunction& function : kMathFunctions) {
    const std::string name = Fmt("__nv_{}f", function.name);
    if (module.getFunction(name) == nullptr) continue;
    if (!reference && !(fast && function.has_fast_version)) continue;
    const std::string callee =
        reference ? Fmt("__nv_{}", function.name) : Fmt("__nv_fast_{}f", function.name);
    if (!reference && function.name == "tanh" && !libdevice.empty()) {
      // Only newer toolkits have it.
      KILN_TRY(const auto library, OpenLibdevice(libdevice, context));
      if (library->getFunction(callee) == nullptr) continue;
    }
    overrides.text += Define(function, callee, reference);
    overrides.names.push_back(name);
  }
  return overrides;
}

Status LinkOverrides(llvm::Module& module, const MathOverrides& overrides, Context& context) {
  if (overrides.names.empty()) return {};
  for (const std::string& name : overrides.names) {
    module.getFunction(name)->deleteBody();
    module.getFunction(name)->setComdat(nullptr);
  }
  KILN_TRY(auto library, Read(overrides.text, "Kiln's math overrides", context));
  return LinkNeeded(module, std::move(library));
}

Status LinkNeeded(llvm::Module& module, std::unique_ptr<llvm::Module> library) {
  const std::string name = library->getModuleIdentifier();
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  const auto internalize = [](llvm::Module& linked, const llvm::StringSet<>& names) {
    for (const auto& entry : names) {
      llvm::GlobalValue* value = linked.getNamedValue(entry.getKey());
      if (value != nullptr && !value->isDeclaration()) {
        value->setLinkage(llvm::GlobalValue::InternalLinkage);
      }
    }
  };
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded,
                                internalize)) {
    return Fail(ErrorCode::kCompileFailed, "cannot link {}", name);
  }
  return {};
}

}  // namespace kiln::ir
