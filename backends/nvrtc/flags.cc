#include "kiln/backends/nvrtc/flags.h"

#include <algorithm>
#include <array>

#include "kiln/backends/common/source_flags.h"

namespace kiln::nvrtc {
namespace {

// nvcc's flags that NVRTC rejects, by what they come to here.
// Device code is the same with and without these:
constexpr std::string_view kNeedless =
    "O0 O1 O2 O3 m64 expt-relaxed-constexpr expt-extended-lambda extended-lambda "
    "Wno-deprecated-gpu-targets forward-unknown-to-host-compiler allow-unsupported-compiler";
constexpr std::string_view kForHost =
    "g debug shared Wreorder Wall Wextra fPIC pg Ofast noeh no-exceptions use-local-env "
    "forward-unknown-to-host-linker forward-unknown-opts Wext-lambda-captures-this "
    "Wdefault-stream-launch no-compress";
constexpr std::string_view kForHostWithValue =
    "Xcompiler compiler-options Xlinker linker-options ccbin compiler-bindir cudart O optimize t "
    "threads x default-stream Xfatbin compress-mode l library L library-path "
    "static-global-template-stub device-entity-has-hidden-visibility";
constexpr std::string_view kPicksOutput =
    "gencode generate-code code gpu-code cubin ptx fatbin c o";

// As in -lcuda, -L/usr/lib and -t4.
bool IsJoinedHostFlag(std::string_view word) {
  return word.size() > 2 &&
         (word.starts_with("-L") || (word.starts_with("-t") && IsDigit(word[2])) ||
          word.starts_with("-lcu") || word.starts_with("-lnv"));
}

StepStatus TranslateExtraOptions(const Step& step, Flags& flags) {
  step.Honour(option::kExtraOptions);
  const Strings words = step.Get(option::kExtraOptions);
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const size_t start = std::min(word.find_first_not_of('-'), word.size());
    const std::string name = start > 0 ? word.substr(start, word.find('=') - start) : "";
    const bool value_follows = !Contains(word, "=") && i + 1 < words.size();
    const bool names_this_output = (name == "ptx" && step.Writes(KILN_FORMAT_PTX)) ||
                                   (name == "cubin" && step.MakesMachineCode());
    if (IsOneOf(name, kNeedless) || names_this_output) {
      step.Report(KILN_REPORT_NOTE, Fmt("nvcc's {} needs no counterpart", word));
    } else if (IsOneOf(name, "m machine") &&
               (value_follows ? words[i + 1] == "64" : word.ends_with("=64"))) {
      if (value_follows) ++i;
    } else if (IsJoinedHostFlag(word) || IsOneOf(name, kForHost) ||
               IsOneOf(name, kForHostWithValue)) {
      const bool takes_next = value_follows && IsOneOf(name, kForHostWithValue);
      step.Ignore(option::kExtraOptions, takes_next ? word + " " + words[++i] : word,
                  "it is for nvcc's host side, and nvrtc has none");
    } else if (IsOneOf(name, kPicksOutput)) {
      return BadOption(
          "nvcc's {} cannot be translated; use Kiln's arch, emit and output, or a bundle for "
          "several archs",
          word);
    } else if (name == "Werror") {
      if (!value_follows && !Contains(word, "=")) {
        return BadOption("{} needs a value, such as all-warnings", word);
      }
      const std::string kinds = value_follows ? words[++i] : word.substr(word.find('=') + 1);
      if (Contains(kinds, "all-warnings")) {
        flags.Add("-Xcudafe=--promote_warnings");
      } else {
        step.Ignore(option::kExtraOptions, value_follows ? Fmt("{} {}", word, kinds) : word,
                    "nvrtc knows only all-warnings; use diag_error");
      }
    } else if (name == "Wno-deprecated-declarations") {
      flags.Add("--diag-suppress=1215,1444");
    } else {
      flags.Add(word);
    }
  }
  return {};
}

void SpellPch(Flags& flags) {
  flags.Switch(option::kPch, "--pch");
  flags.Values(option::kCreatePch, "--create-pch=");
  flags.Values(option::kUsePch, "--use-pch=");
  flags.Values(option::kPchDir, "--pch-dir=");
  flags.Values(option::kPchVerbose, "--pch-verbose=");
  flags.Values(option::kPchMessages, "--pch-messages=");
  flags.Values(option::kInstantiateTemplatesInPch, "--instantiate-templates-in-pch=");
}

void SpellPreprocessor(Flags& flags) {
  flags.Values(option::kUndefineMacro, "-U");
  flags.Values(option::kDefineMacro, "-D");
  flags.Values(option::kIncludePath, "-I");
  flags.Values(option::kPreInclude, "--pre-include=");
  flags.Switch(option::kNoSourceInclude, "--no-source-include");
}

// Options that only newer toolkits have. One that this toolkit lacks goes unhonoured.
bool SpellIfOffered(const Step& step, const Library& library, Flags& flags, BoolKey key,
                    const std::string& flag) {
  const bool is_on = step.Get(key) && library.Accepts(flag);
  if (is_on || !step.Get(key)) flags.Switch(key, flag);
  return is_on;
}

}  // namespace

