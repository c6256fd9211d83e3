// Walks and edits the text of IR without parsing it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "kiln/support/text.h"

namespace kiln::ir {

inline bool IsInWord(char c) { return IsWordCharacter(c) || c == '.' || c == '-' || c == '+'; }
inline bool IsSigil(char c) { return Contains("%@!#$^", std::string_view(&c, 1)); }

// Calls `visit` with each keyword, number, name and punctuation mark, and all the text from its
// start. Comments, strings and labels are passed over, so a quoted name is only its sigil. `visit`
// returns how many characters it has dealt with, or 0.
template <class Visit>
void ForEachToken(std::string_view text, Visit visit) {
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == ';' || c == '"') {
      at = std::min(text.find(c == ';' ? '\n' : '"', at + 1), text.size()) + 1;
      continue;
    }
    if (c == '/' && text.substr(at).starts_with("/*")) {
      at = std::min(text.find("*/", at + 2), text.size()) + 2;
      continue;
    }
    size_t end = at + 1;
    const bool is_word = !IsSpace(c) && (IsInWord(c) || IsSigil(c));
    while (is_word && end < text.size() && IsInWord(text[end])) ++end;
    if (!IsSpace(c) && !(is_word && text.substr(end).starts_with(':'))) {
      end = std::max(end, at + visit(text.substr(at, end - at), text.substr(at)));
    }
    at = end;
  }
}

// The same for keywords and numbers alone.
template <class Visit>
void ForEachWord(std::string_view text, Visit visit) {
  ForEachToken(text, [&](std::string_view token, std::string_view rest) -> size_t {
    return IsInWord(token[0]) && token[0] != '$' ? visit(token, rest) : 0;
  });
}

// 1 for a token that opens a bracket of any kind, -1 for one that closes it, and otherwise 0.
inline int DepthChange(std::string_view token) {
  return static_cast<int>(IsOneOf(token, "( [ { <")) - static_cast<int>(IsOneOf(token, ") ] } >"));
}

// Copies a text, with parts replaced from left to right.
class Editor {
 public:
  explicit Editor(std::string_view text) : rest_(text) {}
  void Replace(std::string_view part, std::string_view with) {
    const auto before = static_cast<size_t>(part.data() - rest_.data());
    done_.append(rest_.substr(0, before)).append(with);
    rest_.remove_prefix(before + part.size());
  }
  std::string Finish() { return std::move(done_.append(rest_)); }

 private:
  std::string done_;
  std::string_view rest_;
};

}  // namespace kiln::ir
