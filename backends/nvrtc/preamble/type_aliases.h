// Moves a generator's type aliases from among the includes of a preamble to after it, so that
// kernels which differ only in their element types share one precompiled file. CuPy's are such.
//
// As with a tuner's macros, each alias is a placeholder in the preamble that is an error wherever
// it is expanded. What only the preprocessor does with a name is found by the headers' text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

struct MovedAliases {
  std::string preamble;      // With the same lines, and a placeholder for each alias.
  std::string declarations;  // For the start of the body.
  Strings names;
  Strings words;  // The names and the keywords of arithmetic types. None may be a macro.

  // Whether a directive in the text defines, undefines or tests one of the words.
  bool AreTouchedBy(std::string_view text) const;
};

// Nothing unless all the code of the preamble is lines such as `typedef unsigned int T;`, of
// arithmetic types, outside conditionals, and with names that are not `pinned`.
std::optional<MovedAliases> MoveAliases(const Program& program, size_t preamble_size,
                                        const Strings& pinned);

}  // namespace kiln::nvrtc
