#include "kiln/cxx/macro_table.h"

#include <algorithm>

#include "kiln/cxx/lexer.h"

namespace kiln::cxx {
namespace {

using WordSet = std::unordered_set<std::string_view>;

Vocabulary VocabularyOf(std::span<const Token> tokens, std::span<const Token> parameters = {}) {
  const auto is_fixed = [&](const Token& token) {
    return token.kind == Token::kWord && !token.text.starts_with("__VA_") &&
           std::ranges::find(parameters, token.text, &Token::text) == parameters.end();
  };
  WordSet words, quoted, pasted;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (is_fixed(token)) words.insert(token.text);
    for (std::string_view rest = token.kind == Token::kLiteral ? token.text : ""; !rest.empty();) {
      const size_t size = std::ranges::find_if_not(rest, IsWordCharacter) - rest.begin();
      if (size > 0) quoted.insert(rest.substr(0, size));
      rest.remove_prefix(std::max<size_t>(size, 1));
    }
    if (token.text != "##" || i == 0 || i + 1 == tokens.size()) continue;
    const Token& side = is_fixed(tokens[i - 1]) ? tokens[i - 1] : tokens[i + 1];
    if (tokens[i - 1].text != ",") pasted.insert(is_fixed(side) ? side.text : "");
  }
  return {
      {words.begin(), words.end()}, {quoted.begin(), quoted.end()}, {pasted.begin(), pasted.end()}};
}

// `tokens` start with the macro's name.
Vocabulary VocabularyOfMacro(std::span<const Token> tokens) {
  const bool has_parameters =
      tokens.size() > 1 && tokens[1].text == "(" && tokens[1].text.begin() == tokens[0].text.end();
  const auto body =
      has_parameters ? std::ranges::find(tokens, ")", &Token::text) : tokens.begin() + 1;
  return VocabularyOf({body, tokens.end()}, {tokens.begin() + 1, body});
}

// Tells whether a name can be joined from a growing set of words.
class Speller {
 public:
  void Add(std::string_view word) {
    is_word_[word] = true;
    do {
      word.remove_suffix(1);
    } while (!word.empty() && is_word_.emplace(word, false).second);
  }

  bool CanSpell(std::string_view name) {
    ends_word_.assign(name.size() + 1, 0);
    ends_word_[0] = 1;
    for (size_t start = 0, last = 0; start <= last && start < name.size(); ++start) {
      for (size_t end = start + 1; ends_word_[start] != 0 && end <= name.size(); ++end) {
        const auto found = is_word_.find(name.substr(start, end - start));
        if (found == is_word_.end()) break;
        if (found->second) ends_word_[end] = 1;
        last = std::max(last, end);
      }
    }
    return ends_word_.back() != 0;
  }

 private:
  std::unordered_map<std::string_view, bool> is_word_;  // Also holds the start of each word.
  std::vector<char> ends_word_;
};

}  // namespace

std::optional<MacroSummary> MacroSummary::Of(std::string_view text) {
  MacroSummary summary;
  std::vector<Token> code, conditions;
  Lexer lexer(WithoutBom(text));
  while (const Token token = lexer.Next()) {
    if (token.kind == Token::kUnclear) return std::nullopt;
    if (token.kind != Token::kDirective) {
      code.push_back(token);
      continue;
    }
    const auto [name, operands] = Directive::Of(token.text);
    if (name == "define" && !operands.empty()) {
      summary.definitions.emplace_back(operands[0].text, VocabularyOfMacro(operands));
    } else if (IsOneOf(name, "if elif")) {
      conditions.insert(conditions.end(), operands.begin(), operands.end());
    } else if (!IsOneOf(name, "ifdef ifndef undef else endif") &&
               (name != "include" || HeaderName(operands).empty())) {
      code.insert(code.end(), operands.begin(), operands.end());
    }
  }
  summary.code = VocabularyOf(code);
  summary.conditions = VocabularyOf(conditions);
  return summary;
}

void MacroTable::Add(std::shared_ptr<const MacroSummary> file) {
  for (const auto& [name, body] : file->definitions) macros_[name].push_back(&body);
  files_.push_back(std::move(file));
}

WordSet MacroTable::Reach(const std::vector<const Vocabulary*>& roots,
                          const Strings& built_in) const {
  WordSet reached, pasted;
  Speller speller;
  std::vector<const Vocabulary*> waiting = roots, with_strings;
  const auto add = [&](std::string_view word) {
    if (!reached.insert(word).second) return;
    speller.Add(word);
    const auto macro = macros_.find(word);
    if (macro != macros_.end())
      waiting.insert(waiting.end(), macro->second.begin(), macro->second.end());
  };
  const auto add_if_pasted = [&](std::string_view name) {
    const auto is_part = [&](std::string_view part) { return Contains(name, part); };
    if (speller.CanSpell(name) && std::ranges::any_of(pasted, is_part)) add(name);
  };
  while (!waiting.empty()) {
    const Vocabulary& next = *waiting.back();
    waiting.pop_back();
    std::ranges::for_each(next.words, add);
    pasted.insert(next.pasted.begin(), next.pasted.end());
    with_strings.push_back(&next);
    if (reached.contains("_Pragma")) {
      for (const Vocabulary* each : std::exchange(with_strings, {})) {
        std::ranges::for_each(each->quoted, add);
      }
    }
    if (!waiting.empty() || pasted.empty()) continue;
    const size_t size = reached.size();
    for (const auto& [name, bodies] : macros_) add_if_pasted(name);
    std::ranges::for_each(built_in, add_if_pasted);
    add_if_pasted("_Pragma");
    // A built-in name has no definition that would bring on another round.
    if (reached.size() > size) waiting.push_back(&next);
  }
  return reached;
}

}  // namespace kiln::cxx
