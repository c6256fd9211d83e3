// The flags that NVIDIA's two compilers of CUDA source spell alike.
#pragma once

#include "kiln/backends/common/flags.h"

namespace kiln {

void SpellCommonSourceFlags(const Step& step, Flags& flags);

}  // namespace kiln
