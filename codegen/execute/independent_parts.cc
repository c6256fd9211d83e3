#include "kiln/codegen/execute/independent_parts.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/ptx_merge.h"

namespace kiln {
namespace {

using Linkage = Symbol::Linkage;

std::optional<std::vector<Symbol>> SymbolsOf(Format format, std::string_view bytes) {
  if (format == Format::kPtx) return SymbolsOfPtx(bytes);
  Result<Cubin> cubin = ReadCubin(bytes);
  return cubin ? std::optional(std::move(cubin->symbols)) : std::nullopt;
}

std::set<std::string> HonouredBy(const Record& record) {
  std::set<std::string> names;
  for (const StepFacts& step : record.steps) {
    if (!step.is_on_route) continue;
    for (const UsedOption& used : step.honoured) names.insert(used.name);
  }
  return names;
}

}  // namespace

std::optional<std::set<std::string>> CommonNamesIfIndependent(
    const std::vector<NamedBytes>& parts) {
  std::map<std::string, Linkage> seen;
  std::set<std::string> common, locals;
  for (const NamedBytes& part : parts) {
    const std::optional<std::vector<Symbol>> symbols = SymbolsOf(part.format, part.bytes);
    if (!symbols) return std::nullopt;
    std::map<std::string, Linkage> own;
    for (const auto& [name, linkage, is_function] : *symbols) {
      if (linkage == Linkage::kLocal) locals.insert(name);
      if (linkage == Linkage::kLocal || name.starts_with(".nv.")) continue;
      if (linkage == Linkage::kUndefined && is_function && name.starts_with("__cudaCDP"))
        return std::nullopt;
      own.emplace(name, linkage);
      const auto other = seen.find(name);
      if (other == seen.end()) continue;
      if (other->second != linkage || linkage == Linkage::kVisible) return std::nullopt;
      if (linkage == Linkage::kWeak) common.insert(name);
    }
    seen.merge(own);
  }
  // In a whole program, a static variable looks like an inline one of the same name.
  const auto is_local = [&](const std::string& name) { return locals.contains(name); };
  return std::ranges::any_of(common, is_local) ? std::nullopt : std::optional(std::move(common));
}

bool KeepsAllOf(const Record& merged, const Record& linked) {
  const auto has = SymbolsOf(Format::kCubin, merged.contents.image);
  const auto had = SymbolsOf(Format::kCubin, linked.contents.image);
  if (!has || !had) return false;
  std::set<std::string> names;
  for (const Symbol& symbol : *has) names.insert(symbol.name);
  const auto is_kept = [&](const Symbol& symbol) {
    // Another module's local name may have pushed it aside.
    const auto next = names.upper_bound(symbol.name);
    const bool was_renamed = next != names.end() && next->starts_with(symbol.name + "$");
    return symbol.is_function || symbol.linkage == Linkage::kLocal ||
           symbol.linkage == Linkage::kUndefined || symbol.name.starts_with("__nv") ||
           (names.contains(symbol.name) && !was_renamed);
  };
  // ptxas pads each kernel's shared memory to the largest alignment of the module's dynamic arrays.
  const auto is_same_kernel = [](const KernelInfo& is, const KernelInfo& was) {
    constexpr uint32_t kUsualAlignment = 16;
    return is.name == was.name && is.shared_bytes < was.shared_bytes + kUsualAlignment;
  };
  return std::ranges::all_of(*had, is_kept) &&
         std::ranges::equal(merged.contents.kernels, linked.contents.kernels, is_same_kernel) &&
         std::ranges::includes(HonouredBy(merged), HonouredBy(linked));
}

}  // namespace kiln
