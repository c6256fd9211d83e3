// The sequences are those of the PTX manual's memory consistency model.
#include "kiln/backends/llvm/atomics.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "kiln/backends/llvm/printed.h"
#include "kiln/support/text.h"

namespace kiln::ir {
namespace {

using llvm::AtomicOrdering;
using Operation = llvm::AtomicRMWInst::BinOp;

constexpr unsigned kGeneric = 0, kGlobal = 1, kShared = 3, kLocal = 5, kSharedInCluster = 7;

llvm::Value* PointerOf(const llvm::Instruction& atomic) {
  if (llvm::isa<llvm::FenceInst>(atomic)) return nullptr;
  return atomic.getOperand(llvm::isa<llvm::StoreInst>(atomic) ? 1 : 0);
}

llvm::Type* ValueTypeOf(const llvm::Instruction& atomic) {
  if (llvm::isa<llvm::LoadInst>(atomic)) return atomic.getType();
  return atomic.getOperand(llvm::isa<llvm::StoreInst>(atomic) ? 0 : 1)->getType();
}

AtomicOrdering OrderingOf(const llvm::Instruction& atomic) {
  if (const auto* it = llvm::dyn_cast<llvm::AtomicRMWInst>(&atomic)) return it->getOrdering();
  if (const auto* it = llvm::dyn_cast<llvm::LoadInst>(&atomic)) return it->getOrdering();
  if (const auto* it = llvm::dyn_cast<llvm::StoreInst>(&atomic)) return it->getOrdering();
  if (const auto* it = llvm::dyn_cast<llvm::FenceInst>(&atomic)) return it->getOrdering();
  return llvm::cast<llvm::AtomicCmpXchgInst>(atomic).getMergedOrdering();
}

llvm::StringRef ScopeNameOf(const llvm::Instruction& atomic) {
  return atomic.getContext().getSyncScopeName(*llvm::getAtomicSyncScopeID(&atomic)).value_or("");
}

bool IsAligned(const llvm::Instruction& atomic) {
  if (llvm::isa<llvm::FenceInst>(atomic)) return true;
  const uint64_t size = atomic.getDataLayout().getTypeStoreSize(ValueTypeOf(atomic));
  if (const auto* it = llvm::dyn_cast<llvm::AtomicRMWInst>(&atomic)) return it->getAlign() >= size;
  if (const auto* it = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&atomic))
    return it->getAlign() >= size;
  return llvm::getLoadStoreAlignment(&atomic) >= size;
}

bool HasAtomics(unsigned space, const Arch& arch) {
  return space == kGeneric || space == kGlobal || space == kShared ||
         (space == kSharedInCluster && arch.number >= 90);
}

// libNVVM reads only the operations that LLVM 7 had, and of those it refuses nand.
bool IsKnownTo(CodeGenerator generator, const llvm::AtomicRMWInst& update) {
  const Operation operation = update.getOperation();
  return generator == CodeGenerator::kLlvm ||
         (generator == CodeGenerator::kModernNvvm && operation == Operation::FAdd) ||
         (update.getType()->isIntegerTy() && operation <= Operation::UMin &&
          operation != Operation::Nand);
}

// Anything but a scalar of 32 or 64 bits.
bool IsOfUnusualType(const llvm::Instruction& atomic) {
  if (PointerOf(atomic) == nullptr) return false;
  const uint64_t bits = atomic.getDataLayout().getTypeSizeInBits(ValueTypeOf(atomic));
  return (bits != 32 && bits != 64) || ValueTypeOf(atomic)->isVectorTy();
}

// No other thread sees local memory, and PTX has no atomic instructions for it.
bool MakePlain(llvm::Instruction& atomic) {
  if (auto* it = llvm::dyn_cast<llvm::AtomicRMWInst>(&atomic)) return llvm::lowerAtomicRMWInst(it);
  if (auto* it = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&atomic)) {
    return llvm::lowerAtomicCmpXchgInst(it);
  }
  if (auto* it = llvm::dyn_cast<llvm::LoadInst>(&atomic)) it->setAtomic(AtomicOrdering::NotAtomic);
  if (auto* it = llvm::dyn_cast<llvm::StoreInst>(&atomic)) it->setAtomic(AtomicOrdering::NotAtomic);
  return true;
}

// A scope that NVPTX has no name for counts as the widest.
std::string_view ScopeOf(const llvm::Instruction& atomic) {
  const llvm::StringRef name = ScopeNameOf(atomic);
  if (name == "singlethread" || name == "block") return "cta";
  if (name == "cluster") return "cluster";
  return name == "device" ? "gpu" : "sys";
}

