#include "kiln/backends/common/flags.h"

namespace kiln {
namespace {

// An option that one of ptxas's own flags also sets.
struct Counterpart {
  OptionName key;
  std::string_view spellings;
};

constexpr Counterpart kCounterparts[] = {
    {option::kOptimizationLevel, "opt-level O"},
    {option::kFma, "fmad"},
    {option::kVerbose, "verbose v"},
    {option::kLineinfo, "generate-line-info lineinfo"},
    {option::kDebug, "device-debug g"},
    {option::kOfastCompile, "Ofast-compile Ofc"},
    {option::kSplitCompile, "split-compile"},
    {option::kDisableWarnings, "disable-warnings w"},
    {option::kExtensibleWholeProgram, "extensible-whole-program ewp"},
};

struct PtxasFlag {
  explicit PtxasFlag(std::string_view flag) {
    flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
    const bool is_level = flag.size() == 2 && flag[0] == 'O' && IsDigit(flag[1]);
    name = is_level ? "O" : flag.substr(0, flag.find('='));
    value = name.size() == flag.size() ? "true" : flag.substr(is_level ? 1 : name.size() + 1);
    for (const Counterpart& known : kCounterparts) {
      if (!IsOneOf(name, known.spellings)) continue;
      counterpart = &known;
      name = known.key.name;
    }
  }

  std::string_view name;  // The same for each spelling of an option.
  std::string_view value;
  const Counterpart* counterpart = nullptr;
};

}  // namespace

void Flags::Switch(BoolKey key, std::string flag) {
  if (step_.Use(key)) Add(std::move(flag));
}

void Flags::Values(OptionName key, std::string_view prefix) {
  step_.Honour(key);
  if (!step_.IsSet(key)) return;
  for (const std::string& value : step_.Texts(key)) Add(std::string(prefix) + value);
}

void Flags::Bit(BoolKey key, std::string_view prefix) {
  Add(Fmt("{}{:d}", prefix, step_.Use(key)));
}

void Flags::Extra() {
  for (std::string& flag : step_.Use(option::kExtraOptions)) {
    if (!Contains(flag, "=") || !Contains(list_, flag)) Add(std::move(flag));
  }
}

Strings PtxasFlags(const Step& step) {
  Flags own(step);
  own.Values(option::kOptimizationLevel, "--opt-level=");
  own.Switch(option::kVerbose, "--verbose");

  Strings flags = own.list();
  for (const std::string& word : step.Use(option::kPtxasOptions)) {
    // Some tools pass each flag on as one argument, so "--flag value" must become "--flag=value".
    const bool is_value = !word.starts_with('-') && flags.size() > own.list().size();
    if (is_value) {
      flags.back() += "=" + word;
    } else {
      flags.push_back(word);
    }
  }
  // The last of two values wins, and ptxas would warn about the first.
  Strings names, kept;
  for (auto text = flags.rbegin(); text != flags.rend(); ++text) {
    const PtxasFlag flag(*text);
    if (Contains(names, flag.name) && !IsOneOf(flag.name, "e entry")) continue;
    names.emplace_back(flag.name);
    kept.insert(kept.begin(), *text);
    if (flag.counterpart != nullptr && step.IsSet(flag.counterpart->key) &&
        step.Texts(flag.counterpart->key)[0] != flag.value) {
      step.Ignore(flag.counterpart->key, "", Fmt("{} in ptxas_options overrules it", *text));
    }
  }
  return kept;
}

}  // namespace kiln
