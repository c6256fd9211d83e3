#include "kiln/artifact/ptx_merge.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_tokens.h"

namespace kiln {
namespace {

using Linkage = Symbol::Linkage;

// From here on a module's target does not change what its instructions mean.
constexpr int kFirstArchWithIndependentThreads = 70;

struct Declaration {
  Symbol symbol;
  size_t start = 0;
  size_t end = 0;
  bool is_kernel = false;
};

struct Module {
  size_t body = 0;  // Where the text after the header starts.
  std::vector<Declaration> declarations;
  Strings section_labels;
  uint32_t last_file = 0;
};

bool IsName(std::string_view token) {
  return !token.empty() && (IsWordCharacter(token[0]) || token[0] == '%') && !IsDigit(token[0]);
}

// Reads one function or variable. Its name is the first that stands outside brackets.
std::optional<Declaration> ReadDeclaration(PtxTokens& tokens) {
  Declaration read = {.start = tokens.offset()};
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
    if (token == ".weak" || token == ".common") read.symbol.linkage = Linkage::kWeak;
    if (token == ".visible") read.symbol.linkage = Linkage::kVisible;
    if (token == ".extern") read.symbol.linkage = Linkage::kUndefined;
    read.is_kernel = read.is_kernel || token == ".entry";
    read.symbol.is_function = read.symbol.is_function || read.is_kernel || token == ".func";
    is_initializer = is_initializer || token == "=";
    if (read.symbol.name.empty() && IsName(token)) read.symbol.name = token;
    // This would declare a second variable.
    if (token == "," && !read.symbol.is_function) return std::nullopt;
    if (token == ";" || (token == "}" && !is_initializer)) {
      return read.symbol.name.empty() ? std::nullopt : std::optional(read);
    }
  }
  return std::nullopt;
}

std::optional<Module> ReadModule(std::string_view text) {
  PtxTokens tokens(text);
  Module module;
  while (tokens.Accept(".version") || tokens.Accept(".target") || tokens.Accept(".address_size")) {
    if (tokens.Next() == "32") return std::nullopt;
  }
  module.body = tokens.offset();
  while (!tokens.peek().empty()) {
    if (tokens.Accept(".file")) {
      module.last_file = std::max(module.last_file, tokens.Number());
      tokens.Next();
      while (tokens.Accept(",")) tokens.Next();
    } else if (tokens.Accept(".section")) {
      while (!tokens.peek().empty() && !tokens.Accept("}")) {
        const std::string_view token = tokens.Next();
        if (tokens.peek() == ":") module.section_labels.emplace_back(token);
      }
    } else if (IsOneOf(tokens.peek(),
                       ".visible .weak .common .extern .entry .func .global .const .shared")) {
      std::optional<Declaration> declaration = ReadDeclaration(tokens);
      if (!declaration) return std::nullopt;
      module.declarations.push_back(std::move(*declaration));
    } else {
      return std::nullopt;
    }
  }
  return module;
}

std::map<std::string_view, int> CountNames(std::string_view text) {
  std::map<std::string_view, int> counts;
  for (PtxTokens tokens(text); !tokens.peek().empty(); tokens.Next()) {
    if (IsName(tokens.peek())) ++counts[tokens.peek()];
  }
  return counts;
}

class Merger {
 public:
  explicit Merger(const std::set<std::string>& common) : common_(common) {}

  bool Add(std::string_view text, const Module& module) {
    std::map<std::string, std::string, std::less<>> renamed;
    std::map<size_t, size_t> dropped;  // From the start of a declaration to its end.
    std::set<std::string> own(module.section_labels.begin(), module.section_labels.end());
    std::map<std::string_view, int> mentions;
    if (!common_.empty()) mentions = CountNames(text);
    for (const auto& [symbol, start, end, is_kernel] : module.declarations) {
      const bool is_taken = taken_.contains(symbol.name);
      if (is_taken && common_.contains(symbol.name) && (is_kernel || !symbol.is_function)) {
        if (mentions[symbol.name] > 1) return false;
        dropped[start] = end;
        continue;
      }
      const bool is_drivers = symbol.is_function && symbol.linkage == Linkage::kUndefined;
      if (is_taken && (is_kernel || (is_drivers && !of_driver_.contains(symbol.name))))
        return false;
      if (is_drivers && !of_driver_.insert(symbol.name).second) {
        dropped[start] = end;
      } else {
        own.insert(symbol.name);
      }
    }
    for (const std::string& name : own) {
      if (taken_.contains(name)) renamed[name] = Fmt("{}$kiln{}", name, count_);
    }
    taken_.merge(own);
    Copy(text, module.body, renamed, dropped);
    files_ += module.last_file;
    ++count_;
    return true;
  }

  const std::string& text() const { return text_; }

 private:
  void Copy(std::string_view text, size_t copied,
            const std::map<std::string, std::string, std::less<>>& renamed,
            const std::map<size_t, size_t>& dropped) {
    std::string_view previous;
    for (PtxTokens tokens(text); !tokens.peek().empty(); previous = tokens.Next()) {
      const size_t at = tokens.offset();
      const std::string_view token = tokens.peek();
      const auto replace = [&](size_t end, std::string_view with) {
        text_.append(text.substr(copied, at - copied)).append(with);
        copied = end;
      };
      if (at < copied) continue;
      if (const auto declaration = dropped.find(at); declaration != dropped.end()) {
        replace(declaration->second, "");
      } else if (const auto name = renamed.find(token); name != renamed.end()) {
        replace(at + token.size(), name->second);
      } else if (previous == ".file" || previous == ".loc" || previous == "inlined_at") {
        replace(at + token.size(), std::to_string(files_ + ParseInteger(token).value_or(0)));
      }
    }
    text_.append(text.substr(copied)).push_back('\n');
  }

  const std::set<std::string>& common_;
  std::string text_;
  std::set<std::string> taken_;
  std::set<std::string> of_driver_;  // Functions such as vprintf, which are declared once.
  int64_t files_ = 0;
  int count_ = 0;
};

}  // namespace

std::optional<std::vector<Symbol>> SymbolsOfPtx(std::string_view text) {
  std::optional<Module> module = ReadModule(text);
  if (!module) return std::nullopt;
  std::vector<Symbol> symbols;
  for (Declaration& declaration : module->declarations) {
    symbols.push_back(std::move(declaration.symbol));
  }
  return symbols;
}

std::optional<std::string> MergePtx(const Strings& modules, const std::set<std::string>& common) {
  if (modules.size() == 1) return modules[0];
  Merger merger(common);
  std::string version = "0.0";
  Arch target;
  for (const std::string& text : modules) {
    const Result<Ptx> ptx = ReadPtx(text);
    const std::optional<Module> module = ReadModule(text);
    if (!ptx || !module || ptx->arch.number < kFirstArchWithIndependentThreads ||
        !merger.Add(text, *module)) {
      return std::nullopt;
    }
    if (IsLaterVersion(ptx->version, version)) version = ptx->version;
    if (std::pair(ptx->arch.number, ptx->arch.suffix != 0) >
        std::pair(target.number, target.suffix != 0)) {
      target = ptx->arch;
    }
  }
  return Fmt(".version {}\n.target {}\n.address_size 64\n\n{}", version, target.Real(),
             merger.text());
}

}  // namespace kiln
