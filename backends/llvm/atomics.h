// Writes atomic instructions as PTX, where a compiler would drop their ordering or their scope.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <cstdint>

#include "kiln/support/arch.h"

namespace kiln::ir {

// What each loses was measured on LLVM 22 and on libNVVM 12.9 to 13.5.
enum class CodeGenerator : uint8_t {
  kLlvm,        // Makes each atomicrmw relaxed, with the device's scope.
  kModernNvvm,  // Also drops the scope of cmpxchg, and an acquiring load whose value is unused.
  kOldNvvm,     // Also makes cmpxchg relaxed, and refuses fences and ordered loads and stores.
};

bool NeedsLowering(const llvm::Instruction& instruction, CodeGenerator generator);

// The address space that the instruction's pointer is known to point into; 0 if that is unknown.
unsigned KnownSpaceOf(const llvm::Instruction& atomic);

// Replaces the instruction by inline assembly, within a loop where PTX has no such operation. The
// pointer is only cast, and then turned into an integer. Returns false, and changes nothing, for a
// type, an alignment or an address space that PTX has no atomics for. In local memory it becomes a
// plain access.
bool LowerAtomic(llvm::Instruction& atomic, unsigned known_space, const Arch& arch);

// Lowers each instruction that needs it. The error quotes one that cannot be lowered.
Status LowerAtomics(llvm::Module& module, CodeGenerator generator, const Arch& arch);

}  // namespace kiln::ir
