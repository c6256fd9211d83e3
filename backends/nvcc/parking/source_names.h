// Lets a parked front end compile a source of another name than the one that it was started for.
// preload/memory.c does the other half.
#pragma once

#include "kiln/backends/nvcc/plan/plan.h"

namespace kiln::nvcc {

// The command with placeholders for its source's name and path.
Command WithPlaceholders(Command front_end);

// What is to be written over the placeholders. Empty if the names do not fit, or if
// `StartOfModuleId` would not be right for them.
std::string NamesFor(const Command& front_end);

// The part of a module's id that derives from the source's name and path: _78ec21c9_4_k_cu_ for
// /tmp/k.cu. The rest is a word from the first external definition.
std::string StartOfModuleId(const Command& front_end);

}  // namespace kiln::nvcc
