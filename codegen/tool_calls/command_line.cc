#include "kiln/codegen/tool_calls/command_line.h"

#include <algorithm>

#include "kiln/config/extra_options.h"
#include "kiln/config/option_keys.h"
#include "kiln/support/arch.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

enum class Form : uint8_t {
  kSwitch,   // Takes no value, and sets its option.
  kBoolean,  // Takes true or false.
  kValue,
  kItem,    // Adds to a list.
  kPassed,  // Takes no value, and goes to the tool as it is.
  kPassedWithValue,
};

// Each is one bit.
enum ToolSet : uint8_t { kNvrtc = 1, kNvcc = 2, kPtxas = 4, kSource = 3, kAll = 7 };

struct KnownFlag {
  ToolSet tools;
  std::string_view spellings;
  Form form;
  OptionName option = {""};
};

// Not options of Kiln's. `Parser::Take` deals with them.
constexpr OptionName kOutput = {"output"}, kCubin = {"cubin"}, kPtx = {"ptx"}, kCode = {"code"},
                     kHostFlags = {"host flags"}, kLanguage = {"language"};

using enum Form;
using namespace option;

// From NVRTC's guide, `nvcc --help` and `ptxas --help`, of CUDA 13.0.
constexpr KnownFlag kKnownFlags[] = {
    {kSource, "--gpu-architecture -arch", kValue, kArch},
    {kPtxas, "--gpu-name -arch", kValue, kArch},
    {kSource, "--use_fast_math -use_fast_math", kSwitch, kFastMath},
    {kSource, "--ftz -ftz", kBoolean, kFtz},
    {kSource, "--prec-div -prec-div", kBoolean, kPrecDiv},
    {kSource, "--prec-sqrt -prec-sqrt", kBoolean, kPrecSqrt},
    {kAll, "--fmad -fmad", kBoolean, kFma},
    {kAll, "--maxrregcount -maxrregcount", kValue, kMaxRegisterCount},
    {kSource, "--device-debug -G", kSwitch, kDebug},
    {kPtxas, "--device-debug -g", kSwitch, kDebug},
    {kAll, "--generate-line-info -lineinfo", kSwitch, kLineinfo},
    {kPtxas, "--opt-level -O", kValue, kOptimizationLevel},
    {kSource, "--relocatable-device-code -rdc", kBoolean, kRelocatableDeviceCode},
    {kNvrtc, "--device-c -dc", kSwitch, kRelocatableDeviceCode},
    {kNvrtc, "--dlink-time-opt -dlto", kSwitch, kLinkTimeOptimization},
    {kSource, "--extensible-whole-program -ewp", kSwitch, kExtensibleWholeProgram},
    {kSource, "--extra-device-vectorization -extra-device-vectorization", kSwitch,
     kExtraDeviceVectorization},
    {kSource, "--restrict -restrict", kSwitch, kRestrict},
    {kSource, "--Ofast-compile -Ofc", kValue, kOfastCompile},
    {kSource, "--ptxas-options -Xptxas", kItem, kPtxasOptions},
    {kSource, "--std -std", kValue, kStd},
    {kSource, "--define-macro -D", kItem, kDefineMacro},
    {kSource, "--undefine-macro -U", kItem, kUndefineMacro},
    {kSource, "--include-path -I", kItem, kIncludePath},
    {kSource, "--pre-include -include", kItem, kPreInclude},
    {kSource, "--disable-warnings -w", kSwitch, kDisableWarnings},
    {kSource, "--diag-error -diag-error", kItem, kDiagError},
    {kSource, "--diag-suppress -diag-suppress", kItem, kDiagSuppress},
    {kSource, "--diag-warn -diag-warn", kItem, kDiagWarn},
    {kSource, "--no-display-error-number -no-err-no", kSwitch, kNoDisplayErrorNumber},
    {kNvrtc, "--no-source-include -no-source-include", kSwitch, kNoSourceInclude},
    {kNvrtc, "--device-as-default-execution-space -default-device", kSwitch,
     kDeviceAsDefaultExecutionSpace},
    {kNvrtc, "--device-int128 -device-int128", kSwitch, kDeviceInt128},
    {kNvrtc, "--device-float128 -device-float128", kSwitch, kDeviceFloat128},
    {kNvrtc, "--builtin-move-forward -builtin-move-forward", kBoolean, kBuiltinMoveForward},
    {kNvrtc, "--builtin-initializer-list -builtin-initializer-list", kBoolean,
     kBuiltinInitializerList},
    {kNvrtc, "--minimal -minimal", kSwitch, kMinimal},
    {kNvrtc, "--pch -pch", kSwitch, kPch},
    {kNvcc, "--cubin -cubin", kSwitch, kCubin},
    {kNvcc, "--ptx -ptx", kSwitch, kPtx},
    {kNvcc, "--generate-code -gencode", kValue, kCode},
    {kNvcc, "--x -x", kValue, kLanguage},
    {kNvcc, "--compiler-options -Xcompiler", kItem, kHostFlags},
    {kNvcc, "--compiler-bindir -ccbin", kPassedWithValue},
    {kNvcc, "--resource-usage -res-usage", kSwitch, kVerbose},
    {kNvcc,
     "-O0 -O1 -O2 -O3 -g -m64 --expt-relaxed-constexpr -expt-relaxed-constexpr --extended-lambda "
     "-extended-lambda --expt-extended-lambda -expt-extended-lambda -Wno-deprecated-gpu-targets "
     "--Wno-deprecated-gpu-targets -Wno-deprecated-declarations --allow-unsupported-compiler "
     "-allow-unsupported-compiler",
     kPassed},
    {ToolSet(kNvcc | kPtxas), "--output-file -o", kValue, kOutput},
};

