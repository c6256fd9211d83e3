// Turns values, as people type them, into one canonical text a type.
#pragma once

#include <string_view>

#include "kiln/config/option.h"
#include "kiln/config/option_table.h"

namespace kiln {

struct ValueContext {
  std::string_view folder;   // What a relative path is relative to; empty leaves it relative.
  std::string_view home;     // What "~" stands for.
  bool is_variable = false;  // One string holds a whole list.
};

// One item for a scalar; none for a path or text that is empty. The error says what was expected.
Result<Strings> ParseValue(const OptionSpec& spec, const Option& given,
                           const ValueContext& context = {});

// "A=1,B=2" is two macros, and "PAIR=1,2" one.
Strings SplitMacros(std::string_view text, char separator);

// A canonical value for people to read, with any password hidden.
std::string ShowValue(const OptionSpec& spec, const Strings& values);

}  // namespace kiln
