// With a parked front end, preprocessing is a fifth of a compile. So meanwhile Kiln guesses its
// result from the preamble's macros, and compiles that. The guess counts only if it proves exact.
#pragma once

#include <string>

#include "kiln/backends/nvcc/plan/plan.h"
#include "kiln/support/hash.h"

namespace kiln::nvcc {

class Guess {
 public:
  // What one compile has in hand. Its `plan` has one preprocessor command.
  struct Source {
    const Plan& plan;
    std::string_view text;
    std::string quoted_name;
    std::string temp;
  };

  // Preprocesses the source's preamble once more, for its macros.
  static Result<Guess> Learn(const Source& source, std::string_view preprocessed);

  // Whether the source has the same flags and the same first lines.
  bool IsLikelyToFit(const Source& source) const;
  Result<std::string> Preprocess(const Source& source) const;

 private:
  Digest flags_;
  std::string first_lines_;
  // What follows those, up to the last include. The preprocessor has skipped those includes, like
  // the one under `#ifdef ENABLE_BF16` in TileLang's sources.
  std::string skipped_includes_;
  std::string macros_;
  std::string preamble_;  // Preprocessed, with the marker that leads back to the source.
  std::string quoted_name_;
};

}  // namespace kiln::nvcc
