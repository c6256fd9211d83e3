#include "kiln/backends/nvrtc/flags.h"

#include <algorithm>
#include <array>

#include "kiln/backends/common/flags.h"

namespace kiln::nvrtc {
namespace {

// Turns nvcc's flags, which NVRTC rejects, into what they come to here.
StepStatus TranslateExtraOptions(const Step& step, Flags& flags) {
  for (const GivenFlag& flag : ReadFlagsLeniently(step.Use(option::kExtraOptions))) {
    const std::string text = Join(flag.words, " ");
    const bool names_this_output = (flag.name == "ptx" && step.Writes(KILN_FORMAT_PTX)) ||
                                   (flag.name == "cubin" && step.MakesMachineCode());
    if (flag.Is(kNeedlessInNvrtc) || names_this_output ||
        (flag.name == "machine" && flag.value == "64")) {
      step.Report(KILN_REPORT_NOTE, Fmt("nvcc's {} needs no counterpart", text));
    } else if (flag.Is(kForHost)) {
      step.Ignore(option::kExtraOptions, text, "it is for nvcc's host side, and nvrtc has none");
    } else if (flag.Is(kPicksOutput)) {
      return BadOption(
          "nvcc's {} cannot be translated; use Kiln's arch, emit and output, or a bundle for "
          "several archs",
          flag.words[0]);
    } else if (flag.name == "Werror") {
      if (!flag.value) return BadOption("{} needs a value, such as all-warnings", text);
      if (Contains(*flag.value, "all-warnings")) {
        flags.Add("-Xcudafe=--promote_warnings");
      } else {
        step.Ignore(option::kExtraOptions, text, "nvrtc knows only all-warnings; use diag_error");
      }
    } else if (flag.name == "Wno-deprecated-declarations") {
      flags.Add(option::kDiagSuppress, "1215,1444");
    } else {
      for (const std::string& word : flag.words) flags.Add(word);
    }
  }
  return {};
}

// Options that only newer toolkits have. One that this toolkit lacks goes unhonoured.
bool SpellIfOffered(const Step& step, const Library& library, Flags& flags, BoolKey key,
                    const std::string& flag) {
  const bool is_on = step.Get(key) && library.Accepts(flag);
  if (is_on) flags.Add(flag);
  if (is_on || !step.Get(key)) step.Honour(key);
  return is_on;
}

// NVRTC keeps --restrict for every later compile of its process, the probe's included (13.0).
void SpellRestrict(const Step& step, const Library& library, Flags& flags) {
  using namespace option;
  if (!step.Get(kRestrict)) return step.Honour(kRestrict);
  if (step.raw().is_isolated == 0) {
    return step.Ignore(kRestrict, "", "NVRTC would keep it for this process's later compiles");
  }
  step.Report(KILN_REPORT_WORKER_SPOILED, "NVRTC keeps --restrict");
  if (library.ObeysRestrict()) {
    flags.Switches({kRestrict});
  } else if (step.Get(kLikeVendor)) {
    flags.Add(kRestrict);
  }
}

}  // namespace

StepResult<Strings> SpellFlags(const Step& step, const Library& library) {
  using namespace option;
  Flags flags(step, Tool::kNvrtc);
  if (step.Writes(KILN_FORMAT_LTOIR)) flags.Add(kLinkTimeOptimization);
  flags.Add(kArch, step.MakesMachineCode() ? step.arch().Real() : step.arch().Virtual());
  SpellCommonSourceFlags(step, flags);
  // The driver's cache has been seen to return a fast-math cubin for a precise compile.
  if (library.version() >= 1209) flags.Add(kNoCache);
  flags.Switches({kDeviceAsDefaultExecutionSpace, kDeviceInt128, kDeviceFloat128});
  SpellRestrict(step, library, flags);
  if (step.IsSet(kOptimizationInfo))
    step.Report(KILN_REPORT_WORKER_SPOILED, "NVRTC keeps -opt-info");
  flags.Switches({kMinimal, kFdeviceSyntaxOnly});
  flags.Values({kBuiltinMoveForward, kBuiltinInitializerList});
  if (const std::string time = step.Use(kTime); !time.empty() && time != "false") {
    flags.Add(kTime, time == "true" ? "-" : time);
  }
  if (library.has_pch()) {
    flags.Switches({kPch});
    flags.Values(
        {kCreatePch, kUsePch, kPchDir, kPchVerbose, kPchMessages, kInstantiateTemplatesInPch});
  }
  flags.Values({kUndefineMacro, kDefineMacro, kIncludePath, kPreInclude});
  flags.Switches({kNoSourceInclude});
  SpellIfOffered(step, library, flags, kNumbaDebug, SpellFlag(Tool::kNvrtc, kNumbaDebug));

  bool bundled = false;
  if (!step.Get(kUseBundledHeaders)) {
    step.Honour(kUseBundledHeaders);
  } else {
    const char* work_dir = step.raw().work_dir;
    KILN_TRY(const std::string home, work_dir != nullptr ? std::string(work_dir) : step.TempDir());
    bundled = SpellIfOffered(step, library, flags, kUseBundledHeaders,
                             Fmt("--use-bundled-headers={}/headers-{}", home, library.version()));
  }
  for (const std::string& folder : bundled ? Strings() : step.Tools("include")) {
    if (!Contains(flags.list(), "-I" + folder)) flags.Add(kIncludePath, folder);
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
