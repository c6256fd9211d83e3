#include "kiln/backends/nvrtc/preamble/type_aliases.h"

#include <algorithm>

#include "kiln/backends/nvrtc/preamble/tuning_macros.h"
#include "kiln/backends/nvrtc/source/lexer.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kTypeKeywords = "bool char short int long signed unsigned float double";

// The words of such a line, of which the last is the alias. None for any other line.
Strings WordsOfAlias(std::string_view line) {
  line = Trim(line);
  if (!line.ends_with(';')) return {};
  const Strings words = Split(line.substr(0, line.size() - 1), " \t");
  const auto is_keyword = [](const std::string& word) { return IsOneOf(word, kTypeKeywords); };
  const bool is_alias = words.size() > 2 && words[0] == "typedef" && IsUsersName(words.back()) &&
                        !IsDigit(words.back()[0]) && !is_keyword(words.back()) &&
                        std::all_of(words.begin() + 1, words.end() - 1, is_keyword);
  return is_alias ? words : Strings();
}

}  // namespace

bool MovedAliases::AreTouchedBy(std::string_view text) const {
  const std::string joined = JoinContinuedLines(text);
  if (std::ranges::none_of(words, [&](const auto& word) { return ContainsWord(joined, word); })) {
    return false;
  }
  Lexer lexer(joined);
  for (Token token = lexer.Next(); token.kind != Token::kEnd; token = lexer.Next()) {
    if (token.kind == Token::kUnclear) return true;
    if (token.kind != Token::kDirective) continue;
    Lexer parts(token.text.substr(1));
    const std::string_view directive = parts.Next().text;
    if (IsOneOf(directive, "include error warning")) continue;
    if (directive == "define" && Contains(words, parts.Next().text)) return true;
    // A macro's text is expanded, which the placeholder notices, unless it holds a test.
    if (directive == "define" && !ContainsWord(token.text, "defined")) continue;
    if (std::ranges::any_of(names,
                            [&](const auto& name) { return ContainsWord(token.text, name); })) {
      return true;
    }
  }
  return false;
}

std::optional<MovedAliases> MoveAliases(const Program& program, size_t preamble_size,
                                        const Strings& pinned) {
  const std::string_view text = std::string_view(program.source).substr(0, preamble_size);
  // A file serves aliases of any of these types, so all the keywords count.
  MovedAliases moved = {.words = Split(Fmt("typedef {}", kTypeKeywords), " ")};
  size_t copied = 0;
  int depth = 0;
  Lexer lexer(text);
  for (Token token = lexer.Next(); token.kind != Token::kEnd; token = lexer.Next()) {
    if (token.kind == Token::kDirective) {
      const std::string_view directive = Lexer(token.text.substr(1)).Next().text;
      depth +=
          static_cast<int>(directive.starts_with("if")) - static_cast<int>(directive == "endif");
      continue;
    }
    if (lexer.offset() <= copied) continue;
    const size_t start = text.rfind('\n', lexer.offset() - 1) + 1;
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    const Strings words = WordsOfAlias(line);
    if (words.empty() || depth != 0 || Contains(pinned, words.back()) ||
        Contains(moved.names, words.back())) {
      return std::nullopt;
    }
    moved.preamble +=
        Fmt("{}#define {} {}", text.substr(copied, start - copied), words.back(), kPlaceholder);
    moved.declarations += Fmt("#undef {}\n#line {}\n{}\n", words.back(),
                              1 + std::count(text.begin(), text.begin() + start, '\n'), line);
    moved.names.push_back(words.back());
    moved.words.push_back(words.back());
    copied = end;
  }
  moved.preamble += text.substr(copied);
  const auto names_a_word = [&](const std::string& flag) {
    return (flag.starts_with("-D") || flag.starts_with("-U") || Contains(flag, "-macro")) &&
           std::ranges::any_of(
               moved.words, [&](const auto& word) { return ContainsWord(flag.substr(2), word); });
  };
  const auto touches = [&](const Program::Header& header) {
    return moved.AreTouchedBy(header.text);
  };
  if (moved.names.empty() || moved.AreTouchedBy(text) ||
      std::ranges::any_of(program.flags, names_a_word) ||
      std::ranges::any_of(program.headers, touches)) {
    return std::nullopt;
  }
  return moved;
}

}  // namespace kiln::nvrtc
