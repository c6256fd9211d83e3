#include "kiln/codegen/cache/history.h"

#include <algorithm>

#include "kiln/support/compression.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr size_t kMostCompiles = 8;
constexpr size_t kMostShownWords = 6;

// Those of the `words` that the `others` lack, for a message.
std::string OnlyIn(const Strings& words, const Strings& others) {
  Strings only;
  for (const std::string& word : words) {
    if (!Contains(others, word) && !Contains(only, word)) only.push_back(word);
  }
  if (only.size() > kMostShownWords) {
    only.resize(kMostShownWords);
    only.emplace_back("...");
  }
  return ReplaceAll(ReplaceAll(Join(only, " "), {"\0", 1}, "<path>"), "\n", "");
}

std::string Describe(const Trait& now, const Strings& before) {
  if (now.is_opaque) return now.name + " is another one";
  const std::string added = OnlyIn(now.words, before);
  const std::string removed = OnlyIn(before, now.words);
  if (added.empty() && removed.empty())
    return now.name + " has its words in another order or number";
  if (removed.empty()) return Fmt("{} now has {}", now.name, added);
  if (added.empty()) return Fmt("{} no longer has {}", now.name, removed);
  return Fmt("{} is {}, and was {}", now.name, added, removed);
}

Strings Differences(const std::vector<Trait>& now, const std::vector<Trait>& before) {
  Strings differences;
  for (const Trait& trait : now) {
    const auto old = std::ranges::find(before, trait.name, &Trait::name);
    if (old != before.end() && old->words == trait.words) continue;
    differences.push_back(Describe(trait, old != before.end() ? old->words : Strings()));
  }
  for (const Trait& old : before) {
    if (std::ranges::count(now, old.name, &Trait::name) > 0) continue;
    differences.push_back(Describe({old.name, {}, old.is_opaque}, old.words));
  }
  return differences;
}

}  // namespace

void History::Read(std::string_view bytes) {
  const std::optional<std::string_view> sealed = Unseal(bytes);
  const std::optional<std::string> encoded = sealed ? Decompress(*sealed) : std::nullopt;
  std::vector<Compile> more;
  if (encoded && Decode(*encoded, more)) std::ranges::move(more, std::back_inserter(compiles_));
}

std::string History::Serialize() const { return Seal(Compress(Encode(compiles_))); }

void History::Add(std::vector<Trait> traits, std::string uncacheable) {
  std::erase_if(compiles_, [&](const Compile& old) { return old.traits == traits; });
  compiles_.insert(compiles_.begin(), {std::move(traits), std::move(uncacheable)});
  compiles_.resize(std::min(compiles_.size(), kMostCompiles));
}

std::string History::WhyMissed(const std::vector<Trait>& traits) const {
  std::optional<Strings> fewest;
  for (const Compile& compile : compiles_) {
    Strings differences = Differences(traits, compile.traits);
    if (differences.empty()) {
      return compile.uncacheable.empty() ? "its entry has been evicted or lost"
                                         : "it may not be stored: " + compile.uncacheable;
    }
    if (!fewest || differences.size() < fewest->size()) fewest = std::move(differences);
  }
  return fewest ? Join(*fewest, "; ") : "first sight of this source";
}

}  // namespace kiln