// Such as "add.u32". Empty if PTX has no instruction for it.
std::string NativeName(Operation operation, const llvm::Type& type, unsigned bits,
                       const Arch& arch) {
  if (operation == Operation::FAdd) {
    if (type.isFloatTy() || (type.isDoubleTy() && arch.number >= 60)) return Fmt("add.f{}", bits);
    if (type.getScalarType()->isHalfTy() && bits <= 32 && arch.number >= 70) {
      return bits == 16 ? "add.noftz.f16" : "add.noftz.f16x2";
    }
    if (type.getScalarType()->isBFloatTy() && bits <= 32 && arch.number >= 90) {
      return bits == 16 ? "add.noftz.bf16" : "add.noftz.bf16x2";
    }
  }
  if (bits != 32 && bits != 64) return "";
  constexpr std::pair<Operation, std::string_view> kNames[] = {
      {Operation::Xchg, "exch.b"}, {Operation::Add, "add.u"},      {Operation::Sub, "add.u"},
      {Operation::And, "and.b"},   {Operation::Or, "or.b"},        {Operation::Xor, "xor.b"},
      {Operation::Max, "max.s"},   {Operation::Min, "min.s"},      {Operation::UMax, "max.u"},
      {Operation::UMin, "min.u"},  {Operation::UIncWrap, "inc.u"}, {Operation::UDecWrap, "dec.u"}};
  const bool only_32 = operation == Operation::UIncWrap || operation == Operation::UDecWrap;
  for (const auto& [known, name] : kNames) {
    if (known == operation && (bits == 32 || !only_32)) return Fmt("{}{}", name, bits);
  }
  return "";
}

// Builds the replacement of one instruction. All values pass through the assembly as integers.
class Lowering {
 public:
  Lowering(llvm::Instruction& atomic, unsigned space, const Arch& arch)
      : atomic_(atomic),
        builder_(&atomic),
        arch_(arch),
        ordering_(OrderingOf(atomic)),
        scope_(ScopeOf(atomic) == "cluster" && arch.number < 90 ? "gpu" : ScopeOf(atomic)) {
    llvm::Value* pointer = PointerOf(atomic);
    if (pointer == nullptr) return;
    type_ = ValueTypeOf(atomic);
    bits_ = atomic.getDataLayout().getTypeSizeInBits(type_);
    if (space == kGlobal) space_ = ".global";
    if (space == kShared) space_ = ".shared";
    if (space == kSharedInCluster) space_ = ".shared::cluster";
    if (!space_.empty()) pointer = builder_.CreateAddrSpaceCast(pointer, builder_.getPtrTy(space));
    address_ = builder_.CreatePtrToInt(pointer, builder_.getInt64Ty());
  }

  // Null for an instruction that has no result.
  llvm::Value* Build() {
    if (llvm::isa<llvm::FenceInst>(atomic_)) {
      // A thread sees its own accesses in order, so only the compiler must be kept from moving
      // them.
      if (ScopeNameOf(atomic_) == "singlethread") return Barrier("");
      return Fence(IsSequential() ? "sc" : "acq_rel");
    }
    // Before sm_70 there are no ordered instructions, only barriers around relaxed ones.
    const bool needs_barriers = arch_.number < 70;
    if (IsSequential() || (needs_barriers && llvm::isReleaseOrStronger(ordering_))) Fence("sc");
    llvm::Value* result = Access();
    if (needs_barriers && llvm::isAcquireOrStronger(ordering_)) Fence("sc");
    return result;
  }

 private:
  bool IsSequential() const { return ordering_ == AtomicOrdering::SequentiallyConsistent; }

