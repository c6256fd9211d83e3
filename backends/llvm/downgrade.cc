#include "kiln/backends/llvm/downgrade.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include "kiln/backends/llvm/annotations.h"

namespace kiln::ir {
namespace {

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

}  // namespace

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

void Downgrade(llvm::Module& module) {
  RestoreAnnotations(module);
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

}  // namespace kiln::ir
