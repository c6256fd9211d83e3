#include "kiln/cxx/lexer.h"

#include <algorithm>

#include "kiln/support/text.h"

namespace kiln::cxx {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// A backslash, to a compiler that reads trigraphs.
constexpr std::string_view kTrigraph = "?\?/";

// The size of the backslash and line ending that `text` starts with, or 0.
size_t ContinuationSize(std::string_view text) {
  if (text.starts_with("\\\n")) return 2;
  return text.starts_with("\\\r\n") ? 3 : 0;
}

bool IsMessage(std::string_view directive) {
  return directive == "error" || directive == "warning";
}

}  // namespace

void Lexer::SkipLine() { at_ = std::min(source_.find('\n', at_), source_.size()); }

// It counts as a blank, unless it could join what stands on its two sides into one token.
bool Lexer::SkipContinuation() {
  const char before = at_ > 0 ? source_[at_ - 1] : ' ';
  const size_t size = ContinuationSize(source_.substr(at_));
  at_ += std::max<size_t>(size, 1);
  const char after = Peek(0);
  if (size == 0) return false;
  if (IsWordCharacter(before)) return !IsWordCharacter(after) && !Contains("\"'(\\", {&after, 1});
  return !Contains("/#%<?", {&before, 1}) || IsSpace(after) || IsWordCharacter(after);
}

bool Lexer::SkipLineComment() {
  for (;; ++at_) {
    const size_t start = at_;
    SkipLine();
    std::string_view line = source_.substr(start, at_ - start);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (Contains(line, "\r")) return false;
    // Compilers differ on whether a backslash continues the line when blanks follow it.
    if (!line.ends_with('\\') || at_ == source_.size()) {
      return !Trim(line).ends_with('\\') && !Trim(line).ends_with(kTrigraph);
    }
  }
}

bool Lexer::SkipBlockComment() {
  const size_t end = source_.find("*/", at_ + 2);
  std::string_view text = source_.substr(at_, end - at_);
  at_ = end == kNowhere ? source_.size() : end + 2;
  if (end == kNowhere || Contains(text, kTrigraph)) return false;
  // A continuation could join "*" to "/".
  for (size_t at = 0; (at = text.find('\\', 1)) != kNowhere; text.remove_prefix(at)) {
    const std::string_view rest = Trim(text.substr(at + 1));
    const std::string_view gap(text.data() + at + 1, rest.data());
    const bool ends_line = gap.find_first_of("\r\n") != kNowhere;
    if (text[at - 1] == '*' && ends_line && (rest.starts_with('/') || rest.starts_with('\\'))) {
      return false;
    }
  }
  return true;
}

bool Lexer::SkipBlanks() {
  while (at_ < source_.size()) {
    const char c = source_[at_];
    if (c == '\n' && in_directive_) break;
    if (IsSpace(c)) {
      ++at_;
      if (c == '\n') at_line_start_ = true;
      if (c == '\r' && Peek(0) != '\n') return false;
    } else if (c == '\\') {
      if (!SkipContinuation()) return false;
    } else if (c == '/' && (Peek(1) == '/' || Peek(1) == '*')) {
      if (!(Peek(1) == '/' ? SkipLineComment() : SkipBlockComment())) return false;
    } else {
      break;
    }
  }
  return true;
}

bool Lexer::SkipQuoted() {
  const size_t start = at_;
  const char quote = source_[at_++];
  while (at_ < source_.size() && source_[at_] != '\n') {
    const char c = source_[at_];
    const size_t size = c == '\\' ? std::max<size_t>(ContinuationSize(source_.substr(at_)), 2) : 1;
    at_ = std::min(at_ + size, source_.size());
    if (c == quote) return !Contains(source_.substr(start, at_ - start), kTrigraph);
  }
  return false;
}

bool Lexer::SkipRawString() {
  const size_t open = std::min(source_.find('(', at_), source_.size());
  const std::string closer = Fmt("){}\"", source_.substr(at_ + 1, open - at_ - 1));
  const size_t end = source_.find(closer, open);
  at_ = end == kNowhere ? source_.size() : end + closer.size();
  return end != kNowhere;
}

