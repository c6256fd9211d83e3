#include "kiln/codegen/tool_calls/command_line.h"

#include <algorithm>

#include "kiln/codegen/tool_calls/nvcc_flags.h"
#include "kiln/config/extra_options.h"
#include "kiln/config/flags.h"
#include "kiln/config/values.h"
#include "kiln/support/arch.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

// None of these makes the host compiler's preprocessor read or write a file.
bool IsPlainHostFlag(std::string_view flag) {
  return IsOneOf(flag, "-fPIC -fpic -fconcepts -rdynamic -O0 -O1 -O2 -O3 -Wall -Wextra") ||
         flag.starts_with("-Wno-") || flag.starts_with("-fvisibility=");
}

// Whether the option keeps these values as they are. Kiln takes many spellings that a tool refuses
// or reads differently, such as "17" for "c++17", "040" for 40, and "~" for the home folder.
bool IsCanonical(const Option& given) {
  const Result<Strings> values = ParseValue(*OptionTable().Find(given.name), given, {.home = "/"});
  return values && *values == given.values;
}

bool HasRightArity(const GivenFlag& flag) {
  if (flag.arity == Arity::kBoolean) return flag.value == "true" || flag.value == "false";
  if (!flag.value || flag.arity == Arity::kSwitch)
    return !flag.value && flag.arity == Arity::kSwitch;
  return !flag.value->empty() && Trim(*flag.value) == *flag.value && !flag.value->starts_with('=');
}

// Backends spell a call's options anew, each once and in their own order. That hides from the tool
// whatever it would have said of a repeat, an order or a combination, so this declines such calls.
class Parser {
 public:
  Parser(Tool tool, bool is_lenient) : tool_(tool), is_lenient_(is_lenient) {}

  Result<CommandLine> Parse(const Strings& arguments) && {
    // As a flag, so that the tool's own --use_fast_math can follow it.
    if (tool_ != Tool::kPtxas) passed_ = {"--use_fast_math=false"};
    for (const GivenFlag& flag : ReadFlags(arguments, tool_)) {
      const std::string& word = flag.words[0];
      if (tool_ != Tool::kNvrtc && !word.empty() && !word.starts_with('-')) {
        if (!std::exchange(line_.input, word).empty()) return Invalid("it has several inputs");
      } else if (!(flag.Is(kExact) ? HasRightArity(flag) && Take(flag) : Pass(flag))) {
        return Invalid("Kiln does not take the flag {}", word);
      }
    }
    if (!is_lenient_) KILN_TRY(CheckCombinations());
    if (tool_ != Tool::kNvrtc) KILN_TRY(SettleFiles());
    const OptionName key = tool_ == Tool::kPtxas ? option::kPtxasOptions : option::kExtraOptions;
    line_.options.insert(line_.options.begin(), Option::List(key.name, passed_));
    return std::move(line_);
  }

 private:
  // ptxas's flags change from release to release, and hosts use them against its faults. So it gets
  // unknown flags even without leniency.
  bool Pass(const GivenFlag& flag) {
    Append(passed_, flag.words);
    if (flag.Is(kMakesOtherFiles | kOnlyAsks) || !flag.words[0].starts_with('-')) return false;
    if (tool_ != Tool::kPtxas) return is_lenient_;
    if (flag.name == "apply-controls") return true;
    return !flag.Is(kNamesFile) && Join(flag.words, "").find_first_of("/,") == std::string::npos;
  }

  bool Take(const GivenFlag& flag) {
    const std::string value = flag.value.value_or("true");
    if (flag.arity == Arity::kList && flag.SetsOption()) return TakeItems(flag) || is_lenient_;
    if (flag.SetsOption()) return TakeOption(flag.option, value);
    if (flag.name == "generate-code") {
      const std::string code = value.substr(value.rfind('=') + 1);
      const Result<Arch> arch = Arch::Parse(code);
      return arch && value == Fmt("arch={},code={}", arch->Virtual(), code) && line_.arch.empty() &&
             TakeOption(option::kArch, code) && Remember(flag.name, value);
    }
    if (flag.name == "cubin" || flag.name == "ptx") {
      line_.emit = flag.name == "cubin" ? Emit::kCubin : Emit::kPtx;
      return Remember("emit", flag.name);
    }
    if (flag.name == "x") return value == "cu" && Remember(flag.name, value);
    if (flag.name == "output-file") {
      line_.output = value;
      return Remember(flag.name, value) || is_lenient_;
    }
    passed_.push_back(Join(flag.words, "="));
    if (flag.name != "compiler-options") return IsSafeForNvcc(value);
    return is_lenient_ ||
           (std::ranges::all_of(Split(value, ","), IsPlainHostFlag) && !Contains(value, " "));
  }

  // False if it had another value before. The tools warn of that, or refuse it.
  bool Remember(const std::string& name, const std::string& value) {
    return given_.emplace(name, value).first->second == value;
  }
  std::string Given(std::string_view name) const {
    const auto found = given_.find(name);
    return found != given_.end() ? found->second : "";
  }