  llvm::Value* Access() {
    if (llvm::isa<llvm::LoadInst>(atomic_)) return FromBits(Load(ordering_));
    if (llvm::isa<llvm::StoreInst>(atomic_)) return Store(ToBits(atomic_.getOperand(0)));
    llvm::Value* operand = ToBits(atomic_.getOperand(1));
    if (const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&atomic_)) {
      const std::string name = NativeName(update->getOperation(), *type_, bits_, arch_);
      if (name.empty()) return FromBits(Loop(update->getOperation()));
      if (update->getOperation() == Operation::Sub) operand = builder_.CreateNeg(operand);
      return FromBits(Emit(Fmt("{}.{} $0, [$1], $2;", Atom(), name), true, {operand}));
    }
    llvm::Value* old = CompareAndSwap(operand, ToBits(atomic_.getOperand(2)));
    llvm::Value* pair =
        builder_.CreateInsertValue(llvm::UndefValue::get(atomic_.getType()), FromBits(old), 0);
    return builder_.CreateInsertValue(pair, builder_.CreateICmpEQ(old, operand), 1);
  }

  llvm::Value* ToBits(llvm::Value* value) {
    return builder_.CreateBitOrPointerCast(value, builder_.getIntNTy(bits_));
  }
  llvm::Value* FromBits(llvm::Value* bits) { return builder_.CreateBitOrPointerCast(bits, type_); }

  std::string Qualifiers(bool acquires, bool releases) const {
    const char* one_way = acquires ? "acquire" : "release";
    const char* same = acquires ? "acq_rel" : "relaxed";
    return Fmt(".{}.{}{}", acquires != releases ? one_way : same, scope_, space_);
  }
  std::string Atom() const {
    if (arch_.number < 70)
      return Fmt("atom{}{}", arch_.number >= 60 ? Fmt(".{}", scope_) : "", space_);
    return "atom" +
           Qualifiers(llvm::isAcquireOrStronger(ordering_), llvm::isReleaseOrStronger(ordering_));
  }
  std::string Plain(std::string_view name, bool acquires, bool releases) const {
    return arch_.number < 70 ? Fmt("{}.volatile{}", name, space_)
                             : Fmt("{}{}", name, Qualifiers(acquires, releases));
  }

  llvm::Value* Fence(std::string_view kind) {
    return Barrier(arch_.number >= 70 ? Fmt("fence.{}.{};", kind, scope_)
                                      : Fmt("membar.{};", scope_ == "gpu" ? "gl" : scope_));
  }

  llvm::Value* Barrier(const std::string& text) {
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(), false);
    builder_.CreateCall(llvm::InlineAsm::get(type, text, "~{memory}", /*hasSideEffects=*/true));
    return nullptr;
  }

  llvm::Value* Load(AtomicOrdering ordering) {
    const std::string name = Plain("ld", llvm::isAcquireOrStronger(ordering), false);
    return Emit(Fmt("{}.b{} $0, [$1];", name, bits_), true, {});
  }

  llvm::Value* Store(llvm::Value* value) {
    const std::string name = Plain("st", false, llvm::isReleaseOrStronger(ordering_));
    return Emit(Fmt("{}.b{} [$0], $1;", name, bits_), false, {value});
  }

  llvm::Value* CompareAndSwap(llvm::Value* expected, llvm::Value* wanted) {
    if (bits_ >= 32 || (bits_ == 16 && arch_.number >= 70)) {
      return Emit(Fmt("{}.cas.b{} $0, [$1], $2, $3;", Atom(), bits_), true, {expected, wanted});
    }
    // Swaps the word around the value, until only the value itself decides the outcome.
    constexpr std::string_view kText =
        "{ .reg .b64 at; .reg .b32 shift, expected, wanted, old, before, after; .reg .pred again; "
        "and.b64 at, $1, -4; cvt.u32.u64 shift, $1; and.b32 shift, shift, 3; shl.b32 shift, shift, "
        "3; "
        "cvt.u32.u16 expected, $2; cvt.u32.u16 wanted, $3; LOAD.b32 old, [at];\n"
        "RETRY: bfi.b32 before, expected, old, shift, BITS; bfi.b32 after, wanted, old, shift, "
        "BITS; "
        "ATOM.cas.b32 old, [at], before, after; bfi.b32 after, expected, old, shift, BITS; "
        "setp.eq.u32 again, after, old; setp.ne.and.u32 again, old, before, again; "
        "@again bra RETRY; bfe.u32 old, old, shift, BITS; cvt.u16.u32 $0, old; }";
    const std::string text = ReplaceAll(kText, "BITS", std::to_string(bits_));
    return Emit(ReplaceAll(ReplaceAll(text, "LOAD", Plain("ld", false, false)), "ATOM", Atom()),
                true, {expected, wanted});
  }

  llvm::Value* Loop(Operation operation) {
    // Only a guess, which the swap checks. PTX loads 128 bits atomically only from sm_70 and 8.3
    // on.
    llvm::Value* first = bits_ == 128 ? builder_.getIntN(128, 0) : Load(AtomicOrdering::Monotonic);
    llvm::BasicBlock* before = atomic_.getParent();
    llvm::BasicBlock* after = before->splitBasicBlock(&atomic_);
    auto* loop = llvm::BasicBlock::Create(atomic_.getContext(), "", before->getParent(), after);
    before->getTerminator()->setSuccessor(0, loop);
    builder_.SetInsertPoint(loop);
    llvm::PHINode* expected = builder_.CreatePHI(first->getType(), 2);
    llvm::Value* wanted =
        llvm::buildAtomicRMWValue(operation, builder_, FromBits(expected), atomic_.getOperand(1));
    llvm::Value* old = CompareAndSwap(expected, ToBits(wanted));
    expected->addIncoming(first, before);
    expected->addIncoming(old, loop);
    builder_.CreateCondBr(builder_.CreateICmpEQ(old, expected), after, loop);
    builder_.SetInsertPoint(&atomic_);
    return old;
  }

  // The operands of `text` are the result if there is one, the address, and then the `values`.
  llvm::Value* Emit(std::string text, bool has_result, std::vector<llvm::Value*> values) {
    if (bits_ == 128) return EmitWide(std::move(text), has_result, values);
    llvm::Type* word =
        builder_.getIntNTy(std::max(bits_, 16U));  // There are no narrower registers.
    const char* letter = bits_ == 64 ? "l" : (bits_ == 32 ? "r" : "h");
    std::string constraints = has_result ? Fmt("={},l", letter) : "l";
    for (llvm::Value*& value : values) {
      value = builder_.CreateZExt(value, word);
      constraints += Fmt(",{}", letter);
    }
    llvm::Value* result = Call(text, constraints, has_result ? word : builder_.getVoidTy(), values);
    return has_result ? builder_.CreateTrunc(result, builder_.getIntNTy(bits_)) : nullptr;
  }

  // Each value passes as two halves, which the assembly joins in a register of its own.
  llvm::Value* EmitWide(std::string text, bool has_result,
                        const std::vector<llvm::Value*>& values) {
    llvm::Type* half = builder_.getInt64Ty();
    llvm::Type* whole = builder_.getInt128Ty();
    const size_t address = has_result ? 2 : 0;
    std::string constraints = has_result ? "=l,=l,l" : "l";
    std::string before = "{ .reg .b128 result, value0, value1; ";
    std::vector<llvm::Value*> halves;
    for (size_t i = 0; i < values.size(); ++i) {
      text = ReplaceAll(text, Fmt("${}", i + (has_result ? 2 : 1)), Fmt("value{}", i));
      before +=
          Fmt("mov.b128 value{}, {{${}, ${}}}; ", i, address + 1 + (2 * i), address + 2 + (2 * i));
      halves.push_back(builder_.CreateTrunc(values[i], half));
      halves.push_back(builder_.CreateTrunc(builder_.CreateLShr(values[i], 64), half));
      constraints += ",l,l";
    }
    if (!has_result) {
      Call(before + text + " }", constraints, builder_.getVoidTy(), halves);
      return nullptr;
    }
    text = ReplaceAll(ReplaceAll(text, "$0", "result"), "[$1]", "[$2]");
    llvm::Value* pair = Call(before + text + " mov.b128 {$0, $1}, result; }", constraints,
                             llvm::StructType::get(half, half), halves);
    llvm::Value* low = builder_.CreateZExt(builder_.CreateExtractValue(pair, 0), whole);
    llvm::Value* high = builder_.CreateZExt(builder_.CreateExtractValue(pair, 1), whole);
    return builder_.CreateOr(low, builder_.CreateShl(high, 64));
  }

  llvm::Value* Call(const std::string& text, const std::string& constraints, llvm::Type* result,
                    std::vector<llvm::Value*> operands) {
    operands.insert(operands.begin(), address_);
    std::vector<llvm::Type*> types;
    types.reserve(operands.size());
    for (const llvm::Value* operand : operands) types.push_back(operand->getType());
    return builder_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text,
                             constraints + ",~{memory}", /*hasSideEffects=*/true),
        operands);
  }

  llvm::Instruction& atomic_;
  llvm::IRBuilder<> builder_;
  const Arch& arch_;
  const AtomicOrdering ordering_;
  const std::string_view scope_;
  std::string_view space_;
  llvm::Type* type_ = nullptr;
  unsigned bits_ = 0;
  llvm::Value* address_ = nullptr;
};

