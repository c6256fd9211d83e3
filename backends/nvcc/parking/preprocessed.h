// Reads the output of the host compiler's preprocessor. All of it is pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln::nvcc {

// Where a preprocessed source is past its last include.
struct PreambleEnd {
  size_t offset = 0;  // In the preprocessed text: the start of the line after a line marker.
  size_t line = 0;    // The line of the source that comes next.
};
// `quoted_name` is the source's, as line markers spell it.
std::optional<PreambleEnd> FindPreambleEnd(std::string_view text, std::string_view quoted_name);

// The text before that line.
std::string_view LinesBefore(std::string_view source, size_t line);

// From the output of -dD, directives that define the same macros again. A macro of a system header
// stays one, since the preprocessor marks what such a macro expands to.
std::string MacrosOf(std::string_view dump);

// Directives that open as many conditionals as `text` leaves open.
std::string OpenConditionals(std::string_view text);

}  // namespace kiln::nvcc
