// Moves a tuner's macros from before a preamble to after it, so that candidates which differ only
// in their values share one precompiled file.
//
// In the preamble each such macro stands for a placeholder that is an error wherever it is
// expanded. That catches a header which pastes the name together. One which spells it out is found
// by its text.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// `@` is no token. The call that is never closed is an error even in a macro's argument that only
// becomes a string.
inline constexpr std::string_view kPlaceholder = "@ __kiln_unclosed(";

// Not a reserved name, nor one of the few others that NVRTC's built-in header may test.
bool IsUsersName(std::string_view name);

struct MovedMacros {
  Program program;          // With the placeholder as the value of each.
  Strings names;            // Sorted.
  std::string definitions;  // Their real values, as directives for the start of the body.
};

// Takes -D flags, and #define lines before any other directive or code, that give a simple value to
// a name which is not `pinned`, and which neither the preamble nor another flag mentions.
MovedMacros MoveMacros(const Program& program, size_t preamble_size, const Strings& pinned);

}  // namespace kiln::nvrtc
