// Just enough of a C++ lexer to find directives and statement boundaries.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::nvrtc {

struct Token {
  enum Kind : uint8_t {
    kEnd,
    kWord,       // An identifier, keyword or number.
    kLiteral,    // A string or character.
    kMark,       // One character of punctuation.
    kDirective,  // From # through the end of its line, continuations and comments included.
    kUnclear,    // Something that this lexer might read differently from a compiler.
  };

  Kind kind = kEnd;
  std::string_view text;
};

// Without each backslash that ends a line, and that line ending.
std::string JoinContinuedLines(std::string_view text);

// Where `word` first stands with no letter, digit or underscore next to it, or `npos`.
size_t FindWord(std::string_view text, std::string_view word);
inline bool ContainsWord(std::string_view text, std::string_view word) {
  return FindWord(text, word) != std::string_view::npos;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  // Skips blanks and comments.
  Token Next();
  size_t offset() const { return at_; }

 private:
  bool At(std::string_view text) const {
    return at_ < source_.size() && source_[at_] == text[0] && source_.substr(at_).starts_with(text);
  }
  size_t ContinuationSize() const;
  // Each returns false for text that is unclear.
  bool SkipComment();
  bool SkipQuoted();
  bool SkipRawString();
  bool SkipDirective();
  Token::Kind SkipWord();

  std::string_view source_;
  size_t at_ = 0;
  bool at_line_start_ = true;
};

}  // namespace kiln::nvrtc
