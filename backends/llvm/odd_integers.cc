#include "kiln/backends/llvm/odd_integers.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <bit>
#include <vector>

namespace kiln::ir {
namespace {

// Both compilers write a bool as a byte, and more than 128 bits as an array of bytes.
llvm::Type* Widened(llvm::Type* type) {
  const unsigned bits = type->isIntegerTy() ? type->getIntegerBitWidth() : 1;
  if (bits == 1 || bits > 128) return type;
  return llvm::IntegerType::get(type->getContext(), std::max(std::bit_ceil(bits), 8U));
}

bool WidenParameters(llvm::Function& kernel) {
  std::vector<llvm::Type*> types;
  for (const llvm::Argument& argument : kernel.args()) types.push_back(Widened(argument.getType()));
  auto* type = llvm::FunctionType::get(kernel.getReturnType(), types, kernel.isVarArg());
  if (type == kernel.getFunctionType()) return false;
  auto* wide = llvm::Function::Create(type, kernel.getLinkage(), kernel.getAddressSpace());
  kernel.getParent()->getFunctionList().insert(kernel.getIterator(), wide);
  wide->copyAttributesFrom(&kernel);
  wide->copyMetadata(&kernel, 0);
  wide->takeName(&kernel);
  wide->splice(wide->begin(), &kernel);
  llvm::IRBuilder<> builder(&wide->front(), wide->front().begin());
  for (llvm::Argument& narrow : kernel.args()) {
    llvm::Argument* argument = wide->getArg(narrow.getArgNo());
    if (argument->getType() != narrow.getType()) argument->removeAttr(llvm::Attribute::Range);
    narrow.replaceAllUsesWith(builder.CreateTrunc(argument, narrow.getType()));
  }
  kernel.replaceAllUsesWith(wide);
  kernel.eraseFromParent();
  return true;
}

bool WidenVariable(llvm::GlobalVariable& variable) {
  llvm::Type* type = Widened(variable.getValueType());
  if (type == variable.getValueType() || !variable.hasInitializer()) return false;
  if (const auto* value = llvm::dyn_cast<llvm::ConstantInt>(variable.getInitializer())) {
    variable.replaceInitializer(
        llvm::ConstantInt::get(type, value->getValue().zext(type->getIntegerBitWidth())));
  } else if (llvm::isa<llvm::UndefValue>(variable.getInitializer())) {
    variable.replaceInitializer(llvm::UndefValue::get(type));
  }
  return variable.getValueType() == type;
}

}  // namespace

bool WidenOddIntegers(llvm::Module& module) {
  bool found = false;
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel && !function.isDeclaration()) {
      found = WidenParameters(function) || found;
    }
  }
  for (llvm::GlobalVariable& variable : module.globals()) found = WidenVariable(variable) || found;
  return found;
}

}  // namespace kiln::ir
