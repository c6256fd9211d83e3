// Finds what a text does with names that may be macros.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "kiln/support/text.h"

namespace kiln::cxx {

struct NameUses {
  // Adds what `text` does with any of the `names`. Where the text does not show that, it counts as
  // a use of each name that it could mean.
  void Add(std::string_view text, const Strings& names);

  std::set<std::string> written;  // Anywhere but in a comment.
  // Those of them that the preprocessor may define, undefine, test, push or pop.
  std::set<std::string> inspected;
};

}  // namespace kiln::cxx
