#include "kiln/artifact/ptx_tokens.h"

#include <array>
#include <charconv>

#include "kiln/support/text.h"

namespace kiln {

std::string_view PtxTokens::Next() {
  const std::string_view previous = token_;
  SkipBlanks();
  const size_t start = end_;
  if (end_ < text_.size()) {
    const char first = text_[end_++];
    if (first == '"') SkipPast("\"");
    if (IsWordCharacter(first) || first == '.' || first == '%') {
      // A dot continues a number or an instruction, but starts the next of ".ptr.global".
      while (end_ < text_.size() &&
             (IsWordCharacter(text_[end_]) || (text_[end_] == '.' && first != '.'))) {
        ++end_;
      }
    }
  }
  token_ = text_.substr(start, end_ - start);
  return previous;
}

uint32_t PtxTokens::Number() {
  std::string_view digits = Next();
  const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
  if (is_hex) digits.remove_prefix(2);
  uint32_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, is_hex ? 16 : 10);
  return value;
}

Dim3 PtxTokens::Size() {
  std::array<uint32_t, 3> size = {Number(), 1, 1};
  for (size_t i = 1; i < size.size() && Accept(","); ++i) size[i] = Number();
  return {size[0], size[1], size[2]};
}

void PtxTokens::SkipPast(std::string_view mark) {
  const size_t found = text_.find(mark, end_);
  end_ = found == std::string_view::npos ? text_.size() : found + mark.size();
}

void PtxTokens::SkipBlanks() {
  while (end_ < text_.size()) {
    if (IsSpace(text_[end_])) {
      ++end_;
    } else if (text_[end_] == '/' && text_.substr(end_).starts_with("//")) {
      SkipPast("\n");
    } else if (text_[end_] == '/' && text_.substr(end_).starts_with("/*")) {
      SkipPast("*/");
    } else {
      return;
    }
  }
}

}  // namespace kiln
