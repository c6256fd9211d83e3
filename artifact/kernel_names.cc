#include "kiln/artifact/kernel_names.h"

#include <cxxabi.h>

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

bool CanMean(std::string_view wanted, const CppName& known) {
  const std::string name = WithoutSpaces(known.name);
  const std::string parameters = Fmt("({})", WithoutSpaces(known.parameters));
  const std::string bare = name.ends_with('>') ? name.substr(0, OpeningOfLast(name, '<')) : name;
  return std::ranges::any_of(
      Strings{name, bare, name + parameters, bare + parameters}, [&](const std::string& form) {
        return "::" + form == wanted || ("::" + form).ends_with(Fmt("::{}", wanted));
      });
}

}  // namespace

std::optional<CppName> Demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> owned(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string_view text = owned != nullptr ? owned.get() : "";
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
    if (known && CanMean(wanted, *known)) found.push_back(&kernel);
  }
  return found;
}

}  // namespace kiln
