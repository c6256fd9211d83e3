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

// The type of the same size and alignment in which no integer or vector leaves bytes over.
llvm::Type* Filled(llvm::Type* type, const llvm::DataLayout& layout) {
  if (type->isArrayTy()) {
    return llvm::ArrayType::get(Filled(type->getArrayElementType(), layout),
                                type->getArrayNumElements());
  }
  if (const auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
    std::vector<llvm::Type*> fields;
    for (llvm::Type* field : record->elements()) fields.push_back(Filled(field, layout));
    if (std::ranges::equal(fields, record->elements())) return type;
    return llvm::StructType::get(type->getContext(), fields, record->isPacked());
  }
  const uint64_t bits = layout.getTypeAllocSizeInBits(type);
  if (type->isIntegerTy() && !type->isIntegerTy(1)) {
    return llvm::IntegerType::get(type->getContext(), bits);
  }
  if (!type->isVectorTy()) return type;
  const uint64_t element_bits = layout.getTypeSizeInBits(type->getScalarType());
  if (element_bits % 8 != 0 || bits % element_bits != 0) return type;
  return llvm::FixedVectorType::get(type->getScalarType(), bits / element_bits);
}

// `type` is what `Filled` gives for the value's own.
llvm::Constant* AsFilled(llvm::Constant* value, llvm::Type* type) {
  if (value != nullptr && value->getType() == type) return value;
  if (value == nullptr || value->isNullValue()) return llvm::Constant::getNullValue(type);
  if (llvm::isa<llvm::UndefValue>(value)) return llvm::UndefValue::get(type);
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value);
      number != nullptr && type->isIntegerTy()) {
    return llvm::ConstantInt::get(type, number->getValue().zext(type->getIntegerBitWidth()));
  }
  if (llvm::isa<llvm::ConstantExpr>(value)) return nullptr;
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  auto* array = llvm::dyn_cast<llvm::ArrayType>(type);
  const uint64_t count = vector != nullptr  ? vector->getNumElements()
                         : array != nullptr ? array->getNumElements()
                                            : type->getStructNumElements();
  std::vector<llvm::Constant*> parts;
  for (unsigned i = 0; i < count; ++i) {
    parts.push_back(AsFilled(value->getAggregateElement(i),
                             type->getContainedType(type->isStructTy() ? i : 0)));
    if (parts.back() == nullptr) return nullptr;
  }
  if (vector != nullptr) return llvm::ConstantVector::get(parts);
  if (array != nullptr) return llvm::ConstantArray::get(array, parts);
  return llvm::ConstantStruct::get(llvm::cast<llvm::StructType>(type), parts);
}

// Both compilers write an initial value's elements without the padding by which the code finds
// them.
bool WidenVariable(llvm::GlobalVariable& variable) {
  if (!variable.hasInitializer()) return false;
  llvm::Constant* value = variable.getInitializer();
  const bool has_elements_to_place = value->getType()->isAggregateType() && !value->isNullValue() &&
                                     !llvm::isa<llvm::UndefValue>(value);
  llvm::Constant* wide =
      AsFilled(value, has_elements_to_place ? Filled(value->getType(), variable.getDataLayout())
                                            : Widened(value->getType()));
  if (wide == nullptr || wide == value) return false;
  variable.replaceInitializer(wide);
  return true;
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
