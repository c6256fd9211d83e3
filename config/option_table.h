// Each option, defined once. TOML keys, attributes, variables and the reference page derive from
// it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/result.h"
#include "kiln/support/text.h"

namespace kiln {

// The first four have the values of the plugin interface's `kiln_option_type`.
enum class OptionType : uint8_t {
  kBool,
  kInteger,  // `domain` is "LOW HIGH".
  kText,
  kTexts,
  kChoice,  // `domain` lists the values.
  kArch,
  kThreads,  // A count; true is 0, which stands for every core, and false is 1.
  kSeconds,  // Kept in milliseconds.
  kBytes,
  kPath,
  kSwitchOrPath,
  kPaths,
  kNames,  // A list that commas and spaces also separate.
  kFlags,  // A list that is split as a shell would.
};

enum OptionTrait : uint8_t {
  kTrusted = 1,      // Loads code, picks a place or sets a limit, so a target cannot set it.
  kOfCore = 2,       // Kiln itself acts on it: it is never reported, and changes no output.
  kOfCompiler = 4,   // Fixed when a Compiler is created.
  kOfRoute = 8,      // Holds for a whole route, so no single backend's table can set it.
  kSideEffect = 16,  // Reads or writes files of the user's choice, so it bypasses the cache.
  kSecret = 32,      // Its value may hold a password.
  kInKey = 64,       // Of the core, yet in the cache key: workers apply it, and a hit has none.
};

struct OptionSpec {
  std::string name;
  OptionType type = OptionType::kBool;
  std::string fallback;  // The default; empty for none.
  uint8_t traits = 0;
  // Space-separated vendor flags that mean it, without dashes. "flag:value" takes no value.
  std::string flags;
  std::string help;
  std::string domain;
  std::string aliases;

  bool Is(OptionTrait trait) const { return (traits & trait) != 0; }
  bool IsList() const { return type == OptionType::kTexts || type >= OptionType::kPaths; }
  std::string TypeName() const;
  void Fields(auto& archive) { archive(name, type, fallback, traits, help); }
};

// The built-in options, in the order of the reference page.
const std::vector<OptionSpec>& BuiltinOptions();

// The built-in options and those that plugins declare.
class OptionTable {
 public:
  // Fails if the name is taken.
  Status Add(OptionSpec spec);
  // By name or alias, in any case, with dashes or underscores. Null if unknown.
  const OptionSpec* Find(std::string_view name) const;
  // The option whose name or alias is the closest.
  Match Nearest(std::string_view name) const;
  std::vector<const OptionSpec*> All() const;

 private:
  std::vector<OptionSpec> added_;
};

// Lower case, with underscores for dashes.
std::string NormalName(std::string_view name);

}  // namespace kiln
