// The layers, merged: one value an option, each with its history.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/config/setting.h"
#include "kiln/support/hash.h"

namespace kiln {

class Policy {
 public:
  struct Value {
    Strings values;
    // What was set, lowest layer first. The last wins; for a list, all are joined.
    std::vector<Setting> history;
    bool is_implied = false;  // The winner follows from another option.
  };

  // Pure. Settings that are scoped to a backend count only if it is among the `backends`.
  static Result<Policy> Merge(const OptionTable& table, std::vector<Setting> settings,
                              const Strings& backends = {});

  // Its default if nobody set it, and empty if it has none.
  const Strings& List(std::string_view name) const;
  std::string Text(std::string_view name) const;
  bool Bool(std::string_view name) const { return Text(name) == "true"; }
  std::optional<int64_t> Integer(std::string_view name) const { return ParseInteger(Text(name)); }
  // By anyone, to any value, directly or by implication.
  bool IsSet(std::string_view name) const;
  // "KILN_FTZ", "kiln.toml:7" or "the default".
  std::string Origin(std::string_view name) const;
  const Value* Find(std::string_view name) const;

  // For the router, which varies options between the steps of a route.
  void Override(const std::string& name, Strings values);

  // One "name = value" line for each option that was set and can change the output.
  std::string ToText(const OptionTable& table) const;

 private:
  std::map<std::string, Value, std::less<>> values_;
};

// Equal for settings that compile alike, wherever they came from.
Digest DigestOfSettings(const OptionTable& table, const std::vector<Setting>& settings,
                        const Policy& merged);

}  // namespace kiln
