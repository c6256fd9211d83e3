#include "kiln/codegen/tool_calls/nvcc_flags.h"

#include <algorithm>

#include "kiln/config/flags.h"

namespace kiln {
namespace {

bool IsSetByUser(const Policy& policy, std::string_view name) {
  return policy.IsSet(name) && policy.Find(name)->history.back().layer != Layer::kHost;
}

// The words that give nvcc this value of the option; nothing if there are none.
std::optional<Strings> Spell(const OptionSpec& spec, const Strings& values) {
  if (spec.name == option::kExtraOptions) return values;
  if (spec.name == option::kOptimizationLevel) return Strings{"--ptxas-options=-O" + values[0]};
  if (spec.name == option::kDeviceCodeOptimize || spec.name == option::kTime) {
    if (values[0] == "false") return std::nullopt;
    if (spec.name == option::kDeviceCodeOptimize) return Strings{"--dopt=on"};
    if (values[0] == "true") return std::nullopt;
  }
  const auto flag = std::ranges::find_if(VendorFlags(), [&](const VendorFlag& each) {
    return each.IsOf(Tool::kNvcc) && each.option == spec.name;
  });
  // The build's own link would not fit another route.
  if (flag == VendorFlags().end() || (spec.Is(kOfRoute) && spec.name != option::kArch)) {
    const bool changes_nothing = flag == VendorFlags().end() && values[0] == spec.fallback;
    return changes_nothing ? std::optional(Strings()) : std::nullopt;
  }
  if (!std::ranges::all_of(values, IsSafeForNvcc)) return std::nullopt;
  Strings words;
  for (const std::string& value : values) {
    if (flag->arity != Arity::kSwitch || value == "true") {
      words.push_back(SpellFlag(Tool::kNvcc, flag->option, value));
    }
  }
  return words;
}

class Amender {
 public:
  explicit Amender(const Policy& policy) : policy_(policy) {
    for (const OptionSpec& spec : BuiltinOptions()) {
      if (!spec.ChangesOutput() || !IsSetByUser(policy, spec.name)) continue;
      if (spec.name == option::kMaxRegisterCount) {
        replaced_.push_back(spec.name);
      } else if (const std::optional<Strings> words = Spell(spec, policy.List(spec.name))) {
        // --use_fast_math implies other flags, which those after it overrule.
        Append(spec.name == option::kFastMath ? before_ : after_, *words);
        options_.push_back(spec.name);
        if (!spec.IsList()) replaced_.push_back(spec.name);
      }
    }
  }

  AmendedFlags Amend(const Strings& arguments, const FileReader& read) && {
    for (const GivenFlag& flag : ReadFlags(arguments, Tool::kNvcc)) {
      // A response file stays one, for nvcc to read, unless it holds a flag that must go.
      const Result<Strings> inner =
          flag.name == "options-file" ? ExpandOptionsFiles(flag.words, read) : flag.words;
      Strings all, kept;
      for (GivenFlag& each : ReadFlags(inner ? *inner : flag.words, Tool::kNvcc)) {
        Append(all, each.words);
        const bool stays = !MustGo(each) && (!Contains(replaced_, option::kMaxRegisterCount) ||
                                             DropFromPtxasFlags(each, option::kMaxRegisterCount));
        if (stays) Append(kept, each.words);
      }
      Append(before_, kept == all ? flag.words : kept);
    }
    Append(before_, after_);
    return {std::move(before_), std::move(options_)};
  }

 private:
  bool MustGo(const GivenFlag& flag) const {
    if (IsOneOf(flag.name, "generate-code gpu-code")) return Contains(replaced_, option::kArch);
    if (flag.option != option::kDefineMacro.name) return Contains(replaced_, flag.option);
    const std::string definition = flag.value.value_or("");
    return Contains(policy_.Get(option::kUndefineMacro),
                    definition.substr(0, definition.find_first_of("=(")));
  }

  const Policy& policy_;
  Strings before_, after_;
  Strings options_, replaced_;
};

}  // namespace

AmendedFlags AmendNvccFlags(const Strings& arguments, const Policy& policy,
                            const FileReader& read) {
  return Amender(policy).Amend(arguments, read);
}

bool IsSafeForNvcc(std::string_view value) {
  return value.find_first_of(",$`\"'\\\n") == std::string_view::npos;
}

}  // namespace kiln