  bool TakeOption(OptionName key, const std::string& value) {
    if (!IsCanonical({key.name, value})) return false;
    if (key == option::kArch.name) {
      line_.arch = value;
      return Remember(key.name, value) && Given("generate-code").empty();
    }
    // NVRTC warns of a second --maxrregcount even if it is the same (13.0).
    const bool warns =
        tool_ == Tool::kNvrtc && key == option::kMaxRegisterCount.name && !Given(key).empty();
    if (key == option::kLinkTimeOptimization.name) {
      line_.emit = Emit::kLtoIr;
    } else if (key == option::kPch.name) {
      line_.has_automatic_pch = true;
    } else {
      line_.options.emplace_back(key.name, value);
    }
    return (Remember(key.name, value) && !warns) || is_lenient_;
  }

  bool TakeItems(const GivenFlag& flag) {
    const std::string& value = *flag.value;
    const std::string name = flag.option.name;
    const bool is_numbers = name.starts_with("diag_");
    Strings items = is_numbers ? Split(value, ",") : Strings{value};
    if (flag.Is(kForwards)) items = Split(value, tool_ == Tool::kNvcc ? ", " : " ");
    line_.options.push_back(Option::List(name, items));
    if (flag.Is(kForwards)) {
      // NVRTC hands ptxas the value as one word, and Kiln would split it at spaces and commas.
      return tool_ == Tool::kNvcc || (items.size() == 1 && !Contains(value, ","));
    }
    if (is_numbers) {
      // The last flag to name a number decides, and Kiln's options keep no order among themselves.
      return std::ranges::all_of(Join(items, ""), IsDigit) && Join(items, ",") == value &&
             Remember("diagnostics", name);
    }
    return IsCanonical(line_.options.back()) && (tool_ != Tool::kNvcc || IsSafeForNvcc(value)) &&
           (name != option::kUndefineMacro || std::ranges::all_of(value, IsWordCharacter));
  }

  Status CheckCombinations() {
    using namespace option;
    const bool is_lto = line_.emit == Emit::kLtoIr;
    if (!Given(kExtensibleWholeProgram).empty() &&
        (is_lto || Given(kRelocatableDeviceCode) == "true")) {
      return Invalid("it has -ewp, and makes code for a link");
    }
    if (is_lto && Given(kRelocatableDeviceCode) == "false") {
      return Invalid("it has both -dlto and -rdc=false");
    }
    // NVRTC's warning of this has no line end, and Kiln's logs always have one.
    if (!Given(kDebug).empty() && IsOneOf(Given(kOfastCompile), "min mid max")) {
      return Invalid("it has both -G and -Ofc");
    }
    for (const std::string& definition : line_.ValuesOf(kDefineMacro)) {
      const std::string name(Trim(definition.substr(0, definition.find_first_of("=("))));
      if (Contains(line_.ValuesOf(kUndefineMacro), name)) {
        return Invalid("it both defines and undefines {}", name);
      }
    }
    for (const GivenFlag& flag : ReadFlags(line_.ValuesOf(kPtxasOptions), Tool::kPtxas)) {
      // Kiln would make the first the compiler's own flag, and mend "-O" "1", which ptxas refuses.
      const bool is_respelled = flag.option == kMaxRegisterCount.name || (flag.words[0] == "-O");
      if (is_respelled || !flag.Is(kSafeInTarget) || !FirstUntrustedFlag(flag.words).empty() ||
          !HasRightArity(flag) ||
          !Remember(flag.SetsOption() ? flag.option.name : flag.name,
                    flag.value.value_or("true"))) {
        return Invalid("Kiln does not take the flag {} for ptxas", flag.words[0]);
      }
    }
    return {};
  }

  Status SettleFiles() {
    if (tool_ == Tool::kPtxas) line_.emit = Emit::kCubin;
    if (line_.emit == Emit::kAuto) return Invalid("it makes more than a cubin or PTX");
    if (line_.emit == Emit::kCubin && line_.arch.starts_with("compute_")) {
      return Invalid("it asks for a cubin of a virtual architecture");
    }
    const bool is_cuda = line_.input.ends_with(".cu") || !Given("x").empty();
    if (line_.input.empty() || (tool_ == Tool::kNvcc && !is_cuda)) {
      return Invalid("its input is not a file of {}", tool_ == Tool::kNvcc ? "CUDA source" : "PTX");
    }
    if (line_.output.empty() && tool_ == Tool::kNvcc) {
      line_.output = StemOf(line_.input) + (line_.emit == Emit::kPtx ? ".ptx" : ".cubin");
    }
    if (line_.output.empty() || line_.output == "-") return Invalid("its output is no file");
    return {};
  }

  const Tool tool_;
  const bool is_lenient_;
  CommandLine line_;
  Strings passed_;                                         // Flags that go to the tool as they are.
  std::map<std::string, std::string, std::less<>> given_;  // By the option's name, or the flag's.
};

}  // namespace

Result<CommandLine> CommandLine::Parse(Tool tool, const Strings& arguments, bool is_lenient) {
  return Parser(tool, is_lenient).Parse(arguments);
}

Strings CommandLine::ValuesOf(std::string_view name) const {
  Strings values;
  for (const Option& given : options) {
    if (given.name == name) Append(values, given.values);
  }
  return values;
}

bool OnlyAsksNvcc(const Strings& arguments) {
  return arguments.empty() ||
         std::ranges::any_of(ReadFlags(arguments, Tool::kNvcc),
                             [](const GivenFlag& flag) { return flag.Is(kOnlyAsks); });
}

}  // namespace kiln
