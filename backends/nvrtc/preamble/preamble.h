// Finds where a source can be cut, so that its start can be precompiled as a header.
//
// Only text that means the same in a header is taken: directives, aliases, types and templates. A
// function or variable ends the preamble, because NVRTC warns about an unused one only in the main
// file. So does any text that the lexer might read differently from a compiler.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/result.h"

namespace kiln::nvrtc {

struct Cut {
  size_t offset = 0;             // The start of a line that follows an #include.
  size_t open_conditionals = 0;  // Each is in its first branch.
  bool follows_code = false;     // More than directives stands before it.
};

// At most 16, the shortest first. Sources whose preambles differ only late have their early cuts in
// common.
std::vector<Cut> FindCuts(std::string_view source);

// A line for the text of `HeaderOf` that compiles only between two declarations at global scope. A
// header may leave anything open, and only the compiler can tell. Each has its own `number`,
// from 1.
std::string ScopeProbe(size_t number);
// Stands in the message of a probe that fails.
inline constexpr std::string_view kScopeProbeName = "__kiln_scope";

// The text before the cut, as a header that compiles only if it leaves nothing open. Its lines have
// the file's `name`, unless that is empty.
std::string HeaderOf(std::string_view preamble, const Cut& cut, std::string_view name);
// A main file that includes that header, has the directives of `definitions`, and goes on from the
// cut with the same line numbers.
std::string BodyAt(std::string_view source, const Cut& cut, std::string_view header_name,
                   std::string_view definitions = "");

// Fails if the text could tell that a preamble includes it, and not the main file. `has_counter` is
// whether the compiler may define __COUNTER__, which every copy of libcu++ tests for.
Status CheckHeaderText(std::string_view name, std::string_view text, bool has_counter);

}  // namespace kiln::nvrtc
