#include "kiln/backends/llvm/symbols.h"

#include <llvm/IR/Intrinsics.h>

#include <algorithm>

namespace kiln::ir {
namespace {

bool IsKernel(const llvm::Function& function) {
  // Reading a module has turned its "kernel" annotations into the calling convention.
  return !function.isDeclaration() && function.getCallingConv() == llvm::CallingConv::PTX_Kernel;
}

std::string LegalName(const llvm::GlobalValue& value) {
  std::string name = value.getName().str();
  if (name.empty() || name.starts_with("llvm.")) return name;
  std::ranges::replace_if(name, std::not_fn(IsWordCharacter), '_');
  return IsDigit(name[0]) || name == "_" || name == "$" ? "_" + name : name;
}

}  // namespace

bool HasIllegalNames(const llvm::Module& module, bool with_local) {
  return std::ranges::any_of(module.global_values(), [&](const llvm::GlobalValue& value) {
    const bool is_string = value.getName().starts_with(".str");
    return (!value.hasLocalLinkage() || (with_local && !is_string)) &&
           LegalName(value) != value.getName();
  });
}

void PublishSymbols(llvm::Module& module, const Step& step) {
  for (llvm::Function& function : module) {
    if (IsKernel(function)) function.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
  for (llvm::GlobalValue& value : module.global_values()) {
    const std::string old = value.getName().str();
    std::string name = LegalName(value);
    if (name == old) continue;
    while (module.getNamedValue(name) != nullptr) name += '_';
    value.setName(name);
    if (!value.hasLocalLinkage()) step.Report(KILN_REPORT_RENAMED, Fmt("{} {}", name, old));
  }
  for (const llvm::Function& function : module) {
    if (IsKernel(function)) step.Report(KILN_REPORT_KERNEL, function.getName().str());
  }
}

std::vector<llvm::GlobalValue*> Roots(llvm::Module& module) {
  constexpr unsigned kSharedSpace = 3;
  std::vector<llvm::GlobalValue*> roots;
  for (llvm::Function& function : module) {
    if (IsKernel(function)) roots.push_back(&function);
  }
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.hasName() && !variable.isDeclaration() && !variable.hasLocalLinkage() &&
        variable.getAddressSpace() != kSharedSpace && !variable.getName().starts_with("llvm.")) {
      roots.push_back(&variable);
    }
  }
  return roots;
}

StepStatus CheckIntrinsics(const llvm::Module& module) {
  for (const llvm::Function& function : module) {
    if (function.getName().starts_with("llvm.") && !function.use_empty() &&
        function.getIntrinsicID() == llvm::Intrinsic::not_intrinsic) {
      return Decline("it calls {}, which LLVM 22 does not have", function.getName().str());
    }
  }
  return {};
}

}  // namespace kiln::ir
