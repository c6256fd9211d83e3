// The newer names are those in the table of the LLVM that jaxlib 0.12 is built on.
#include "kiln/backends/llvm/intrinsics.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>

#include <array>

#include "kiln/backends/llvm/ir_text.h"
#include "kiln/support/text.h"

namespace kiln::ir {
namespace {

using Builder = llvm::IRBuilder<>;
using Values = std::vector<llvm::Value*>;

constexpr std::string_view kHidden = "kiln.";
constexpr const char* kWasIntrinsic = "kiln.was.intrinsic";

llvm::FunctionType* TypeOfCall(llvm::Type* result, const Values& arguments) {
  std::vector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  return llvm::FunctionType::get(result, types, false);
}

template <size_t kCount>
const char* ItemAt(const std::array<const char*, kCount>& items, const llvm::Value* index) {
  const auto* number = llvm::dyn_cast<llvm::ConstantInt>(index);
  return number != nullptr && number->getValue().ult(kCount) ? items[number->getZExtValue()]
                                                             : nullptr;
}

// Null unless LLVM 22 has an intrinsic of this name for these arguments. Newer LLVMs append
// operands whose zero means what the intrinsic did before, and those are left out.
llvm::Value* CallIfKnown(Builder& builder, const std::string& name, llvm::Type* result,
                         Values arguments) {
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
  while (id != llvm::Intrinsic::not_intrinsic) {
    llvm::SmallVector<llvm::Type*> overloads;
    if (llvm::Intrinsic::getIntrinsicSignature(id, TypeOfCall(result, arguments), overloads)) {
      return builder.CreateIntrinsic(id, overloads, arguments);
    }
    const auto* last =
        arguments.empty() ? nullptr : llvm::dyn_cast<llvm::ConstantInt>(arguments.back());
    if (last == nullptr || !last->isZero()) break;
    arguments.pop_back();
  }
  return nullptr;
}

// `instruction` is such as "add.rn.ftz". The operands are of one floating-point type.
llvm::Value* RoundedArithmetic(Builder& builder, const std::string& instruction, Values operands) {
  llvm::Type* type = operands[0]->getType();
  const llvm::Type* scalar = type->getScalarType();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  const bool is_pair = vector != nullptr && vector->getNumElements() == 2 && scalar->is16bitFPTy();
  if (vector != nullptr && !is_pair) {
    llvm::Value* result = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
      Values lanes = operands;
      for (llvm::Value*& operand : lanes) operand = builder.CreateExtractElement(operand, lane);
      result =
          builder.CreateInsertElement(result, RoundedArithmetic(builder, instruction, lanes), lane);
    }
    return result;
  }
  // Every libNVVM has these. For the rest, each compiler has other intrinsics or none.
  if (!scalar->is16bitFPTy() && !instruction.ends_with(".sat")) {
    const std::string name = Fmt("llvm.nvvm.{}.{}", instruction, type->isFloatTy() ? 'f' : 'd');
    if (llvm::Value* result = CallIfKnown(builder, name, type, operands)) return result;
  }
  const unsigned bits = type->getPrimitiveSizeInBits();
  const char* letter = bits == 64 ? "l" : (bits == 32 ? "r" : "h");
  std::string text = Fmt("{}.{}f{}{} $0", instruction, scalar->isBFloatTy() ? "b" : "",
                         type->getScalarSizeInBits(), is_pair ? "x2" : "");
  std::string constraints = Fmt("={}", letter);
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = builder.CreateBitCast(operands[i], builder.getIntNTy(bits));
    text += Fmt(", ${}", i + 1);
    constraints += Fmt(",{}", letter);
  }
  llvm::CallInst* call =
      builder.CreateCall(llvm::InlineAsm::get(TypeOfCall(builder.getIntNTy(bits), operands),
                                              text + ";", constraints, false),
                         operands);
  call->setDoesNotAccessMemory();
  return builder.CreateBitCast(call, type);
}

// llvm.nvvm.fadd.ftz.f32(a, b, rounding) and its kin.
llvm::Value* WithRoundingOperand(Builder& builder, const Strings& words, llvm::Type* type,
                                 Values operands) {
  constexpr std::array kRoundings = {"rz", "rn", "rp", "rm"};
  const bool is_fused = words[2] == "fma";
  const char* rounding =
      operands.size() == (is_fused ? 4 : 3) ? ItemAt(kRoundings, operands.back()) : nullptr;
  if (rounding == nullptr || !type->isFPOrFPVectorTy()) return nullptr;
  operands.pop_back();
  if (!llvm::all_of(operands, [&](const llvm::Value* value) { return value->getType() == type; })) {
    return nullptr;
  }
  std::string instruction = Fmt("{}.{}", is_fused ? "fma" : words[2].substr(1), rounding);
  for (size_t i = 3; i + 1 < words.size(); ++i) {
    if (!IsOneOf(words[i], "ftz sat oob relu")) return nullptr;
    instruction += "." + words[i];
  }
  return RoundedArithmetic(builder, instruction, std::move(operands));
}

llvm::Value* HighProduct(Builder& builder, bool is_signed, llvm::Type* type,
                         const Values& operands) {
  if (!type->isIntOrIntVectorTy() ||
      TypeOfCall(type, operands) != llvm::FunctionType::get(type, {type, type}, false)) {
    return nullptr;
  }
  llvm::Type* wide = type->getExtendedType();
  llvm::Value* left = builder.CreateIntCast(operands[0], wide, is_signed);
  llvm::Value* product =
      builder.CreateMul(left, builder.CreateIntCast(operands[1], wide, is_signed));
  return builder.CreateTrunc(builder.CreateLShr(product, type->getScalarSizeInBits()), type);
}

