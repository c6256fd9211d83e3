// Splits PTX into words, strings and single punctuation marks, without its comments.
#pragma once

#include <cstdint>
#include <string_view>

#include "kiln/artifact/artifact.h"

namespace kiln {

class PtxTokens {
 public:
  explicit PtxTokens(std::string_view text) : text_(text) { Next(); }

  // The token that `Next` will return. It is empty at the end of the text.
  std::string_view peek() const { return token_; }
  size_t offset() const { return end_ - token_.size(); }

  std::string_view Next();
  // Takes the next token if it is this one.
  bool Accept(std::string_view token) { return token_ == token && !Next().empty(); }
  // 0 if the next token is no number.
  uint32_t Number();
  // One to three numbers.
  Dim3 Size();

 private:
  void SkipPast(std::string_view mark);
  void SkipBlanks();

  std::string_view text_;
  std::string_view token_;
  size_t end_ = 0;
};

}  // namespace kiln
