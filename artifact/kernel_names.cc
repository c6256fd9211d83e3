#include "kiln/artifact/kernel_names.h"

#include <cxxabi.h>

#include <fnmatch.h>
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "kiln/support/text.h"

namespace kiln {
namespace {

// Where the bracket opens that the last character of `text` closes.
size_t OpeningOfLast(std::string_view text, char opening) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    depth += static_cast<int>(text[at] == text.back()) - static_cast<int>(text[at] == opening);
    if (depth == 0) return at;
  }
  return std::string_view::npos;
}

std::string WithoutSpaces(std::string text) {
  std::erase_if(text, IsSpace);
  return text;
}

// With and without its template arguments, and with each number of its leading namespaces left out.
// None has spaces.
Strings FormsOf(const CppName& known) {
  const std::string name = WithoutSpaces(known.name);
  const std::string parameters = Fmt("({})", WithoutSpaces(known.parameters));
  const size_t arguments = name.ends_with('>') ? OpeningOfLast(name, '<') : name.size();
  Strings forms;
  const auto add = [&](const std::string& scoped) {
    const std::string whole = scoped + name.substr(std::min(arguments, name.size()));
    Append(forms, {whole, scoped, whole + parameters, scoped + parameters});
  };
  const std::string bare = "::" + name.substr(0, arguments);
  add(bare);
  for (size_t at = 0; at != std::string::npos; at = bare.find("::", at + 2))
    add(bare.substr(at + 2));
  return forms;
}

}  // namespace

std::string StableSymbol(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> owned(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string text = owned != nullptr ? owned.get() : symbol;
  // The vendor's front end puts what has internal linkage into a namespace of this name.
  for (size_t at = 0, end = 0; (at = text.find("_INTERNAL_", at)) != std::string::npos &&
                               (end = text.find("::", at)) != std::string::npos;) {
    if (at == 0 || !IsWordCharacter(text[at - 1])) {
      text.erase(at, end + 2 - at);
    } else {
      ++at;
    }
  }
  return text;
}

KernelMatcher::KernelMatcher(const std::string& symbol, std::string digest)
    : digest_(std::move(digest)) {
  if (const std::optional<CppName> known = Demangle(symbol)) forms_ = FormsOf(*known);
  forms_.push_back(symbol);
}

void KernelMatcher::AddName(const std::string& name) { forms_.push_back(WithoutSpaces(name)); }

bool KernelMatcher::Matches(std::string_view pattern) const {
  const size_t at = pattern.rfind('@');
  if (at != std::string_view::npos && pattern.substr(at + 1) != digest_) return false;
  const std::string name = WithoutSpaces(std::string(pattern.substr(0, at)));
  return name.empty() || name == digest_ || std::ranges::any_of(forms_, [&](const auto& form) {
           return fnmatch(name.c_str(), form.c_str(), 0) == 0;
         });
}

std::optional<CppName> Demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  const std::string stable = StableSymbol(symbol);
  std::string_view text = stable;
  // Only a template's symbol has the result type, and a kernel returns nothing.
  if (text.starts_with("void ")) text.remove_prefix(5);
  const size_t opening = text.ends_with(')') ? OpeningOfLast(text, '(') : std::string_view::npos;
  if (opening == std::string_view::npos) return std::nullopt;
  return CppName{std::string(text.substr(0, opening)),
                 std::string(text.substr(opening + 1, text.size() - opening - 2))};
}

const KernelInfo* FindBySymbol(std::span<const KernelInfo> kernels, std::string_view symbol) {
  const auto found = std::ranges::partition_point(
      kernels, [&](const KernelInfo& kernel) { return kernel.name < symbol; });
  return found != kernels.end() && found->name == symbol ? &*found : nullptr;
}

std::vector<const KernelInfo*> FindByCppName(std::span<const KernelInfo> kernels,
                                             std::string_view name) {
  const std::string wanted = WithoutSpaces(std::string(name));
  std::vector<const KernelInfo*> found;
  for (const KernelInfo& kernel : kernels) {
    const std::optional<CppName> known = Demangle(kernel.name);
    if (known && Contains(FormsOf(*known), wanted)) found.push_back(&kernel);
  }
  return found;
}

}  // namespace kiln
