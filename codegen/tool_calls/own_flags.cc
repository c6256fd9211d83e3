#include "kiln/codegen/tool_calls/own_flags.h"

#include <algorithm>

#include "kiln/config/extra_options.h"
#include "kiln/config/flags.h"
#include "kiln/support/arch.h"

namespace kiln {
namespace {

// Whether the flag is known to make the tool read no file, and write none but its output.
bool IsSelfContained(const GivenFlag& flag) {
  if (flag.Is(kForwards)) {
    return std::ranges::all_of(ReadFlags(Split(flag.value.value_or(""), " ,"), Tool::kPtxas),
                               IsSelfContained);
  }
  // The key holds the content of a controls file.
  return flag.name == "apply-controls" || (!flag.name.empty() && !flag.Is(kNamesFile | kOnlyAsks) &&
                                           flag.option != option::kTime.name);
}

// The program's flags, with the user's options in place of those that they contradict.
class FlagEditor {
 public:
  FlagEditor(const ToolCall& call, const Policy& policy, std::vector<GivenFlag> flags)
      : call_(call), policy_(policy), flags_(std::move(flags)) {}

  void Edit(ToolCommand& command) && {
    using namespace option;
    if (IsSet(kArch)) {
      const Arch arch = *Arch::Parse(policy_.Get(kArch));
      Replace(kArch, call_.tool == Tool::kNvvm ? arch.Virtual() : arch.Real());
    }
    if (IsSet(kMaxRegisterCount)) DropRegisterFlags();
    if (call_.tool == Tool::kNvvm) Take({kFtz, kPrecDiv, kPrecSqrt, kFma});
    if (call_.tool == Tool::kPtxas) EditPtxas();
    if (call_.tool == Tool::kNvjitlink) EditLink();
    if (IsSet(kExtraOptions)) AddWords(kExtraOptions, policy_.Get(kExtraOptions));
    for (const GivenFlag& flag : flags_) Append(command.view, flag.words);
    command.options = std::move(options_);
  }

 private:
  bool IsSet(OptionName key) const {
    return policy_.IsSet(key) && policy_.Find(key)->history.back().layer != Layer::kHost;
  }

  bool Has(Format format) const {
    return std::ranges::count(call_.inputs, format, &Source::format) > 0;
  }

  void Replace(OptionName key, const std::string& value) {
    std::erase_if(flags_, [&](const GivenFlag& flag) { return flag.option == key.name; });
    const GivenFlag flag = ReadFlags({SpellFlag(call_.tool, key, value)}, call_.tool)[0];
    if (flag.arity != Arity::kSwitch || value == "true") flags_.push_back(flag);
    options_.emplace_back(key.name);
  }

  // The backend applies the user's cap by itself.
  void DropRegisterFlags() {
    for (GivenFlag& flag : std::exchange(flags_, {})) {
      if (flag.option != option::kMaxRegisterCount.name &&
          DropFromPtxasFlags(flag, option::kMaxRegisterCount)) {
        flags_.push_back(std::move(flag));
      }
    }
  }

  void Take(std::initializer_list<OptionName> keys) {
    for (const OptionName key : keys) {
      if (IsSet(key)) Replace(key, policy_.List(key)[0]);
    }
  }

  // The tools refuse a flag that is given twice, or warn of it.
  void AddWords(OptionName key, const Strings& words) {
    for (GivenFlag& added : ReadFlags(words, call_.tool)) {
      std::erase_if(flags_, [&](const GivenFlag& flag) {
        return !flag.name.empty() && flag.name == added.name && flag.arity != Arity::kList;
      });
      flags_.push_back(std::move(added));
    }
    options_.emplace_back(key.name);
  }

  void EditPtxas() {
    using namespace option;
    Take({kFma, kLineinfo, kOptimizationLevel, kOfastCompile, kSplitCompile, kVerbose,
          kDisableWarnings});
    if (IsSet(kPtxasOptions)) AddWords(kPtxasOptions, policy_.Get(kPtxasOptions));
  }

