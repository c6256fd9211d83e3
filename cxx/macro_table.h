// Tells which words the expansion of a text might hold, without knowing which branches are taken.
//
// The answer errs on the side of too many: every definition of a macro counts, and ## may join any
// of the words that were reached.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "kiln/support/text.h"

namespace kiln::cxx {

// What a run of tokens offers to the preprocessor.
struct Vocabulary {
  Strings words;   // Without a macro's parameters.
  Strings quoted;  // The words in its strings, which _Pragma turns into tokens.
  // For each ##, a part of every word that it can make. It is empty if both sides are parameters.
  Strings pasted;
};

// One file, as the preprocessor sees it.
struct MacroSummary {
  // Nothing if the text is unclear to the lexer.
  static std::optional<MacroSummary> Of(std::string_view text);

  std::vector<std::pair<std::string, Vocabulary>> definitions;
  Vocabulary code;        // What may be expanded for the compiler.
  Vocabulary conditions;  // What may be expanded by #if and #elif.
};

// Thread-safe once it is filled.
class MacroTable {
 public:
  void Add(std::shared_ptr<const MacroSummary> file);

  // The words of `roots`, and all that their expansion might hold. That includes each macro, and
  // each of the `built_in` names, that pasting might make. The result refers to the arguments and
  // to this table.
  std::unordered_set<std::string_view> Reach(const std::vector<const Vocabulary*>& roots,
                                             const Strings& built_in) const;

 private:
  std::vector<std::shared_ptr<const MacroSummary>> files_;
  std::unordered_map<std::string_view, std::vector<const Vocabulary*>> macros_;
};

}  // namespace kiln::cxx
