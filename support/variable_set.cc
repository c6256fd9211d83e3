#include "kiln/support/variable_set.h"

#include <algorithm>

namespace kiln {
namespace {

std::string_view NameIn(std::string_view entry) { return entry.substr(0, entry.find('=')); }

Digest DigestOf(std::string_view name, const Strings& environment) {
  Hasher hasher;
  for (const std::string& entry : environment) {
    const bool counts =
        name.empty() ? !IsOneOf(NameIn(entry), "_ SHLVL PWD OLDPWD") : NameIn(entry) == name;
    if (counts) hasher.Add(entry);
  }
  return hasher.digest();
}

}  // namespace

const char* FindVariable(const Strings& environment, std::string_view name) {
  const auto found = std::ranges::find(environment, name, NameIn);
  return found != environment.end() ? found->c_str() + name.size() + 1 : nullptr;
}

bool VariableSet::Has(std::string_view name) const {
  return std::ranges::find(seen_, name, &Seen::name) != seen_.end();
}

void VariableSet::Add(std::string_view name, const Strings& environment) {
  if (!Has(name)) seen_.push_back({std::string(name), DigestOf(name, environment)});
}

void VariableSet::Add(const VariableSet& more) {
  for (const Seen& seen : more.seen_) {
    if (!Has(seen.name)) seen_.push_back(seen);
  }
}

bool VariableSet::IsCurrent(const Strings& environment) const {
  return std::ranges::all_of(
      seen_, [&](const Seen& seen) { return DigestOf(seen.name, environment) == seen.value; });
}

}  // namespace kiln