// IR that is not optimised keeps each pointer in a stack slot, which it mostly writes once.
const llvm::Value* OriginOf(const llvm::Value* pointer) {
  constexpr unsigned kMostSteps = 32;
  for (unsigned step = 0; step < kMostSteps; ++step) {
    pointer = llvm::getUnderlyingObject(pointer, kMostSteps);
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer);
    const auto* slot =
        load != nullptr ? llvm::dyn_cast<llvm::AllocaInst>(load->getPointerOperand()) : nullptr;
    if (slot == nullptr || !llvm::isAllocaPromotable(slot)) break;
    std::vector<const llvm::Value*> stored;
    for (const llvm::User* user : slot->users()) {
      if (llvm::isa<llvm::StoreInst>(user)) stored.push_back(user->getOperand(0));
    }
    if (stored.size() != 1 || stored[0]->getType() != load->getType()) break;
    pointer = stored[0];
  }
  return pointer;
}

}  // namespace

unsigned KnownSpaceOf(const llvm::Instruction& atomic) {
  const llvm::Value* pointer = PointerOf(atomic);
  if (pointer == nullptr) return kGeneric;
  if (const unsigned own = pointer->getType()->getPointerAddressSpace(); own != kGeneric)
    return own;
  const llvm::Value* object = OriginOf(pointer);
  llvm::SmallVector<const llvm::Value*> choices;
  llvm::getUnderlyingObjects(object, choices);
  if (!choices.empty() && llvm::all_of(choices, llvm::IsaPred<llvm::AllocaInst>)) return kLocal;
  const auto* argument = llvm::dyn_cast<llvm::Argument>(object);
  if (argument != nullptr && object->getType()->getPointerAddressSpace() == kGeneric &&
      argument->getParent()->getCallingConv() == llvm::CallingConv::PTX_Kernel) {
    return argument->hasByValAttr() ? kLocal : kGlobal;
  }
  return object->getType()->getPointerAddressSpace();
}

