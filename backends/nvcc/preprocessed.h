// Reads the output of the host compiler's preprocessor. All of it is pure.
//
// A `quoted_name` is a file's name as line markers spell it, with its quotes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kiln/support/text.h"

namespace kiln::nvcc {

std::string QuotedName(std::string_view name);

// Where a preprocessed source is past an include of its own.
struct PreambleEnd {
  size_t offset = 0;  // In the preprocessed text: the start of the marker that leads back.
  size_t line = 0;    // The line of the source that comes next.
};
// The last such place in the text.
std::optional<PreambleEnd> FindPreambleEnd(std::string_view text, std::string_view quoted_name);

// Changes a file's name in the line markers, and nowhere else.
std::string RenameInMarkers(std::string_view text, std::string_view from, std::string_view to);

// Whether the file itself, and not only what it includes, adds a token to the text.
bool HasCodeOf(std::string_view text, std::string_view quoted_name);

// Each file that the texts include, once and in order, as KILN_REPORT_INCLUDED has them.
Strings IncludedFiles(std::span<const std::string> texts);

// The text before that line.
std::string_view LinesBefore(std::string_view source, size_t line);

// From the output of -dD, directives that define the same macros again. A macro of a system header
// stays one, since the preprocessor marks what such a macro expands to.
std::string MacrosOf(std::string_view dump);

// Directives that open as many conditionals as `text` leaves open.
std::string OpenConditionals(std::string_view text);

}  // namespace kiln::nvcc