StepResult<Strings> SpellFlags(const Step& step, const Library& library) {
  Flags flags(step);
  if (step.Writes(KILN_FORMAT_LTOIR)) flags.Add("--dlink-time-opt");
  flags.Add("--gpu-architecture=" +
            (step.MakesMachineCode() ? step.arch().Real() : step.arch().Virtual()));
  SpellCommonSourceFlags(step, flags);
  // The driver's cache has been seen to return a fast-math cubin for a precise compile.
  if (library.version() >= 1209) flags.Add("--no-cache");
  flags.Switch(option::kDeviceAsDefaultExecutionSpace, "--device-as-default-execution-space");
  flags.Switch(option::kDeviceInt128, "--device-int128");
  flags.Switch(option::kDeviceFloat128, "--device-float128");
  if (!step.Get(option::kRestrict) || library.ObeysRestrict())
    flags.Switch(option::kRestrict, "--restrict");
  flags.Switch(option::kMinimal, "--minimal");
  flags.Switch(option::kFdeviceSyntaxOnly, "--fdevice-syntax-only");
  flags.Values(option::kBuiltinMoveForward, "--builtin-move-forward=");
  flags.Values(option::kBuiltinInitializerList, "--builtin-initializer-list=");
  if (IsOneOf(step.Get(option::kTime), "true false")) {
    if (step.Use(option::kTime) == "true") flags.Add("--time=-");
  } else {
    flags.Values(option::kTime, "--time=");
  }
  if (library.has_pch()) SpellPch(flags);
  SpellPreprocessor(flags);
  SpellIfOffered(step, library, flags, option::kNumbaDebug, "--numba-debug");

  bool bundled = false;
  if (!step.Get(option::kUseBundledHeaders)) {
    step.Honour(option::kUseBundledHeaders);
  } else {
    const char* work_dir = step.raw().work_dir;
    KILN_TRY(const std::string home, work_dir != nullptr ? std::string(work_dir) : step.TempDir());
    bundled = SpellIfOffered(step, library, flags, option::kUseBundledHeaders,
                             Fmt("--use-bundled-headers={}/headers-{}", home, library.version()));
  }
  for (const std::string& folder : bundled ? Strings() : step.Tools("include")) {
    if (!Contains(flags.list(), "-I" + folder)) flags.Add("-I" + folder);
  }
  KILN_TRY(TranslateExtraOptions(step, flags));
  return flags.list();
}

bool SetsOwnPch(const Step& step) {
  using namespace option;
  constexpr std::array<OptionName, 7> kKeys = {
      kPch, kCreatePch, kUsePch, kPchDir, kPchVerbose, kPchMessages, kInstantiateTemplatesInPch};
  return std::ranges::any_of(kKeys, [&](OptionName key) { return step.IsSet(key); });
}

}  // namespace kiln::nvrtc
