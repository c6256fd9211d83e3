#include "kiln/backends/llvm/typed_atomics.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <algorithm>

#include "kiln/backends/common/ir_words.h"
#include "kiln/backends/llvm/atomics.h"
#include "kiln/backends/llvm/intrinsics.h"
#include "kiln/backends/llvm/printed.h"

namespace kiln::ir {
namespace {

constexpr std::string_view kOrderings = "unordered monotonic acquire release acq_rel seq_cst";

// An atomic instruction in the text, from its opcode up to its metadata.
struct Spelled {
  std::string_view opcode;
  std::string_view whole;
  std::string_view operands;
};

std::vector<std::string_view> TokensOfAtomic(std::string_view text) {
  std::vector<std::string_view> tokens;
  bool has_ordering = false;
  ForEachToken(text, [&](std::string_view token, std::string_view rest) -> size_t {
    const bool is_ordering = IsOneOf(token, kOrderings);
    const bool is_alignment =
        has_ordering && ((token == "," && Trim(rest.substr(1, 32)).starts_with("align ")) ||
                         token == "align" || tokens.back() == "align");
    if (has_ordering && !is_ordering && !is_alignment) return rest.size();
    has_ordering = has_ordering || is_ordering;
    tokens.push_back(token);
    return 0;
  });
  return tokens;
}

Spelled Spell(std::string_view text) {
  const std::vector<std::string_view> tokens = TokensOfAtomic(text);
  const std::string_view opcode = tokens[0];
  auto first = tokens.begin() + 1;
  while (IsOneOf(*first, "atomic weak volatile")) ++first;
  if (opcode == "atomicrmw") ++first;
  if (opcode == "load") first = std::find(first, tokens.end() - 1, ",") + 1;
  const auto last = std::find_if(first, tokens.end() - 1, [](std::string_view token) {
    return token == "syncscope" || IsOneOf(token, kOrderings);
  });
  return {opcode,
          {text.data(), tokens.back().data() + tokens.back().size()},
          {std::min(first, last)->data(), last->data()}};
}

std::vector<Spelled> FindAtomics(std::string_view text) {
  std::vector<Spelled> found;
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    const bool is_access = word == "load" || word == "store";
    if (is_access ? !Trim(rest.substr(word.size(), 32)).starts_with("atomic")
                  : word != "atomicrmw" && word != "cmpxchg" && word != "fence") {
      return 0;
    }
    found.push_back(Spell(rest));
    return found.back().whole.size();
  });
  return found;
}

// A function that takes the instruction's operands and does the same. Nothing if its text would
// need more than the old libNVVM reads, or the type that a pointer value points to.
std::optional<std::string> HelperFor(const llvm::Instruction& atomic, const std::string& name,
                                     const Arch& arch) {
  llvm::Module scratch(name, atomic.getContext());
  scratch.setDataLayout(atomic.getDataLayout());
  std::vector<llvm::Type*> types;
  for (const llvm::Value* operand : atomic.operand_values()) types.push_back(operand->getType());
  auto* helper = llvm::Function::Create(llvm::FunctionType::get(atomic.getType(), types, false),
                                        llvm::GlobalValue::InternalLinkage, name, scratch);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(atomic.getContext(), "entry", helper));
  llvm::Instruction* copy = builder.Insert(atomic.clone());
  copy->dropUnknownNonDebugMetadata();
  copy->setDebugLoc({});
  for (llvm::Argument& argument : helper->args()) copy->setOperand(argument.getArgNo(), &argument);
  builder.CreateRet(atomic.getType()->isVoidTy() ? nullptr : copy);

  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&atomic);
  const llvm::Type* value = load != nullptr ? load->getType() : nullptr;
  if (types.size() > 1) value = types[llvm::isa<llvm::StoreInst>(atomic) ? 0 : 1];
  if ((value != nullptr && value->isPointerTy()) ||
      !LowerAtomic(*copy, KnownSpaceOf(atomic), arch) || scratch.size() > 1) {
    return std::nullopt;
  }
  // LLVM 7 wants numbered values in order and has no numbered labels, so all get names.
  for (llvm::Argument& argument : helper->args()) argument.setName("operand");
  for (llvm::BasicBlock& block : *helper) block.setName("block");
  for (llvm::Instruction& instruction : llvm::instructions(*helper)) {
    if (!instruction.getType()->isVoidTy()) instruction.setName("value");
  }
  const std::string text = ReplaceAll(Printed(*helper), " poison", " undef");
  Editor editor(text);
  ForEachWord(text, [&](std::string_view word, std::string_view rest) -> size_t {
    if (word != "ptr") return 0;
    const size_t size = rest.starts_with("ptr addrspace") ? rest.find(')') + 1 : word.size();
    editor.Replace(rest.substr(0, size),
                   Fmt("{}{}*", Printed(*value), rest.substr(word.size(), size - word.size())));
    return size;
  });
  std::string typed = editor.Finish();
  return typed.insert(typed.find(" {\n"), " alwaysinline");
}

}  // namespace

StepResult<std::string> LowerTypedAtomics(std::string_view text, const llvm::Module& module,
                                          const Arch& arch) {
  std::vector<const llvm::Instruction*> atomics;
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (instruction.isAtomic() && !WasIntrinsic(instruction)) atomics.push_back(&instruction);
    }
  }
  const auto needs = [](const llvm::Instruction* atomic) {
    return NeedsLowering(*atomic, CodeGenerator::kOldNvvm);
  };
  if (std::ranges::none_of(atomics, needs)) return std::string(text);
  const std::vector<Spelled> spelled = FindAtomics(text);
  const auto agree = [](const llvm::Instruction* atomic, const Spelled& found) {
    return found.opcode == atomic->getOpcodeName();
  };
  if (!std::ranges::equal(atomics, spelled, agree)) {
    return Decline(
        "the IR has atomics whose ordering, up to sm_90, only the backend llvm can keep");
  }
  Editor editor(text);
  std::string helpers;
  for (size_t i = 0; i < atomics.size(); ++i) {
    if (!needs(atomics[i])) continue;
    const std::string name = Fmt("__kiln_atomic_{}", i);
    const std::optional<std::string> helper = HelperFor(*atomics[i], name, arch);
    if (!helper) {
      return Decline("up to sm_90 only the backend llvm can keep the ordering and scope of: {}",
                     spelled[i].whole);
    }
    helpers += "\n" + *helper;
    editor.Replace(spelled[i].whole, Fmt("call {} @{}({})", Printed(*atomics[i]->getType()), name,
                                         spelled[i].operands));
  }
  return editor.Finish() + helpers;
}

}  // namespace kiln::ir
