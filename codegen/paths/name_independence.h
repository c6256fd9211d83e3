// Shows that a compile gives the same code under any name of its source.
#pragma once

#include "kiln/codegen/source.h"
#include "kiln/support/text.h"

namespace kiln {

// Kiln's stand-in for a random file name.
inline constexpr std::string_view kStableStem = "kiln-temporary";

// True only if the compile cannot have seen the source's name or date, in any branch, through any
// chain of macros, token pasting included. (In a header, a name that is pasted from pieces of three
// letters or fewer goes unseen.) A compiler can fold the name into a number, as in
// sizeof(__FILE__), so its output does not show this.
//
// `flags` are the tool's own, and `files_read` are the absolute paths of all that the compile read.
// Each file is read once for as long as its stamp stays. Thread-safe.
// Only the folder of the name may vary, unless the file's own name is random or `is_file_renamed`.
bool IsIndependentOfName(const Source& source, const Strings& flags, const Strings& files_read,
                         bool is_file_renamed = false);

// How PTX spells a string: as a list of numbers.
std::string AsPtxNumbers(std::string_view text);

}  // namespace kiln