constexpr std::string_view kMakesOtherFiles =
    "fatbin c compile dc device-c shared keep keep-dir save-temps optix-ir";

// None of these reads or writes a file, in ptxas or in the host compiler's preprocessor.
constexpr std::string_view kPlainPtxasFlags = "regAllocOptLevel suppress-debug-info maxrregcount";
bool IsPlainHostFlag(std::string_view flag) {
  return IsOneOf(flag, "-fPIC -fpic -fconcepts -rdynamic -O0 -O1 -O2 -O3 -Wall -Wextra") ||
         flag.starts_with("-Wno-") || flag.starts_with("-fvisibility=");
}

bool IsPlainPtxasFlag(const std::string& word) {
  const size_t start = std::min(word.find_first_not_of('-'), word.size());
  return !word.empty() && !Contains(word, ",") &&
         (FirstUntrustedFlag({word}).empty() ||
          IsOneOf(word.substr(start, word.find('=') - start), kPlainPtxasFlags));
}

std::string MacroName(const std::string& text) { return text.substr(0, text.find_first_of("=(")); }

class Parser {
 public:
  Parser(Tool tool, const Strings& arguments, bool is_lenient)
      : tool_(tool), arguments_(arguments), is_lenient_(is_lenient) {}

  Result<CommandLine> Parse() && {
    // As a flag, so that the tool's own --use_fast_math can follow it.
    if (tool_ != Tool::kPtxas) AddItem(kExtraOptions, "--use_fast_math=false");
    while (next_ < arguments_.size()) KILN_TRY(ParseWord(arguments_[next_++]));
    if (!is_lenient_) KILN_TRY(CheckMacros());
    if (tool_ != Tool::kNvrtc) KILN_TRY(SettleFiles());
    return std::move(line_);
  }

 private:
  const KnownFlag* Find(std::string_view spelling) const {
    const auto* found = std::ranges::find_if(kKnownFlags, [&](const KnownFlag& flag) {
      return (flag.tools & (1 << static_cast<int>(tool_))) != 0 &&
             IsOneOf(spelling, flag.spellings);
    });
    return found != std::end(kKnownFlags) ? found : nullptr;
  }

