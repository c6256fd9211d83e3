// Each option, defined once. TOML keys, attributes, variables and the reference page derive from
// it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/config/option_keys.h"
#include "kiln/support/result.h"
#include "kiln/support/text.h"

namespace kiln {

enum OptionTrait : uint16_t {
  kTrusted = 1,          // Loads code, picks a place or sets a limit, so a target cannot set it.
  kOfCore = 2,           // Kiln itself acts on it: it is never reported, and changes no output.
  kOfCompiler = 4,       // Fixed when a Compiler is created.
  kOfRoute = 8,          // Holds for a whole route, so no single backend's table can set it.
  kSideEffect = 16,      // Reads or writes files of the user's choice, so it bypasses the cache.
  kSecret = 32,          // Its value may hold a password.
  kInKey = 64,           // Of the core, yet in the cache key: workers apply it, and a hit has none.
  kArithmetic = 128,     // Shown in an artifact's policy even when nobody set it.
  kFromFirstStep = 256,  // A later step cannot undo what an earlier one did with another value.
  kEmbedsFolder = 512,   // When on, the output holds the path of the working folder.
  kNeedsWorkers = 1024,  // A limit that only a worker process can be held to.
  kOfKernel = 2048,      // The kernels of one module may have different values.
};

struct OptionSpec {
  std::string name;
  OptionType type = OptionType::kBool;
  std::string fallback;  // The default; empty for none.
  uint16_t traits = 0;
  std::string help;
  std::string domain;
  std::string aliases;

  bool Is(OptionTrait trait) const { return (traits & trait) != 0; }
  bool IsList() const { return type == OptionType::kTexts || type >= OptionType::kPaths; }
  // Whether it is about the code, as opposed to how Kiln goes about making it.
  bool ChangesOutput() const { return !Is(kOfCore); }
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
