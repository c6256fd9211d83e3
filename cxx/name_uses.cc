#include "kiln/cxx/name_uses.h"

#include "kiln/cxx/lexer.h"

namespace kiln::cxx {
namespace {

// Whether the operand that `tokens` start with is of that kind, and no macro pastes it together.
bool StartsWithOperand(std::span<const Token> tokens, Token::Kind kind) {
  if (!tokens.empty() && tokens[0].text == "(") tokens = tokens.subspan(1);
  return !tokens.empty() && tokens[0].kind == kind && (tokens.size() < 2 || tokens[1].text != "##");
}

// The first `inspected` tokens are operands of the preprocessor, whatever stands before them.
void AddTokens(NameUses& uses, std::span<const Token> tokens, size_t inspected,
               const Strings& names) {
  for (size_t i = 0; i < tokens.size(); ++i) {
    const auto [kind, text] = tokens[i];
    if (kind == Token::kMark) continue;
    const bool tests = text == "defined" && inspected > 0;
    bool may_mean_any = false;
    if (tests || text == "push_macro" || text == "pop_macro") {
      may_mean_any =
          !StartsWithOperand(tokens.subspan(i + 1), tests ? Token::kWord : Token::kLiteral);
    }
    const auto follows = [&](size_t distance) {
      return i >= distance && IsOneOf(tokens[i - distance].text, "defined push_macro pop_macro");
    };
    for (const std::string& name : names) {
      if (!may_mean_any && !(kind == Token::kLiteral ? ContainsWord(text, name) : text == name)) {
        continue;
      }
      uses.written.insert(name);
      // A literal may be the operand of _Pragma.
      if (may_mean_any || i < inspected || follows(1) || follows(2) || Contains(text, "_macro")) {
        uses.inspected.insert(name);
      }
    }
  }
}

}  // namespace

void NameUses::Add(std::string_view text, const Strings& names) {
  if (names.empty()) return;
  std::vector<Token> code;
  bool is_clear = true;
  Lexer lexer(WithoutBom(text));
  while (const Token token = lexer.Next()) {
    is_clear = is_clear && token.kind != Token::kUnclear;
    if (token.kind != Token::kDirective) {
      code.push_back(token);
      continue;
    }
    const auto [name, operands] = Directive::Of(token.text);
    if (name == "include" && !HeaderName(operands).empty()) continue;
    AddTokens(*this, operands, name == "define" ? 1 : operands.size(), names);
  }
  AddTokens(*this, code, 0, names);
  if (is_clear) return;
  const std::string joined = JoinContinuedLines(text);
  for (const std::string& name : names) {
    if (!ContainsWord(joined, name)) continue;
    written.insert(name);
    inspected.insert(name);
  }
}

}  // namespace kiln::cxx
