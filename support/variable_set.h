// The environment variables that a compile's tools saw: what a stored result depends on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/hash.h"
#include "kiln/support/text.h"

namespace kiln {

// An `environment` here is a list of NAME=VALUE. Returns the value, or null if it is not set.
const char* FindVariable(const Strings& environment, std::string_view name);

// Holds digests of the values, since those may be secret.
class VariableSet {
 public:
  // Set or not.
  void Add(std::string_view name, const Strings& environment);
  // All but those that a shell changes by itself, such as SHLVL.
  void AddAll(const Strings& environment) { Add("", environment); }
  // Which program PATH leads to for this name, and nothing else of PATH.
  void AddProgram(std::string_view name, const Strings& environment);
  void Add(const VariableSet& more);

  // Whether tools would see the same in this environment.
  bool IsCurrent(const Strings& environment) const { return !FirstChange(environment); }
  // The same, and it says what is different.
  std::optional<std::string> FirstChange(const Strings& environment) const;
  void Fields(auto& archive) { archive(seen_); }

 private:
  struct Seen {
    std::string name;  // Empty for the whole environment.
    Digest value;
    void Fields(auto& archive) { archive(name, value); }
  };

  bool Has(std::string_view name) const;

  std::vector<Seen> seen_;
};

}  // namespace kiln
