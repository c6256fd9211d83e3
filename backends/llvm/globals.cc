#include "kiln/backends/llvm/globals.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace kiln::ir {
namespace {

bool DoesNothing(const llvm::Function& function) {
  return !function.isDeclaration() && llvm::isa<llvm::ReturnInst>(function.front().front());
}

// Gives the function the alias's name, or a copy of it if its own name is needed too.
llvm::Function* TakePlaceOf(llvm::GlobalAlias& alias, llvm::Function& function) {
  llvm::ValueToValueMapTy copied;
  llvm::Function* named =
      function.hasLocalLinkage() ? &function : llvm::CloneFunction(&function, copied);
  named->takeName(&alias);
  named->setLinkage(alias.getLinkage());
  return named;
}

bool HasVectorOfBits(const llvm::Constant& value) {
  const llvm::Type* type = value.getType();
  if (value.isNullValue() || llvm::isa<llvm::UndefValue>(value)) return false;
  if (type->isVectorTy()) {
    const unsigned bits = type->getScalarSizeInBits();  // Zero for pointers.
    return bits % 8 != 0 || (bits & (bits - 1)) != 0;
  }
  return llvm::isa<llvm::ConstantAggregate>(value) &&
         llvm::any_of(value.operand_values(), [](const llvm::Value* part) {
           return HasVectorOfBits(*llvm::cast<llvm::Constant>(part));
         });
}

class CycleFinder {
 public:
  // A variable on a cycle that the constant leads to, or null.
  const llvm::GlobalVariable* From(const llvm::Constant& constant) {
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&constant);
    if (variable != nullptr && open_.contains(variable)) return variable;
    if (constant.getNumOperands() == 0 || llvm::isa<llvm::Function>(constant) ||
        done_.contains(&constant)) {
      return nullptr;
    }
    if (variable != nullptr) open_.insert(variable);
    for (const llvm::Value* operand : constant.operand_values()) {
      const auto* part = llvm::dyn_cast<llvm::Constant>(operand);
      if (const llvm::GlobalVariable* found = part != nullptr ? From(*part) : nullptr) return found;
    }
    open_.erase(variable);
    done_.insert(&constant);
    return nullptr;
  }

 private:
  llvm::DenseSet<const llvm::GlobalVariable*> open_;
  llvm::DenseSet<const llvm::Constant*> done_;
};

}  // namespace

Status RefuseStartupCode(const llvm::Module& module) {
  for (const auto& [list, kind] : {std::pair("llvm.global_ctors", "constructor"),
                                   std::pair("llvm.global_dtors", "destructor")}) {
    const llvm::GlobalVariable* variable = module.getNamedGlobal(list);
    if (variable == nullptr || !variable->hasInitializer()) continue;
    for (const llvm::Value* entry : variable->getInitializer()->operand_values()) {
      const llvm::Constant* callee = llvm::cast<llvm::Constant>(entry)->getAggregateElement(1U);
      const auto* function = llvm::dyn_cast<llvm::Function>(callee->stripPointerCastsAndAliases());
      if (function == nullptr || DoesNothing(*function)) continue;
      return Fail(ErrorCode::kCompileFailed,
                  "{}: error: {} has the {} {}, which the CUDA driver would never run; give the "
                  "variables constant initial values, or do its work in a kernel",
                  module.getModuleIdentifier(), list, kind, function->getName().str());
    }
  }
  if (module.ifunc_empty()) return {};
  return Fail(ErrorCode::kCompileFailed,
              "{}: error: {} is an ifunc, which the CUDA driver cannot resolve",
              module.getModuleIdentifier(), module.ifunc_begin()->getName().str());
}

Result<bool> ResolveAliases(llvm::Module& module, const Step& step) {
  bool changed = false;
  for (llvm::GlobalAlias& alias : llvm::make_early_inc_range(module.aliases())) {
    llvm::Constant* target = alias.getAliasee();
    auto* object = llvm::dyn_cast<llvm::GlobalObject>(target->stripPointerCastsAndAliases());
    auto* function = llvm::dyn_cast_or_null<llvm::Function>(object);
    if (function == target && function->getCallingConv() != llvm::CallingConv::PTX_Kernel &&
        !alias.isWeakForLinker() && !function->isWeakForLinker()) {
      continue;
    }
    if (!alias.hasLocalLinkage() && object == nullptr) {
      return Fail(ErrorCode::kCompileFailed,
                  "{}: error: the alias {} points into a variable, which PTX cannot express",
                  module.getModuleIdentifier(), alias.getName().str());
    }
    if (!alias.hasLocalLinkage() && function != nullptr) {
      target = TakePlaceOf(alias, *function);
    } else if (!alias.hasLocalLinkage() && object->hasLocalLinkage()) {
      object->takeName(&alias);
      object->setLinkage(alias.getLinkage());
    } else if (!alias.hasLocalLinkage()) {
      step.Report(KILN_REPORT_RENAMED,
                  Fmt("{} {}", object->getName().str(), alias.getName().str()));
    }
    alias.replaceAllUsesWith(target);
    alias.eraseFromParent();
    changed = true;
  }
  return changed;
}

Status RefuseVectorsOfBits(const llvm::Module& module) {
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (!variable.hasInitializer() || !HasVectorOfBits(*variable.getInitializer())) continue;
    return Fail(ErrorCode::kCompileFailed,
                "{}: error: the initial value of {} has a vector whose elements are not whole "
                "bytes or are of an odd width, "
                "which would be written wrongly; give it as an integer",
                module.getModuleIdentifier(), variable.getName().str());
  }
  return {};
}

Status RefuseUnwritableVariables(const llvm::Module& module) {
  CycleFinder finder;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (!llvm::is_contained({0U, 1U, 3U, 4U, 5U}, variable.getAddressSpace())) {
      return Fail(ErrorCode::kCompileFailed,
                  "{}: error: {} is in address space {}, where PTX has no variables",
                  module.getModuleIdentifier(), variable.getName().str(),
                  variable.getAddressSpace());
    }
    if (const llvm::GlobalVariable* found = finder.From(variable)) {
      return Fail(ErrorCode::kCompileFailed,
                  "{}: error: the initial value of {} leads back to its own address, which LLVM "
                  "cannot write as PTX; store that address in a kernel",
                  module.getModuleIdentifier(), found->getName().str());
    }
  }
  return {};
}

}  // namespace kiln::ir
