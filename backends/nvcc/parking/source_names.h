// Lets a parked front end compile a source of another name than the one that it was started for.
// preload/memory.c does the other half.
#pragma once

#include "kiln/backends/nvcc/plan/plan.h"

namespace kiln::nvcc {

// The command with placeholders for its source's name and path.
Command WithPlaceholders(Command front_end);

// What is to be written over the placeholders. Empty if the names do not fit, or if `IsIdOf` could
// not check them.
std::string NamesFor(const Command& front_end);

// Whether a module's id derives from the name and the path in this command.
bool IsIdOf(std::string_view module_id, const Command& front_end);

}  // namespace kiln::nvcc
