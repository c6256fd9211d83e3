// The table of the vendor's flags, and its reader.
#include "kiln/config/flags.h"

#include "kiln/config/extra_options.h"
#include "layers.h"

namespace kiln::test {
namespace {

constexpr Tool kEveryTool[] = {Tool::kNvrtc, Tool::kNvcc, Tool::kPtxas, Tool::kNvvm,
                               Tool::kNvjitlink};

// Each flag as "name" or "name:value", with "?" for the name of what the table lacks.
std::string Summary(const std::vector<GivenFlag>& flags) {
  Strings parts;
  for (const GivenFlag& flag : flags) {
    parts.push_back((flag.name.empty() ? "?" : flag.name) + (flag.value ? ":" + *flag.value : ""));
  }
  return Join(parts, " ");
}

std::string Exactly(Tool tool, const char* line) {
  return Summary(ReadFlags(Must(ShellSplit(line)), tool));
}

std::string Leniently(const char* line) {
  return Summary(ReadFlagsLeniently(Must(ShellSplit(line))));
}

}  // namespace

TEST_CASE("no flag of a tool hides another") {
  for (const VendorFlag& flag : VendorFlags()) {
    for (const Tool tool : kEveryTool) {
      if (!flag.IsOf(tool)) continue;
      INFO(flag.name);
      const GivenFlag found = ReadFlags({"-" + flag.short_name}, tool)[0];
      CHECK(found.name == flag.name);
      CHECK(found.tools == flag.tools);
    }
  }
}

TEST_CASE("a flag's arity and traits fit its option and each other") {
  for (const VendorFlag& flag : VendorFlags()) {
    INFO(flag.name);
    CHECK_FALSE((flag.Is(kSafeInTarget) && flag.Is(kNamesFile | kForwards | kMakesOtherFiles)));
    CHECK_FALSE((flag.Is(kExact) && flag.Is(kOnlyAsks | kMakesOtherFiles | kNegates)));
    if (flag.Is(kJoined)) CHECK(flag.short_name.size() == 1);
    if (flag.Is(kJoined | kNamesFile | kForwards)) CHECK(flag.arity >= Arity::kOptional);
    if (!flag.SetsOption()) continue;
    const OptionSpec& spec = *OptionTable().Find(flag.option);
    CHECK(spec.IsList() == (flag.arity == Arity::kList));
    if (spec.type == OptionType::kBool) CHECK(flag.arity < Arity::kValue);
    if (spec.type == OptionType::kPath || spec.type == OptionType::kPaths) {
      CHECK(flag.Is(kNamesFile));
    }
  }
}

TEST_CASE("a tool reads each flag that is spelled for it as the same option") {
  for (const VendorFlag& flag : VendorFlags()) {
    for (const Tool tool : kEveryTool) {
      if (!flag.IsOf(tool) || !flag.SetsOption()) continue;
      INFO(flag.name);
      const GivenFlag found = ReadFlags({SpellFlag(tool, flag.option, "1")}, tool)[0];
      CHECK(found.option == flag.option.name);
      CHECK_FALSE(found.Is(kNegates));
      CHECK(found.value.has_value() == (found.arity != Arity::kSwitch));
    }
  }
}

TEST_CASE("each tool gets its own spelling") {
  CHECK(SpellFlag(Tool::kNvrtc, option::kFma, "false") == "--fmad=false");
  CHECK(SpellFlag(Tool::kNvvm, option::kFma, "false") == "-fma=0");
  CHECK(SpellFlag(Tool::kNvjitlink, option::kFtz, "true") == "-ftz=1");
  CHECK(SpellFlag(Tool::kPtxas, option::kArch, "sm_90") == "--gpu-name=sm_90");
  CHECK(SpellFlag(Tool::kPtxas, option::kOptimizationLevel, "0") == "--opt-level=0");
  CHECK(SpellFlag(Tool::kNvjitlink, option::kOptimizationLevel, "0") == "-O0");
  CHECK(SpellFlag(Tool::kNvjitlink, option::kDebug) == "-g");
  CHECK(SpellFlag(Tool::kNvcc, option::kDefineMacro, "N=1") == "-DN=1");
  CHECK_THROWS(SpellFlag(Tool::kPtxas, option::kStd, "c++17"));
}

TEST_CASE("a tool's reading takes only its own spellings") {
  CHECK(Exactly(Tool::kNvrtc, "-arch sm_90 --ftz=true -G") ==
        "gpu-architecture:sm_90 ftz:true device-debug");
  CHECK(Exactly(Tool::kNvrtc, "--arch=sm_90 -device-debug --G -cubin") == "?:sm_90 ? ? ?");
  CHECK(Exactly(Tool::kNvrtc, "-DA=1 -D=B '-D C' -D -E") ==
        "define-macro:A=1 define-macro:B define-macro:C define-macro:-E");
  CHECK(Exactly(Tool::kNvrtc, "'-ftz true' --std c++17") == "? std ?");
  CHECK(Exactly(Tool::kNvcc, "--std c++17 -g -O3 -Xptxas -v -G k.cu") ==
        "std:c++17 debug O3 ptxas-options:-v device-debug ?");
  CHECK(Exactly(Tool::kPtxas, "-g -O3 -Werror k.ptx") ==
        "device-debug opt-level:3 warning-as-error ?");
  CHECK(Exactly(Tool::kNvvm, "-ftz=1 --ftz=1") == "ftz:1 ?:1");
  CHECK(Exactly(Tool::kNvcc, "--odd value --odd k.cu - -- ''") == "?:value ? ? ? ? ?");
}

TEST_CASE("a lenient reading takes any dashes, and nvcc's meaning of a shared name") {
  CHECK(Leniently("--arch sm_90 -device-debug -use-fast-math false") ==
        "gpu-architecture:sm_90 device-debug use-fast-math:false");
  CHECK(Leniently("-g -O 2 -c -lcuda -lineinfo") ==
        "debug optimize:2 compile library:cuda generate-line-info");
  CHECK(Leniently("-Xcompiler -G -Werror -G -I -odd") ==
        "compiler-options:-G Werror device-debug include-path:-odd");
  CHECK(Leniently("--time -dopt -O3 stray") == "time dopt O3 ?");
}

TEST_CASE("extra options set an option by any tool's flag for it") {
  const Policy policy = Merged({.call = {{"extra_options",
                                          "-fma=0 -maxreg 40 -opt=1 -isystem /a -dc -verbose -dopt "
                                          "-no-err-no -err-no -gen-lto -g -v -O3"}}});
  CHECK_FALSE(policy.Get(option::kFma));
  CHECK(policy.Get(option::kMaxRegisterCount) == 40);
  CHECK(policy.Get(option::kOptimizationLevel) == 1);
  CHECK(policy.Get(option::kIncludePath) == Strings{"/a"});
  for (const BoolKey key : {option::kRelocatableDeviceCode, option::kVerbose,
                            option::kDeviceCodeOptimize, option::kLinkTimeOptimization}) {
    CHECK(policy.Get(key));
  }
  CHECK_FALSE(policy.Get(option::kNoDisplayErrorNumber));
  CHECK(policy.Get(option::kExtraOptions) == Strings{"-g", "-v", "-O3"});
  CHECK_HOLDS(Refusal({.call = {{"extra_options", "-dw=true"}}}), "dw takes no value");
  CHECK_HOLDS(Refusal({.call = {{"extra_options", "--std"}}}), "--std needs a value");
}

TEST_CASE("only flags that name no file are safe in a target") {
  CHECK(FirstUntrustedFlag({"-O3", "-g", "-v", "-dlcm=cg", "--maxntid", "1,2", "-Werror"}) == "");
  for (const char* word : {"-o", "-optf=x", "-Xcompiler", "-lfoo", "-dlcm=a,-o", "a/b", "--odd"}) {
    CHECK(FirstUntrustedFlag({"-O", word}) == word);
  }
}

}  // namespace kiln::test
