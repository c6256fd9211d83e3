#include "kiln/backends/nvrtc/preamble/type_aliases.h"

#include <algorithm>

#include "kiln/backends/nvrtc/preamble/preamble.h"
#include "kiln/backends/nvrtc/preamble/tuning_macros.h"
#include "kiln/cxx/lexer.h"
#include "kiln/cxx/name_uses.h"

namespace kiln::nvrtc {
namespace {

constexpr std::string_view kTypeKeywords = "bool char short int long signed unsigned float double";

// Reads the rest of `typedef KEYWORD... NAME;`. Returns the name, or nothing for any other text.
std::string_view ReadAlias(cxx::Lexer& lexer) {
  std::string_view name = lexer.Next().text;
  if (!IsOneOf(name, kTypeKeywords)) return "";
  while (IsOneOf(name, kTypeKeywords)) name = lexer.Next().text;
  return IsUsersName(name) && lexer.Next().text == ";" ? name : "";
}

// Directives that fail if the condition holds, or if a word of an alias's declaration is a macro. A
// file serves aliases of any type, so all the keywords count.
std::string FailIf(std::string_view condition) {
  return Fmt("#if {} || defined typedef || defined {}\n#error {}\n#endif\n", condition,
             ReplaceAll(kTypeKeywords, " ", " || defined "), kScopeProbeName);
}

}  // namespace

std::optional<MovedAliases> MoveAliases(std::string_view preamble, const Strings& pinned) {
  MovedAliases moved;
  size_t copied = 0;
  int depth = 0;
  cxx::Lexer lexer(preamble);
  while (const cxx::Token token = lexer.Next()) {
    if (token.kind == cxx::Token::kDirective) {
      depth += cxx::Directive::Of(token.text).DepthChange();
      continue;
    }
    const size_t first = lexer.offset() - token.text.size();
    const std::string_view name = token.text == "typedef" ? ReadAlias(lexer) : "";
    const size_t start = preamble.rfind('\n', first) + 1;
    const std::string_view line = preamble.substr(start, preamble.find('\n', first) - start);
    if (name.empty() || Trim(line) != preamble.substr(first, lexer.offset() - first) ||
        depth != 0 || Contains(pinned, name) || Contains(moved.names, name)) {
      return std::nullopt;
    }
    const auto number = 1 + std::ranges::count(preamble.substr(0, start), '\n');
    moved.names.emplace_back(name);
    moved.preamble += Fmt("{}{}{}#define {} {}\n#line {}\n",
                          preamble.substr(copied, start - copied), ScopeProbe(moved.names.size()),
                          FailIf(Fmt("defined {}", name)), name, kPlaceholder, number);
    moved.declarations += Fmt("#undef {}\n#line {}\n{}\n", name, number, line);
    copied = start + line.size();
  }
  cxx::NameUses uses;
  uses.Add(preamble, moved.names);
  if (moved.names.empty() || depth != 0 || !uses.inspected.empty()) return std::nullopt;
  moved.preamble += Fmt("{}{}", preamble.substr(copied),
                        FailIf("!defined " + Join(moved.names, " || !defined ")));
  return moved;
}

}  // namespace kiln::nvrtc
