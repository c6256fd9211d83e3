#include "kiln/backends/common/flags.h"

#include <algorithm>

namespace kiln {

void Flags::Switches(std::initializer_list<BoolKey> keys) {
  for (const BoolKey key : keys) {
    if (step_.Use(key)) Add(key, "true");
  }
}

void Flags::Values(std::initializer_list<OptionName> keys) {
  for (const OptionName key : keys) {
    step_.Honour(key);
    if (!step_.IsSet(key)) continue;
    for (const std::string& value : step_.Texts(key)) Add(key, value);
  }
}

void Flags::Booleans(std::initializer_list<BoolKey> keys) {
  for (const BoolKey key : keys) Add(key, step_.Use(key) ? "true" : "false");
}

void Flags::Extra() {
  for (std::string& flag : step_.Use(option::kExtraOptions)) {
    if (!Contains(flag, "=") || !Contains(list_, flag)) Add(std::move(flag));
  }
}

Strings PtxasFlags(const Step& step) {
  using namespace option;
  Flags own(step, Tool::kPtxas);
  own.Values({kOptimizationLevel});
  own.Switches({kVerbose});
  std::vector<GivenFlag> flags = ReadFlags(own.list(), Tool::kPtxas);
  std::ranges::move(ReadFlagsLeniently(step.Use(kPtxasOptions), Tool::kPtxas),
                    std::back_inserter(flags));

  // The last of two values wins, and ptxas would warn about the first.
  Strings names, kept;
  for (auto flag = flags.rbegin(); flag != flags.rend(); ++flag) {
    const std::string& name = flag->name.empty() ? flag->spelling : flag->name;
    if (Contains(names, name) && flag->arity != Arity::kList) continue;
    names.push_back(name);
    // Some tools pass each flag on as one argument, so "--flag value" must become "--flag=value".
    kept.insert(kept.begin(), Join(flag->words, "="));
    if (flag->SetsOption() && step.IsSet(flag->option) &&
        step.Texts(flag->option)[0] != flag->value.value_or("true")) {
      step.Ignore(flag->option, "", Fmt("{} in ptxas_options overrules it", kept[0]));
    }
  }
  return kept;
}

Strings CommandFlags(const Step& step, Tool tool) {
  const Strings command = step.command();
  Flags flags(step, tool);
  const bool has_cap = step.IsSet(option::kMaxRegisterCount);
  for (const GivenFlag& flag : ReadFlags({command.begin() + 1, command.end()}, tool)) {
    if (has_cap && flag.option == option::kMaxRegisterCount.name) continue;
    for (const std::string& word : flag.words) flags.Add(word);
  }
  flags.Values({option::kMaxRegisterCount});
  return flags.list();
}

void SpellCommonSourceFlags(const Step& step, Flags& flags) {
  using namespace option;
  // Fast math is more than the flags that it implies: it also swaps library calls.
  const bool fast = step.Get(kFastMath);
  flags.Switches({kFastMath});
  for (const auto& [key, implied] :
       {std::pair(kFtz, fast), {kPrecDiv, !fast}, {kPrecSqrt, !fast}, {kFma, true}}) {
    if (step.Use(key) != implied) flags.Booleans({key});
  }
  if (step.Writes(KILN_FORMAT_LTOIR)) {
    flags.Switches({kGenOptLto});
  } else if (step.raw().is_part != 0) {
    flags.Add(kRelocatableDeviceCode, "true");
  } else {
    flags.Switches({kExtensibleWholeProgram});
  }
  flags.Switches({kDebug, kLineinfo});
  // Optimisation can be off only together with debugging.
  if (step.Get(kDeviceCodeOptimize) || step.Get(kDebug)) {
    if (step.Use(kDeviceCodeOptimize)) flags.Add(kDeviceCodeOptimize, "on");
  }
  flags.Switches({kExtraDeviceVectorization});
  flags.Values({kOfastCompile, kSplitCompile, kFrandomSeed, kStd});
  flags.Switches({kDisableWarnings, kNoDisplayErrorNumber, kBriefDiagnostics});
  flags.Values({kDiagError, kDiagSuppress, kDiagWarn, kOptimizationInfo, kFdeviceTimeTrace});
  // A register limit leaves no directive in PTX or LTO IR, but it can change their instructions.
  if (step.MakesMachineCode() || step.Get(kLikeVendor)) flags.Values({kMaxRegisterCount});
  if (step.MakesMachineCode()) {
    for (const std::string& flag : PtxasFlags(step)) flags.Add(kPtxasOptions, flag);
  }
}

}  // namespace kiln
