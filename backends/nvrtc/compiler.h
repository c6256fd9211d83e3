// Compiles a program to what nvcc would accept, by the shortcuts that are known to change nothing.
#pragma once

#include <optional>

#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/backends/nvrtc/preamble/precompiler.h"
#include "kiln/backends/nvrtc/stand_ins/stand_ins.h"

namespace kiln::nvrtc {

// What the shortcuts remember from one compile to the next.
struct ShortcutState {
  Precompiler precompiler;
  StandIns stand_ins;
};

// Leaves in `program` what was compiled last. A failure is always that of a plain compile. Gives
// nothing if the step must run again, once another worker has made a file that it needs.
std::optional<Compiled> CompileProgram(const Step& step, const Library& library,
                                       ShortcutState& state, Program& program);

}  // namespace kiln::nvrtc