bool NeedsLowering(const llvm::Instruction& instruction, CodeGenerator generator) {
  if (!instruction.isAtomic()) return false;
  const unsigned space = KnownSpaceOf(instruction);
  // Each compiler mishandles some of these: it aborts, traps, or splits the access.
  if (space == kLocal || ScopeNameOf(instruction) == "singlethread" || !IsAligned(instruction) ||
      ScopeNameOf(instruction) == "cluster" ||
      (space != kGeneric && space != kGlobal && space != kShared) || IsOfUnusualType(instruction)) {
    return true;
  }
  const bool is_ordered = llvm::isStrongerThanMonotonic(OrderingOf(instruction));
  // A plain `atom` is relaxed, and reaches the device: further than any shared memory does.
  const bool is_plain = !is_ordered && (ScopeOf(instruction) == "gpu" || space == kShared);
  if (const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
    return !is_plain || !IsKnownTo(generator, *update);
  }
  // LLVM ends the process on a scope that it does not know, or that the device does not have.
  if (!llvm::is_contained({"", "block", "device"}, ScopeNameOf(instruction))) return true;
  if (generator == CodeGenerator::kLlvm) return false;
  if (llvm::isa<llvm::AtomicCmpXchgInst>(instruction)) return !is_plain;
  return generator == CodeGenerator::kOldNvvm ||
         (is_ordered && llvm::isa<llvm::LoadInst>(instruction));
}

bool LowerAtomic(llvm::Instruction& atomic, unsigned known_space, const Arch& arch) {
  if (known_space == kLocal) return MakePlain(atomic);
  if (PointerOf(atomic) != nullptr) {
    const uint64_t bits = atomic.getDataLayout().getTypeSizeInBits(ValueTypeOf(atomic));
    const bool only_moves = llvm::isa<llvm::LoadInst, llvm::StoreInst>(atomic);
    const uint64_t widest = arch.number >= (only_moves ? 70 : 90) ? 128 : 64;
    if (!HasAtomics(known_space, arch) || !IsAligned(atomic) || bits > widest) return false;
  }
  if (llvm::Value* result = Lowering(atomic, known_space, arch).Build()) {
    atomic.replaceAllUsesWith(result);
  }
  atomic.eraseFromParent();
  return true;
}

Status LowerAtomics(llvm::Module& module, CodeGenerator generator, const Arch& arch) {
  std::vector<llvm::Instruction*> atomics;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (NeedsLowering(instruction, generator)) atomics.push_back(&instruction);
    }
  }
  for (llvm::Instruction* atomic : atomics) {
    if (LowerAtomic(*atomic, KnownSpaceOf(*atomic), arch)) continue;
    return Fail(ErrorCode::kCompileFailed,
                "error: {} has no atomic instruction for the type, alignment or address space of "
                "this, in {}:\n{}",
                arch.Real(), atomic->getFunction()->getName().str(), Printed(*atomic));
  }
  return {};
}

}  // namespace kiln::ir