// The operation has moved from the name to the operand before the last.
llvm::Value* TensorReduction(Builder& builder, const std::string& name, llvm::Type* type,
                             Values operands) {
  constexpr std::array kOperations = {"add", "min", "max", "inc", "dec", "and", "or", "xor"};
  const char* operation = operands.size() > 2 ? ItemAt(kOperations, operands.end()[-2]) : nullptr;
  if (operation == nullptr) return nullptr;
  operands.erase(operands.end() - 2);
  return CallIfKnown(builder, ReplaceAll(name, ".reduce.", Fmt(".reduce.{}.", operation)), type,
                     operands);
}

// One name with the pointer's type at its end has replaced a generic one and one for shared memory.
llvm::Value* WithoutPointerSuffix(Builder& builder, Strings words, llvm::Type* type,
                                  const Values& operands) {
  const auto is_type = [](const std::string& word) {
    return (word.starts_with('p') || word.starts_with('i')) && ParseInteger(word.substr(1));
  };
  while (is_type(words.back())) words.pop_back();
  Strings names = {Join(words, "."), Join(words, ".") + ".shared.cta"};
  for (size_t at = 3; at <= words.size(); ++at) {
    Strings with_space = words;
    with_space.insert(with_space.begin() + static_cast<ptrdiff_t>(at), "shared");
    names.push_back(Join(with_space, "."));
  }
  for (const std::string& name : names) {
    if (llvm::Value* result = CallIfKnown(builder, name, type, operands)) return result;
  }
  return nullptr;
}

llvm::Value* OldAtomic(Builder& builder, const std::string& operation, llvm::Type* type,
                       const Values& operands) {
  using Update = llvm::AtomicRMWInst;
  const bool adds = operation == "add";
  if (operands.size() != 2 || !operands[0]->getType()->isPointerTy() ||
      operands[1]->getType() != type ||
      !(adds ? type->isFloatingPointTy() : type->isIntegerTy(32))) {
    return nullptr;
  }
  const Update::BinOp wraps = operation == "inc" ? Update::UIncWrap : Update::UDecWrap;
  llvm::LLVMContext& context = builder.getContext();
  Update* update = builder.CreateAtomicRMW(adds ? Update::FAdd : wraps, operands[0], operands[1],
                                           {}, llvm::AtomicOrdering::Monotonic,
                                           context.getOrInsertSyncScopeID("device"));
  update->setMetadata(kWasIntrinsic, llvm::MDNode::get(context, {}));
  return update;
}

llvm::Value* Translate(llvm::CallInst& call, const std::string& name) {
  Builder builder(&call);
  llvm::Type* type = call.getType();
  const Values operands(call.arg_begin(), call.arg_end());
  const Strings words = Split(name, ".");
  if (words.size() < 3) return nullptr;
  if (IsOneOf(words[1], "smulh umulh"))
    return HighProduct(builder, words[1] == "smulh", type, operands);
  if (words[1] != "nvvm") return nullptr;
  if (name.starts_with("llvm.nvvm.atomic.load.") && words.size() > 4) {
    return OldAtomic(builder, words[4], type, operands);
  }
  if (IsOneOf(words[2], "fadd fmul fma"))
    return WithRoundingOperand(builder, words, type, operands);
  if (name.starts_with("llvm.nvvm.cp.async.bulk.tensor.reduce.") && words.size() > 7 &&
      IsOneOf(words[7], "tile im2col")) {
    return TensorReduction(builder, name, type, operands);
  }
  if (llvm::Value* result = CallIfKnown(builder, name, type, operands)) return result;
  return WithoutPointerSuffix(builder, words, type, operands);
}

}  // namespace

std::string HideOldAtomicIntrinsics(std::string_view text) {
  if (!Contains(text, "llvm.nvvm.atomic.load.")) return std::string(text);
  return WithNamesPrefixed(text, "@llvm.nvvm.atomic.load.", kHidden);
}

void TranslateIntrinsics(llvm::Module& module) {
  std::vector<std::pair<llvm::Function*, std::string>> foreign;
  for (llvm::Function& function : module) {
    llvm::StringRef name = function.getName();
    const bool was_hidden = name.consume_front(kHidden);
    llvm::SmallVector<llvm::Type*> overloads;
    if (function.isDeclaration() && name.starts_with("llvm.") &&
        (was_hidden || !llvm::Intrinsic::getIntrinsicSignature(&function, overloads))) {
      foreign.emplace_back(&function, name.str());
    }
  }
  for (const auto& [function, name] : foreign) {
    function->setName("");  // LLVM 22's own declaration may need the name.
    for (llvm::User* user : llvm::make_early_inc_range(function->users())) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      llvm::Value* result = call != nullptr && call->getCalledFunction() == function
                                ? Translate(*call, name)
                                : nullptr;
      if (result == nullptr) continue;
      call->replaceAllUsesWith(result);
      call->eraseFromParent();
    }
    if (function->use_empty()) {
      function->eraseFromParent();
    } else {
      function->setName(name);
    }
  }
}

bool WasIntrinsic(const llvm::Instruction& atomic) { return atomic.hasMetadata(kWasIntrinsic); }

}  // namespace kiln::ir
