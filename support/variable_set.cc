#include "kiln/support/variable_set.h"

#include <algorithm>

#include "kiln/support/process.h"

namespace kiln {
namespace {

// No variable has such a name.
constexpr std::string_view kProgramMark = "PATH=";

std::string_view NameIn(std::string_view entry) { return entry.substr(0, entry.find('=')); }

Digest DigestOf(std::string_view name, const Strings& environment) {
  if (name.starts_with(kProgramMark)) {
    const char* path = FindVariable(environment, "PATH");
    return Hash(RealPath(
        FindProgram(std::string(name.substr(kProgramMark.size())), path != nullptr ? path : "")));
  }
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

void VariableSet::AddProgram(std::string_view name, const Strings& environment) {
  Add(Fmt("{}{}", kProgramMark, name), environment);
}

std::optional<std::string> VariableSet::FirstChange(const Strings& environment) const {
  for (const auto& [name, value] : seen_) {
    if (DigestOf(name, environment) == value) continue;
    if (name.empty()) return "a variable has changed, and its backend may read any";
    if (!name.starts_with(kProgramMark)) return Fmt("the variable {} has changed", name);
    return Fmt("PATH leads to another {}", name.substr(kProgramMark.size()));
  }
  return std::nullopt;
}

}  // namespace kiln
