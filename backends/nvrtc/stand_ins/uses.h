// Tells from a source's text whether it could tell the stand-ins from the real libcu++. All of it
// is pure.
#pragma once

#include <string_view>

#include "kiln/backends/nvrtc/source/survey.h"

namespace kiln::nvrtc {

// Whether the real headers may declare or define `name` where the stand-ins do not. A test compares
// this and the next function with every name in the real headers.
bool OnlyLibcudacxxHas(std::string_view name);
// Whether `name` may be one of cuda_fp16.h and its like, which some releases of libcu++ include.
bool FloatHeadersHave(std::string_view name);

// Succeeds if the source uses libcu++ only for its fixed-width integers, and in the declarations
// that TVM writes and never uses. `library_text` is that of the real headers.
Status CheckUsesOfLibcudacxx(const Survey& survey, std::string_view library_text);

}  // namespace kiln::nvrtc