bool Lexer::SkipDirective() {
  ++at_;
  in_directive_ = true;
  bool is_clear = true;
  Token token = Next();
  // A message may hold a lone apostrophe, which is harmless if nothing can lengthen the line.
  const std::string_view rest = source_.substr(at_, source_.find('\n', at_) - at_);
  if (IsMessage(token.text) && Trim(rest).find_first_of("/\\\"\r") == kNowhere) SkipLine();
  for (; token; token = Next()) is_clear = is_clear && token.kind != Token::kUnclear;
  in_directive_ = false;
  at_ = std::min(at_ + 1, source_.size());
  return is_clear;
}

Token::Kind Lexer::SkipToken() {
  const size_t start = at_;
  const char c = source_[at_];
  if (IsWordCharacter(c)) {
    const char separator = IsDigit(c) ? '\'' : '_';
    while (at_ < source_.size() && (IsWordCharacter(source_[at_]) || source_[at_] == separator)) {
      ++at_;
    }
    if (Peek(0) != '"' || !IsOneOf(source_.substr(start, at_ - start), "R LR uR UR u8R")) {
      return Token::kWord;
    }
    return SkipRawString() ? Token::kLiteral : Token::kUnclear;
  }
  if (c == '"' || c == '\'') return SkipQuoted() ? Token::kLiteral : Token::kUnclear;
  if (c == '#' && mode_ == kWholeDirectives && !in_directive_ && at_line_start_) {
    return SkipDirective() ? Token::kDirective : Token::kUnclear;
  }
  const char next = Peek(1);
  at_ += c == '#' && next == '#' ? 2 : 1;
  if (c == '#') return mode_ == kFlat || in_directive_ ? Token::kMark : Token::kUnclear;
  // Digraphs, trigraphs, and letters beyond ASCII.
  const bool is_odd = (c == '%' && (next == ':' || next == '>')) || (c == '<' && next == '%') ||
                      (c == '?' && next == '?') || static_cast<uint8_t>(c) > '~' || c == '\0';
  return is_odd ? Token::kUnclear : Token::kMark;
}

Token Lexer::Next() {
  if (!SkipBlanks()) return {Token::kUnclear, source_.substr(at_, 0)};
  if (at_ == source_.size() || source_[at_] == '\n') return {};
  const size_t start = at_;
  const Token::Kind kind = SkipToken();
  at_line_start_ = source_[at_ - 1] == '\n';
  return {kind, {source_.data() + start, at_ - start}};
}

Directive Directive::Of(std::string_view text) {
  Lexer lexer(text.substr(1), Lexer::kFlat);
  Directive directive = {lexer.Next().text};
  if (IsMessage(directive.name)) return directive;
  while (const Token token = lexer.Next()) directive.operands.push_back(token);
  return directive;
}

std::string_view HeaderName(std::span<const Token> tokens) {
  if (tokens.empty()) return "";
  if (tokens[0].text.starts_with('"'))
    return tokens[0].kind == Token::kLiteral ? tokens[0].text : "";
  const auto close = std::ranges::find(tokens, ">", &Token::text);
  if (tokens[0].text != "<" || close == tokens.end()) return "";
  return {tokens[0].text.begin(), close->text.end()};
}

std::string Spelling(std::span<const Token> tokens) {
  std::string text;
  for (const Token& token : tokens) text.append(text.empty() ? "" : " ").append(token.text);
  return text;
}

std::string JoinContinuedLines(std::string_view text) {
  return ReplaceAll(ReplaceAll(text, "\\\r\n", ""), "\\\n", "");
}

size_t FindWord(std::string_view text, std::string_view word) {
  for (size_t at = text.find(word); at != kNowhere; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || !IsWordCharacter(text[at - 1])) &&
        (end == text.size() || !IsWordCharacter(text[end]))) {
      return at;
    }
  }
  return kNowhere;
}

}  // namespace kiln::cxx
