// Moves a generator's type aliases from among the includes of a preamble to after it, so that
// kernels which differ only in their element types share one precompiled file. CuPy's are such.
//
// The compile that makes the file proves the move. Where each alias stood, a probe compiles only
// between two declarations at global scope. From there on the alias is a placeholder, as a tuner's
// macro is. The caller checks that no header inspects the name without expanding it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/support/text.h"

namespace kiln::nvrtc {

struct MovedAliases {
  std::string preamble;      // With the same line numbers, and a placeholder for each alias.
  std::string declarations;  // For the start of the body.
  Strings names;
};

// Nothing unless all the code of the preamble is lines such as `typedef unsigned int T;`, of
// arithmetic types, outside conditionals, and with names that are not `pinned`.
std::optional<MovedAliases> MoveAliases(std::string_view preamble, const Strings& pinned);

}  // namespace kiln::nvrtc
