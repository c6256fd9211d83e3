// Kiln's lexer of C++. It expands no macro and reads every branch of a conditional. Where a
// compiler might read the text in another way, it says so and goes on. All results refer to the
// given text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::cxx {

struct Token {
  enum Kind : uint8_t {
    kEnd,
    kWord,       // An identifier, keyword or number.
    kLiteral,    // A string or character.
    kMark,       // One character of punctuation, or ##.
    kDirective,  // From # through the end of its line, continuations and comments included.
    kUnclear,    // Something that this lexer might read differently from a compiler.
  };

  explicit operator bool() const { return kind != kEnd; }

  Kind kind = kEnd;
  std::string_view text;
};

class Lexer {
 public:
  // With `kFlat`, the tokens of a directive come one by one like any others.
  enum Mode : uint8_t { kWholeDirectives, kFlat };

  explicit Lexer(std::string_view source, Mode mode = kWholeDirectives)
      : source_(source), mode_(mode) {}

  // Skips blanks and comments.
  Token Next();
  // Goes to the end of the line, whatever stands before it.
  void SkipLine();
  size_t offset() const { return at_; }

 private:
  char Peek(size_t ahead) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  // These return false for text that is unclear.
  bool SkipBlanks();
  bool SkipContinuation();
  bool SkipLineComment();
  bool SkipBlockComment();
  bool SkipQuoted();
  bool SkipRawString();
  bool SkipDirective();
  Token::Kind SkipToken();

  std::string_view source_;
  Mode mode_;
  size_t at_ = 0;
  bool at_line_start_ = true;
  bool in_directive_ = false;
};

struct Directive {
  // `text` starts with the #.
  static Directive Of(std::string_view text);

  // 1 if it opens a conditional, -1 if it closes one, and otherwise 0.
  int DepthChange() const {
    return name == "endif" ? -1 : static_cast<int>(name.starts_with("if"));
  }

  std::string_view name;        // "define"
  std::vector<Token> operands;  // None for #error and #warning, whose text is no code.
};

// The <name> or "name" that `tokens` start with, delimiters included. Empty if they start
// otherwise.
std::string_view HeaderName(std::span<const Token> tokens);
// The tokens, with one space between each two.
std::string Spelling(std::span<const Token> tokens);

// The rest is a plain search, which also finds what stands in comments and literals.

// Without each backslash that ends a line, and that line ending.
std::string JoinContinuedLines(std::string_view text);
// Where `word` first stands with no letter, digit or underscore next to it, or `npos`.
size_t FindWord(std::string_view text, std::string_view word);
inline bool ContainsWord(std::string_view text, std::string_view word) {
  return FindWord(text, word) != std::string_view::npos;
}

}  // namespace kiln::cxx
