// The layers, merged: one value an option, each with its history.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/config/setting.h"

namespace kiln {

class Policy {
 public:
  struct Value {
    Strings values;
    // What was set, lowest layer first. The last wins; for a list, all are joined.
    std::vector<Setting> history;
  };

  // Pure. Only the settings that the `scope` covers count.
  static Result<Policy> Merge(const OptionTable& table, std::vector<Setting> settings,
                              const Scope& scope = {});

  // Its default if nobody set it, and empty if it has none.
  template <class T>
  T Get(OptionKey<T> key) const {
    return key.Read(List(key));
  }
  // The same as text, for options that are known only by name, such as a plugin's.
  const Strings& List(std::string_view name) const;
  // By anyone, to any value, directly or by implication.
  bool IsSet(std::string_view name) const;
  // Whether it is a part of a list, or else the setting that won.
  bool IsDecidedBy(const Setting& setting) const;
  // "KILN_FTZ", "kiln.toml:7" or "the default".
  std::string Origin(std::string_view name) const;
  const Value* Find(std::string_view name) const;

  // For the executor, which varies options between the steps of a route.
  void Override(const OptionName& key, Strings values);

  // One "name = value" line for the arithmetic, and for each option that was set and can change
  // the output.
  std::string ToText(const OptionTable& table) const;

 private:
  std::map<std::string, Value, std::less<>> values_;
};

// A program's own --maxrregcount keeps the vendor's meaning, by which launch bounds overrule it.
bool PassesRegisterFlagAsItIs(const Policy& policy);

}  // namespace kiln
