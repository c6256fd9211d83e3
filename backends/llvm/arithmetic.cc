#include "kiln/backends/llvm/arithmetic.h"

#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/Local.h>

namespace kiln::ir {
namespace {

// `visit` may erase the instruction.
template <class Visit>
void ForEachInstruction(llvm::Module& module, Visit visit) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      visit(instruction);
    }
  }
}

llvm::Intrinsic::ID IntrinsicOf(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call != nullptr ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
}

void Replace(llvm::Instruction& instruction, llvm::Value* with) {
  instruction.replaceAllUsesWith(with);
  instruction.eraseFromParent();
}

int Reflect(const llvm::CallInst& call, const Arithmetic& arithmetic, const Arch& arch) {
  llvm::StringRef question;
  llvm::getConstantStringInfo(call.getArgOperand(0)->stripPointerCasts(), question);
  if (question == "__CUDA_ARCH") return arch.number * 10;
  return static_cast<int>((question == "__CUDA_FTZ" && arithmetic.ftz) ||
                          (question == "__CUDA_PREC_DIV" && arithmetic.prec_div) ||
                          (question == "__CUDA_PREC_SQRT" && arithmetic.prec_sqrt));
}

void AnswerReflect(llvm::Function* reflect, const Arithmetic& arithmetic, const Arch& arch) {
  if (reflect == nullptr || reflect->arg_size() != 1 || !reflect->getReturnType()->isIntegerTy()) {
    return;
  }
  llvm::SmallPtrSet<llvm::Function*, 16> callers;
  const std::vector<llvm::WeakVH> users(reflect->user_begin(), reflect->user_end());
  for (const llvm::WeakVH& user : users) {
    auto* call = llvm::dyn_cast_or_null<llvm::CallInst>(user);
    if (call == nullptr || call->getCalledFunction() != reflect) continue;
    callers.insert(call->getFunction());
    const llvm::WeakVH left(call);
    llvm::replaceAndRecursivelySimplify(
        call, llvm::ConstantInt::get(call->getType(), Reflect(*call, arithmetic, arch)));
    if (left) call->eraseFromParent();
  }
  // Even unoptimised code must lose the branches for other architectures.
  for (llvm::Function* caller : callers) llvm::removeUnreachableBlocks(*caller);
}

// `scalar` applied to each lane.
llvm::Value* LaneWise(llvm::Instruction& instruction, llvm::Intrinsic::ID scalar) {
  llvm::IRBuilder<> builder(&instruction);
  llvm::Value* a = instruction.getOperand(0);
  llvm::Value* b = instruction.getOperand(1);
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(instruction.getType());
  if (vector == nullptr) return builder.CreateIntrinsic(scalar, {a, b});
  llvm::Value* result = llvm::PoisonValue::get(instruction.getType());
  for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
    llvm::Value* value = builder.CreateIntrinsic(
        scalar, {builder.CreateExtractElement(a, lane), builder.CreateExtractElement(b, lane)});
    result = builder.CreateInsertElement(result, value, lane);
  }
  return result;
}

}  // namespace

bool Restrict(llvm::Module& module, const Arithmetic& arithmetic) {
  llvm::FastMathFlags allowed;
  allowed.setFast(arithmetic.fast_math);
  allowed.setAllowContract(arithmetic.Allows("contract"));
  allowed.setAllowReassoc(arithmetic.Allows("reassoc"));
  allowed.setAllowReciprocal(arithmetic.Allows("arcp"));
  allowed.setApproxFunc(arithmetic.Allows("afn"));
  bool changed = false;
  ForEachInstruction(module, [&](llvm::Instruction& instruction) {
    if (!llvm::isa<llvm::FPMathOperator>(instruction)) return;
    const llvm::FastMathFlags flags = instruction.getFastMathFlags();
    instruction.copyFastMathFlags(flags & allowed);
    changed = changed || instruction.getFastMathFlags() != flags;
  });
  for (llvm::Function& function : module) {
    for (const char* name :
         {"unsafe-fp-math", "approx-func-fp-math", "no-nans-fp-math", "no-infs-fp-math",
          "no-signed-zeros-fp-math", "denormal-fp-math", "denormal-fp-math-f32", "nvptx-f32ftz",
          "target-cpu", "target-features"}) {
      function.removeFnAttr(name);
    }
  }
  return changed;
}

bool SplitMultiplyAdds(llvm::Module& module) {
  bool found = false;
  ForEachInstruction(module, [&](llvm::Instruction& call) {
    if (IntrinsicOf(call) != llvm::Intrinsic::fmuladd) return;
    found = true;
    llvm::IRBuilder<> builder(&call);
    llvm::Value* product = builder.CreateFMul(call.getOperand(0), call.getOperand(1));
    Replace(call, builder.CreateFAdd(product, call.getOperand(2)));
  });
  return found;
}

void SetModes(llvm::Module& module, const Arithmetic& arithmetic, const Arch& arch) {
  for (llvm::Function& function : module) {
    if (arithmetic.ftz && !function.isDeclaration()) {
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
  }
  for (const char* name : {"__nvvm_reflect", "llvm.nvvm.reflect"}) {
    AnswerReflect(module.getFunction(name), arithmetic, arch);
  }
}

void Approximate(llvm::Module& module, const Arithmetic& arithmetic) {
  namespace id = llvm::Intrinsic;
  ForEachInstruction(module, [&](llvm::Instruction& instruction) {
    if (!instruction.getType()->getScalarType()->isFloatTy()) return;
    if (instruction.getOpcode() == llvm::Instruction::FDiv && !arithmetic.prec_div) {
      if (arithmetic.fast_math) return instruction.setHasApproxFunc(true);
      const id::ID full = arithmetic.ftz ? id::nvvm_div_full_ftz : id::nvvm_div_full;
      return Replace(instruction, LaneWise(instruction, full));
    }
    const id::ID intrinsic = IntrinsicOf(instruction);
    if ((intrinsic == id::sqrt || intrinsic == id::nvvm_sqrt_f) && !arithmetic.prec_sqrt) {
      instruction.setHasApproxFunc(true);
    }
  });
}

}  // namespace kiln::ir
