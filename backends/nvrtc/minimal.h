// Decides when NVRTC's --minimal changes nothing but the time that a compile takes.
#pragma once

#include <string_view>

#include "kiln/backends/nvrtc/source/survey.h"

namespace kiln::nvrtc {

// Whether --minimal may remove or change what `name` means. The flag leaves out textures, surfaces
// and the runtime API. A test compares this with every name in NVRTC's built-in header.
bool MinimalAffects(std::string_view name);

// The error says why the program must not get the flag.
Status AllowMinimal(const Step& step, const Library& library, const Survey& survey);

}  // namespace kiln::nvrtc