  void EditLink() {
    using namespace option;
    Take({kVerbose, kOptimizeUnusedVariables});
    const auto is_lto = [](const GivenFlag& flag) {
      return flag.option == kLinkTimeOptimization.name;
    };
    const bool optimises = std::ranges::any_of(flags_, is_lto);
    // The link decides these again, whatever the compile was told.
    if (optimises) Take({kFtz, kPrecDiv, kPrecSqrt, kFma, kSplitCompileExtended});
    if (!optimises && !Has(Format::kPtx)) return;
    Take({kLineinfo, kSplitCompile});
    const auto forward = [&](OptionName key, const Strings& words) {
      Strings flags;
      for (const GivenFlag& flag : ReadFlagsLeniently(words, Tool::kPtxas)) {
        flags.push_back(SpellFlag(Tool::kNvjitlink, kPtxasOptions, Join(flag.words, "=")));
      }
      AddWords(key, flags);
    };
    // For PTX, -fma=0 is accepted and ignored (13.0).
    for (const OptionName key : {OptionName(kFma), OptionName(kOptimizationLevel)}) {
      if (IsSet(key)) forward(key, {SpellFlag(Tool::kPtxas, key, policy_.List(key)[0])});
    }
    if (IsSet(kPtxasOptions)) forward(kPtxasOptions, policy_.Get(kPtxasOptions));
  }

  const ToolCall& call_;
  const Policy& policy_;
  std::vector<GivenFlag> flags_;
  Strings options_;
};

// ptxas's input and output go into the `line`, and the rest of the flags are returned.
Result<std::vector<GivenFlag>> ReadOwnFlags(const ToolCall& call, CommandLine& line) {
  std::vector<GivenFlag> flags;
  for (GivenFlag& flag : ReadFlags(call.arguments, call.tool)) {
    const std::string& word = flag.words[0];
    if (call.tool == Tool::kPtxas && !word.empty() && !word.starts_with('-')) {
      if (!std::exchange(line.input, word).empty()) return Invalid("it has several inputs");
    } else if (flag.name == "output-file") {
      if (!line.output.empty()) return Invalid("it names its output twice");
      line.output = flag.value.value_or("");
    } else if (IsSelfContained(flag) && (call.tool == Tool::kPtxas || flag.words.size() == 1)) {
      flags.push_back(std::move(flag));
    } else {
      return Invalid("Kiln does not take the flag {}", word);
    }
  }
  if (call.tool == Tool::kPtxas && (line.output.empty() || line.output.starts_with('-'))) {
    return Invalid("its output is no file");
  }
  return flags;
}

}  // namespace

Result<CommandLine> OwnFlagsAdapter::LineUnder(const ToolCall& call,
                                               const CallPolicy& call_policy) const {
  // A link is never the first step, whose flags `extra_options` holds.
  const Scope scope = {{backend()}, call.tool != Tool::kNvjitlink};
  KILN_TRY(const Policy policy,
           Policy::Merge(*call_policy.table, call_policy.settings.list, scope));
  CommandLine line = {.command = ToolCommand{backend(), {call.path}}};
  KILN_TRY(std::vector<GivenFlag> flags, ReadOwnFlags(call, line));
  ToolCommand& command = *line.command;
  FlagEditor(call, policy, std::move(flags)).Edit(command);
  Append(command.arguments, command.view);

  line.format_of_command = call.tool == Tool::kNvvm ? Format::kPtx : Format::kCubin;
  line.arch = "compute_75";  // It only labels a call that leaves the arch to its tool.
  for (const GivenFlag& flag : ReadFlags(command.view, call.tool)) {
    if (flag.name == "gen-lto") line.format_of_command = Format::kLtoIr;
    if (flag.name == "ptx") line.format_of_command = Format::kPtx;
    if (flag.option != option::kArch.name) continue;
    const Result<Arch> arch = Arch::Parse(flag.value.value_or(""));
    if (!arch) return Invalid("Kiln does not take the flag {}", flag.words[0]);
    line.arch = arch->Name();
  }
  return line;
}

Reading OwnFlagsAdapter::Read(const ToolCall& call, const CallPolicy& users_policy,
                              const Setup& /*setup*/) const {
  return {LineUnder(call, users_policy), call.inputs.empty() ? "" : call.inputs[0].name};
}

Result<ToolCommand> OwnFlagsAdapter::CommandUnder(const ToolCall& call, const CallPolicy& policy,
                                                  const Setup& /*setup*/) const {
  KILN_TRY(CommandLine line, LineUnder(call, policy));
  return std::move(*line.command);
}

}  // namespace kiln
