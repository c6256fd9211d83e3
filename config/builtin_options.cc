#include "kiln/config/option_table.h"

namespace kiln {
namespace {

using enum OptionType;

struct Row {
  const char* name;
  OptionType type;
  const char* fallback;
  int traits;
  const char* help;
  const char* domain = "";
  const char* aliases = "";
};

constexpr int kWrites = kTrusted | kSideEffect;
constexpr int kLimit = kTrusted | kOfCore;
constexpr int kFixed = kTrusted | kOfCore | kOfCompiler;

constexpr Row kRows[] = {
#define KILN_OPTION(key, ...) {__VA_ARGS__},
#include "kiln/config/builtin_options.inc"
#undef KILN_OPTION
};

}  // namespace

const std::vector<OptionSpec>& BuiltinOptions() {
  // Never destroyed, so that a Compiler in a static object can outlive it.
  static const auto* const specs = [] {
    auto* all = new std::vector<OptionSpec>;
    for (const Row& row : kRows) {
      all->push_back({row.name, row.type, row.fallback, static_cast<uint16_t>(row.traits), row.help,
                      row.domain, row.aliases});
    }
    return all;
  }();
  return *specs;
}

}  // namespace kiln
