#include <fmt/format.h>

#include "kiln/support/text.h"

namespace kiln {

std::string FormatArguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace kiln