  Status ParseWord(const std::string& word) {
    const Error unknown = Invalid("Kiln does not take the flag {}", word);
    if (!word.starts_with('-')) {
      if (tool_ == Tool::kNvrtc || word.empty()) return unknown;
      if (!line_.input.empty()) return Invalid("it has several inputs");
      line_.input = word;
      return {};
    }
    // NVRTC also takes a flag and its value in one string, with a space between them.
    size_t end = word.find_first_of(tool_ == Tool::kNvrtc ? "= " : "=");
    const KnownFlag* flag = Find(word.substr(0, end));
    std::optional<std::string> value;
    if (flag != nullptr && end != std::string::npos) value = word.substr(end + 1);
    if (flag == nullptr && word.size() > 2 && Contains("DUIO", word.substr(1, 1))) {
      flag = Find(word.substr(0, 2));
      value = word.substr(2);
    }
    if (flag == nullptr && tool_ == Tool::kPtxas) return PassToPtxas(word);
    if (flag == nullptr) return is_lenient_ && PassAsExtra(word) ? Status() : unknown;

    const bool takes_value = flag->form != kSwitch && flag->form != kPassed;
    if (takes_value && !value && next_ < arguments_.size()) value = arguments_[next_++];
    if (takes_value != value.has_value() || (value && (value->empty() || Trim(*value) != *value)) ||
        (flag->form == kBoolean && *value != "true" && *value != "false")) {
      return unknown;
    }
    if (flag->form == kPassed || flag->form == kPassedWithValue) {
      if (value && !IsSafeForNvcc(*value)) return unknown;
      AddItem(kExtraOptions, value ? Fmt("{}={}", word.substr(0, end), *value) : word);
      return {};
    }
    return Take(*flag, value.value_or("true")) ? Status() : unknown;
  }

  // ptxas's flags change from release to release, and hosts use them against its faults.
  Status PassToPtxas(const std::string& word) {
    if (word.find_first_of("/,") != std::string::npos ||
        IsOneOf(word.substr(0, word.find('=')), "-c --compile-only -optf --options-file")) {
      return Invalid("Kiln does not take the flag {}", word);
    }
    AddItem(kPtxasOptions, word);
    const bool value_follows = next_ < arguments_.size() && !arguments_[next_].starts_with('-') &&
                               !arguments_[next_].ends_with(".ptx");
    if (value_follows) AddItem(kPtxasOptions, arguments_[next_++]);
    return {};
  }

  bool PassAsExtra(const std::string& word) {
    const size_t start = std::min(word.find_first_not_of('-'), word.size());
    if (IsOneOf(word.substr(start, word.find('=') - start), kMakesOtherFiles)) return false;
    AddItem(kExtraOptions, word);
    const bool value_follows = next_ < arguments_.size() && !arguments_[next_].ends_with(".cu") &&
                               (!arguments_[next_].starts_with('-') || word.starts_with("-X"));
    if (value_follows && !Contains(word, "=")) AddItem(kExtraOptions, arguments_[next_++]);
    return true;
  }

  // nvcc splits a value at commas, and then hands it to a shell.
  static bool IsSafeForNvcc(std::string_view value) {
    return value.find_first_of(",$`\"'\\\n") == std::string_view::npos;
  }

  bool Take(const KnownFlag& flag, const std::string& value) {
    const std::string_view name = flag.option;
    if (flag.form == kItem) return TakeItem(flag.option, value) || is_lenient_;
    // The tools warn of a second value, or refuse it.
    const auto [earlier, is_new] = scalars_.emplace(name, value);
    if (!is_new && earlier->second == value) return name != kCode;
    if (!is_new && !is_lenient_) return false;
    if (name == kArch) return TakeArch(value);
    if (name == kCode) {
      const std::string code = value.substr(value.rfind('=') + 1);
      const Result<Arch> arch = Arch::Parse(code);
      return arch && value == Fmt("arch={},code={}", arch->Virtual(), code) && TakeArch(code);
    }
    if (name == kCubin || name == kPtx || name == kLinkTimeOptimization) {
      const Emit emit = name == kCubin ? Emit::kCubin : name == kPtx ? Emit::kPtx : Emit::kLtoIr;
      return std::exchange(line_.emit, emit) == Emit::kAuto;
    }
    if (name == kLanguage) return value == "cu";
    if (name == kOutput) {
      line_.output = value;
    } else if (name == kPch) {
      line_.has_automatic_pch = true;
    } else if ((name == kStd && !value.starts_with("c++")) ||
               (name == kMaxRegisterCount && value.starts_with('0') && value != "0")) {
      return false;  // The tools read a number with a leading zero as octal.
    } else {
      line_.options.emplace_back(flag.option.name, value);
    }
    return true;
  }

