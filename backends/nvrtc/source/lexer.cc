#include "kiln/backends/nvrtc/source/lexer.h"

#include "kiln/support/text.h"

namespace kiln::nvrtc {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

}  // namespace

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

size_t Lexer::ContinuationSize() const {
  if (At("\\\n")) return 2;
  return At("\\\r\n") ? 3 : 0;
}

bool Lexer::SkipComment() {
  const bool is_block = At("/*");
  const size_t end = source_.find(is_block ? "*/" : "\n", at_ + 2);
  const std::string_view text = source_.substr(at_, end - at_);
  at_ = end == kNowhere ? source_.size() : end + (is_block ? 2 : 0);
  // A backslash at the end of a line can extend a line comment, or join "*" to "/".
  if (!is_block) return !Trim(text).ends_with('\\') && !Contains(Trim(text), "\r");
  return end != kNowhere && !Contains(text, "*\\");
}

bool Lexer::SkipQuoted() {
  const char quote = source_[at_++];
  while (at_ < source_.size() && source_[at_] != '\n') {
    const size_t continuation = ContinuationSize();
    const char c = source_[at_];
    at_ = std::min(at_ + std::max<size_t>(continuation, c == '\\' ? 2 : 1), source_.size());
    if (c == quote) return true;
  }
  return false;
}

bool Lexer::SkipRawString() {
  const size_t open = source_.find('(', at_);
  if (open == kNowhere) return false;
  const std::string closer = Fmt("){}\"", source_.substr(at_ + 1, open - at_ - 1));
  const size_t end = source_.find(closer, open);
  if (end == kNowhere) return false;
  at_ = end + closer.size();
  return true;
}

Token::Kind Lexer::SkipWord() {
  const size_t start = at_;
  const bool is_number = IsDigit(source_[at_]);
  while (at_ < source_.size() && (IsWordCharacter(source_[at_]) || (is_number && At("'")))) ++at_;
  if (!At("\"") || !IsOneOf(source_.substr(start, at_ - start), "R LR uR UR u8R")) {
    return Token::kWord;
  }
  return SkipRawString() ? Token::kLiteral : Token::kUnclear;
}

bool Lexer::SkipDirective() {
  while (at_ < source_.size()) {
    if (const size_t size = ContinuationSize(); size > 0) {
      // It could join the two characters that start a comment.
      if (source_[at_ - 1] == '/') return false;
      at_ += size;
    } else if (At("//") || At("/*")) {
      if (!SkipComment()) return false;
    } else if (At("\"") || At("'")) {
      if (!SkipQuoted()) return false;
    } else if (IsWordCharacter(source_[at_])) {
      if (SkipWord() == Token::kUnclear) return false;
    } else if (At("\\") || (At("\r") && !At("\r\n"))) {
      return false;
    } else if (source_[at_++] == '\n') {
      break;
    }
  }
  return true;
}

Token Lexer::Next() {
  while (at_ < source_.size()) {
    if (At("//") || At("/*")) {
      if (!SkipComment()) return {Token::kUnclear};
    } else if (At("\r") && !At("\r\n")) {
      ++at_;
      return {Token::kUnclear};
    } else if (IsSpace(source_[at_])) {
      if (source_[at_++] == '\n') at_line_start_ = true;
    } else {
      break;
    }
  }
  if (at_ == source_.size()) return {};
  const size_t start = at_;
  Token::Kind kind = Token::kMark;
  if (At("#") && at_line_start_) {
    kind = SkipDirective() ? Token::kDirective : Token::kUnclear;
  } else if (At("\"") || At("'")) {
    kind = SkipQuoted() ? Token::kLiteral : Token::kUnclear;
  } else if (IsWordCharacter(source_[at_])) {
    kind = SkipWord();
  } else {
    if (At("\\") || At("#") || At("%:") || At("<%") || At("%>") || At("??")) kind = Token::kUnclear;
    ++at_;
  }
  at_line_start_ = kind == Token::kDirective;
  return {kind, source_.substr(start, at_ - start)};
}

}  // namespace kiln::nvrtc
