// What a program is made of, read to its last token. Three shortcuts start from this: --minimal,
// the stand-ins and spreading.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/cxx/lexer.h"

namespace kiln::nvrtc {

using cxx::Directive;
using cxx::Token;
using Words = std::vector<std::string_view>;

// Whether `word` matches one of the space-separated `patterns`. A `*` at either end of a pattern
// stands for any text.
bool MatchesAny(std::string_view word, std::string_view patterns);

// Exists only for a source whose own text shows every name that it can use: it pastes no tokens,
// has no pragma but `unroll`, and includes only a few well-known headers.
class Survey {
 public:
  // The error says what stands in the way. The result refers to `source`.
  static Result<Survey> Of(std::string_view source, const Strings& flags);

  Survey(Survey&&) = default;
  Survey& operator=(Survey&&) = default;
  ~Survey() = default;

  // A directive is one token here.
  const std::vector<Token>& tokens() const { return tokens_; }
  const Directive& DirectiveAt(size_t token) const { return directives_.at(token); }
  // One `define` for each -D flag, and one `undef` for each -U flag.
  const std::vector<Directive>& flag_directives() const { return flag_directives_; }
  // How often each identifier occurs, in any branch of a conditional, in a macro or in a flag.
  const std::unordered_map<std::string_view, size_t>& names() const { return names_; }
  size_t Count(std::string_view name) const;
  // Those of all branches, such as "<mma.h>".
  const Strings& includes() const { return includes_; }

 private:
  Survey() = default;
  Status Check(const Directive& directive);
  void CountName(const Token& token);

  std::vector<Token> tokens_;
  std::unordered_map<size_t, Directive> directives_;
  std::vector<Directive> flag_directives_;
  std::unordered_map<std::string_view, size_t> names_;
  Strings includes_;
  std::deque<std::string> flag_lines_;  // `flag_directives_` refer to these.
};

// As `Survey::Of`, if the program's options bring in no further text.
Result<Survey> SurveyProgram(const Step& step, const Program& program);

}  // namespace kiln::nvrtc