  bool TakeArch(const std::string& value) {
    const Result<Arch> arch = Arch::Parse(value);
    return arch && arch->Name() == value && std::exchange(line_.arch, value).empty();
  }

  bool TakeItem(OptionName key, const std::string& value) {
    const std::string_view name = key;
    if (name == kHostFlags) {
      AddItem(kExtraOptions, "--compiler-options=" + value);
      return std::ranges::all_of(Split(value, ","), IsPlainHostFlag) && !Contains(value, " ");
    }
    if (name == kPtxasOptions) {
      const Strings words = Split(value, tool_ == Tool::kNvcc ? ", " : " ");
      for (const std::string& word : words) AddItem(key, word);
      return std::ranges::all_of(words, IsPlainPtxasFlag);
    }
    if (name == kDiagError || name == kDiagSuppress || name == kDiagWarn) {
      for (const std::string& number : Split(value, ",")) AddItem(key, number);
      // The last flag to name a number decides, and Kiln's options keep no order among themselves.
      return std::ranges::all_of(value, [](char c) { return IsDigit(c) || c == ','; }) &&
             scalars_.emplace("diagnostics", name).first->second == name;
    }
    AddItem(key, value);
    const bool is_name = std::ranges::all_of(value, IsWordCharacter);
    return (name != kUndefineMacro || is_name) && !value.starts_with('~') &&
           (tool_ != Tool::kNvcc || IsSafeForNvcc(value));
  }

  void AddItem(OptionName key, const std::string& item) {
    line_.options.push_back(Option::List(key.name, {item}));
  }

  Status CheckMacros() const {
    const Strings undefined = line_.ValuesOf(kUndefineMacro);
    for (const std::string& definition : line_.ValuesOf(kDefineMacro)) {
      if (tool_ == Tool::kNvcc && Contains(undefined, MacroName(definition))) {
        return Invalid("it both defines and undefines {}", MacroName(definition));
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
    const bool is_cuda = line_.input.ends_with(".cu") || scalars_.contains(kLanguage.name);
    if (!IsFile(line_.input) || (tool_ == Tool::kNvcc && !is_cuda)) {
      return Invalid("its input is not a file of {}", tool_ == Tool::kNvcc ? "CUDA source" : "PTX");
    }
    if (line_.output.empty() && tool_ == Tool::kNvcc) {
      line_.output = StemOf(line_.input) + (line_.emit == Emit::kPtx ? ".ptx" : ".cubin");
    }
    if (line_.output.empty() || line_.output == "-") return Invalid("its output is no file");
    return {};
  }

  const Tool tool_;
  const Strings& arguments_;
  const bool is_lenient_;
  size_t next_ = 0;
  CommandLine line_;
  std::map<std::string, std::string> scalars_;
};

}  // namespace

Result<CommandLine> CommandLine::Parse(Tool tool, const Strings& arguments, bool is_lenient) {
  return Parser(tool, arguments, is_lenient).Parse();
}

Strings CommandLine::ValuesOf(std::string_view name) const {
  Strings values;
  for (const Option& given : options) {
    if (given.name == name) Append(values, given.values);
  }
  return values;
}

bool OnlyAsksNvcc(const Strings& arguments) {
  return arguments.empty() || std::ranges::any_of(arguments, [](const std::string& word) {
           return IsOneOf(
               word,
               "--version -V --help -h --list-gpu-arch -arch-ls --list-gpu-code -code-ls "
               "--dryrun -dryrun");
         });
}

}  // namespace kiln
