// Tells the sources on which a faster way changes no instruction.
#pragma once

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// Whether all that the program can read is in its source, or in a few of the toolkit's headers.
bool IsSelfContained(const Step& step, const Program& program);

// -minimal leaves out the declarations of textures and of the runtime API. Code that uses them then
// fails, and is compiled again. Code that could test for them must not get the flag at all.
bool CanBeMinimal(const Step& step, const Program& program);

}  // namespace kiln::nvrtc
