#include "kiln/artifact/ptx_module.h"

#include <algorithm>

#include "kiln/artifact/ptx_tokens.h"

namespace kiln {
namespace {

// Reads one function or variable. Its name is the first that stands outside brackets.
std::optional<PtxDeclaration> ReadDeclaration(PtxTokens& tokens) {
  PtxDeclaration read = {.start = tokens.offset()};
  int depth = 0;
  bool is_initializer = false;
  while (!tokens.peek().empty()) {
    read.end = tokens.offset() + tokens.peek().size();
    const std::string_view token = tokens.Next();
    depth += static_cast<int>(token == "(" || token == "{") -
             static_cast<int>(token == ")" || token == "}");
    if (depth > 0) continue;
    if (token == ".pragma") {
      while (!tokens.peek().empty() && tokens.Next() != ";") {
      }
    }
    if (token == ".weak" || token == ".common") read.symbol.linkage = Symbol::Linkage::kWeak;
    if (token == ".visible") read.symbol.linkage = Symbol::Linkage::kVisible;
    if (token == ".extern") read.symbol.linkage = Symbol::Linkage::kUndefined;
    read.is_kernel = read.is_kernel || token == ".entry";
    read.symbol.is_function = read.symbol.is_function || read.is_kernel || token == ".func";
    is_initializer = is_initializer || token == "=";
    if (read.symbol.name.empty() && IsPtxName(token)) read.symbol.name = token;
    // This would declare a second variable.
    if (token == "," && !read.symbol.is_function) return std::nullopt;
    if (token == ";" || (token == "}" && !is_initializer)) {
      return read.symbol.name.empty() ? std::nullopt : std::optional(read);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<PtxModule> ReadPtxModule(std::string_view text) {
  PtxTokens tokens(text);
  PtxModule module;
  while (tokens.Accept(".version") || tokens.Accept(".target") || tokens.Accept(".address_size")) {
    if (tokens.Next() == "32") return std::nullopt;
  }
  module.body = tokens.offset();
  while (!tokens.peek().empty()) {
    const size_t start = tokens.offset();
    if (tokens.Accept(".file")) {
      module.last_file = std::max(module.last_file, tokens.Number());
      tokens.Next();
      while (tokens.Accept(",")) tokens.Next();
      module.line_tables.push_back(text.substr(start, tokens.offset() - start));
    } else if (tokens.Accept(".section")) {
      const std::string_view section = tokens.peek();
      while (!tokens.peek().empty() && !tokens.Accept("}")) {
        const std::string_view token = tokens.Next();
        if (tokens.peek() == ":") module.section_labels.emplace_back(token);
      }
      if (section == ".debug_str") {
        module.line_tables.push_back(text.substr(start, tokens.offset() - start));
      }
      module.has_debug_info = module.has_debug_info || section == ".debug_info";
    } else if (IsOneOf(tokens.peek(),
                       ".visible .weak .common .extern .entry .func .global .const .shared")) {
      std::optional<PtxDeclaration> declaration = ReadDeclaration(tokens);
      if (!declaration) return std::nullopt;
      module.declarations.push_back(std::move(*declaration));
    } else {
      return std::nullopt;
    }
  }
  return module;
}

bool IsPtxName(std::string_view token) {
  return !token.empty() && (IsWordCharacter(token[0]) || token[0] == '%') && !IsDigit(token[0]);
}

std::string PtxEdit::Apply(std::string_view text) const {
  std::string edited;
  size_t copied = 0;
  std::string_view previous;
  for (PtxTokens tokens(text); !tokens.peek().empty(); previous = tokens.Next()) {
    const size_t at = tokens.offset();
    const std::string_view token = tokens.peek();
    const auto replace = [&](size_t end, std::string_view with) {
      edited.append(text.substr(copied, at - copied)).append(with);
      copied = end;
    };
    if (at < copied) continue;
    if (const auto declaration = dropped.find(at); declaration != dropped.end()) {
      replace(declaration->second, "");
    } else if (const auto name = renamed.find(token); name != renamed.end()) {
      replace(at + token.size(), name->second);
    } else if (previous == ".file" || previous == ".loc" || previous == "inlined_at") {
      replace(at + token.size(), std::to_string(file_shift + ParseInteger(token).value_or(0)));
    }
  }
  return edited.append(text.substr(copied));
}

}  // namespace kiln
