#include "kiln/artifact/ptx_merge.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_module.h"
#include "kiln/artifact/ptx_tokens.h"

namespace kiln {
namespace {

using Linkage = Symbol::Linkage;

// From here on a module's target does not change what its instructions mean.
constexpr int kFirstArchWithIndependentThreads = 70;

std::map<std::string_view, int> CountNames(std::string_view text) {
  std::map<std::string_view, int> counts;
  for (PtxTokens tokens(text); !tokens.peek().empty(); tokens.Next()) {
    if (IsPtxName(tokens.peek())) ++counts[tokens.peek()];
  }
  return counts;
}

class Merger {
 public:
  explicit Merger(const std::set<std::string>& common) : common_(common) {}

  bool Add(std::string_view text, const PtxModule& module) {
    PtxEdit edit = {.file_shift = files_};
    std::set<std::string> own(module.section_labels.begin(), module.section_labels.end());
    std::map<std::string_view, int> mentions;
    if (!common_.empty()) mentions = CountNames(text);
    for (const auto& [symbol, start, end, is_kernel] : module.declarations) {
      const bool is_taken = taken_.contains(symbol.name);
      if (is_taken && common_.contains(symbol.name) && (is_kernel || !symbol.is_function)) {
        if (mentions[symbol.name] > 1) return false;
        edit.dropped[start - module.body] = end - module.body;
        continue;
      }
      const bool is_drivers = symbol.is_function && symbol.linkage == Linkage::kUndefined;
      if (is_taken && (is_kernel || (is_drivers && !of_driver_.contains(symbol.name))))
        return false;
      if (is_drivers && !of_driver_.insert(symbol.name).second) {
        edit.dropped[start - module.body] = end - module.body;
      } else {
        own.insert(symbol.name);
      }
    }
    for (const std::string& name : own) {
      if (taken_.contains(name)) edit.renamed[name] = Fmt("{}$kiln{}", name, count_);
    }
    taken_.merge(own);
    text_ += edit.Apply(text.substr(module.body)) + '\n';
    files_ += module.last_file;
    ++count_;
    return true;
  }

  const std::string& text() const { return text_; }

 private:
  const std::set<std::string>& common_;
  std::string text_;
  std::set<std::string> taken_;
  std::set<std::string> of_driver_;  // Functions such as vprintf, which are declared once.
  uint32_t files_ = 0;
  int count_ = 0;
};

}  // namespace

std::optional<std::vector<Symbol>> SymbolsOfPtx(std::string_view text) {
  std::optional<PtxModule> module = ReadPtxModule(text);
  if (!module) return std::nullopt;
  std::vector<Symbol> symbols;
  for (PtxDeclaration& declaration : module->declarations) {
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
    const std::optional<PtxModule> module = ReadPtxModule(text);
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
