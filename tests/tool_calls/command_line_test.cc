// Which calls of the vendor's tools Kiln takes, and as which options. No tool runs here.
#include "kiln/codegen/tool_calls/command_line.h"

#include <doctest/doctest.h>

#include "kiln/config/policy.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

Result<CommandLine> Parse(Tool tool, const std::string& line, bool is_lenient = false) {
  return CommandLine::Parse(tool, Must(ShellSplit(line)), is_lenient);
}

Policy PolicyOf(const CommandLine& line) {
  Settings settings;
  Must(settings.Add(AtLayer(line.options, Layer::kHost), OptionTable()));
  return Must(Policy::Merge(OptionTable(), settings.list));
}

void CheckDeclines(Tool tool, const std::string& start, const Strings& endings) {
  CHECK(Parse(tool, start).ok());
  for (const std::string& ending : endings) {
    CHECK_MESSAGE(!Parse(tool, Fmt("{} {}", start, ending)).ok(), ending);
  }
}

}  // namespace

TEST_CASE("NVRTC's flags become options over the vendor's defaults") {
  const CommandLine line = Must(Parse(
      Tool::kNvrtc,
      "-arch sm_90a --std=c++20 '-D N=1, 2' -UM -I/a --fmad false -diag-suppress=1,2 -Xptxas -O1"));
  CHECK(line.arch == "sm_90a");
  CHECK(line.emit == Emit::kAuto);
  const Policy policy = PolicyOf(line);
  CHECK_FALSE(policy.Get(option::kFastMath));
  CHECK_FALSE(policy.Get(option::kFma));
  CHECK(policy.Get(option::kStd) == "c++20");
  CHECK(policy.Get(option::kDefineMacro) == Strings{"N=1, 2"});
  CHECK(policy.Get(option::kUndefineMacro) == Strings{"M"});
  CHECK(policy.Get(option::kDiagSuppress) == Strings{"1", "2"});
  CHECK(policy.Get(option::kPtxasOptions) == Strings{"-O1"});
  CHECK(policy.Get(option::kExtraOptions).empty());

  CHECK(PolicyOf(Must(Parse(Tool::kNvrtc, "--use_fast_math"))).Get(option::kFtz));
  CHECK(Must(Parse(Tool::kNvrtc, "-dlto -dc")).emit == Emit::kLtoIr);
  CHECK(Must(Parse(Tool::kNvrtc, "-pch")).has_automatic_pch);
}

TEST_CASE("a spelling or a value that Kiln would mend is left to the tool") {
  CheckDeclines(Tool::kNvrtc, "",
                {"--arch=sm_90",
                 "-arch=90",
                 "-arch=SM_90",
                 "-arch=native",
                 "'-arch sm_90'",
                 "-arch",
                 "-ftz=1",
                 "-G=true",
                 "-std=17",
                 "-std=C++17",
                 "--std c++17",
                 "-Ofc=MAX",
                 "-maxrregcount=040",
                 "-maxrregcount=+32",
                 "-maxrregcount=0",
                 "-D =A",
                 "-I~/a",
                 "-UA,B",
                 "-diag-warn=1,,2",
                 "-O3",
                 "k.cu",
                 "''"});
  CHECK_HOLDS(Failure(Parse(Tool::kNvrtc, "-G --odd=1")), "the flag --odd=1");
}

TEST_CASE("flags that the tool judges together or twice are left to it") {
  CheckDeclines(Tool::kNvrtc, "-G -G -ftz=true --ftz=true -Xptxas=-v -Xptxas=--verbose",
                {"-ftz=false", "-arch=sm_80 -arch=sm_90", "-maxrregcount=32 -maxrregcount=32",
                 "-ewp -rdc=true", "-dc -ewp", "-dlto -ewp", "-dlto -rdc=false", "-dc -rdc=false",
                 "-Ofc=max", "-D1x -U1x", "-diag-error=1 -diag-warn=1"});
  CHECK(Parse(Tool::kNvrtc, "-ewp -rdc=false").ok());
}

TEST_CASE("flags for ptxas are taken only if they reach it as they were given") {
  CheckDeclines(Tool::kNvrtc, "-Xptxas=-dlcm=cg",
                {"-Xptxas=--def-load-cache=ca", "-Xptxas=-O1 -Xptxas=-O2", "'-Xptxas=-O1 -v'",
                 "-Xptxas=-O1,-v", "-Xptxas=-O -Xptxas=1", "-Xptxas=-maxrregcount=32",
                 "-fmad=true -Xptxas=-fmad=false", "-Xptxas=-o=x", "-Xptxas=-v -Xptxas=true"});
}

TEST_CASE("nvcc's call has one input and one image") {
  const CommandLine line = Must(Parse(Tool::kNvcc,
                                      "-cubin /folder/k.cu -gencode arch=compute_90,code=sm_90 -O3 "
                                      "-ccbin /g++ -Xcompiler -fPIC,-O2 -Xptxas -v,-O2"));
  CHECK(line.arch == "sm_90");
  CHECK(line.emit == Emit::kCubin);
  CHECK(line.input.ends_with("/k.cu"));
  CHECK(line.output == "k.cubin");
  CHECK(PolicyOf(line).Get(option::kExtraOptions) ==
        Strings{"-O3", "-ccbin=/g++", "-Xcompiler=-fPIC,-O2"});
  CHECK(line.ValuesOf(option::kPtxasOptions) == Strings{"-v", "-O2"});
  CHECK(Must(Parse(Tool::kNvcc, "-ptx -x cu /folder/k.ptx -o out")).output == "out");

  CheckDeclines(Tool::kNvcc, "-cubin /folder/k.cu",
                {"-ptx", "-c", "/folder/k.cu", "-o -", "-o a -o b", "-x c++", "-arch=compute_90",
                 "-gencode arch=compute_80,code=sm_90", "-DA=1,B=2", "-DA -UA", "'-I$HOME'",
                 "-arch=sm_90 -gencode arch=compute_90,code=sm_90", "-Xcompiler -MD",
                 "-gencode arch=compute_90,code=sm_90 -arch=sm_90", "-ewp -rdc=true"});
  CHECK_HOLDS(Failure(Parse(Tool::kNvcc, "/folder/k.cu")), "more than a cubin or PTX");
}

TEST_CASE("ptxas gets the flags that Kiln does not know, unless they name a file") {
  const CommandLine line = Must(
      Parse(Tool::kPtxas, "-lineinfo -v --new 2 --gpu-name=sm_90a -O1 --newer /folder/k.ptx -o x"));
  CHECK(line.arch == "sm_90a");
  CHECK(PolicyOf(line).Get(option::kOptimizationLevel) == 1);
  CHECK(PolicyOf(line).Get(option::kPtxasOptions) == Strings{"-v", "--new", "2", "--newer"});
  CheckDeclines(Tool::kPtxas, "/folder/k.ptx -o x",
                {"-c", "-optf x", "--new=/a", "--new /a", "-h"});
}

TEST_CASE("a lenient reading passes other flags on, unless they make other files") {
  const Policy policy = PolicyOf(Must(Parse(
      Tool::kNvcc, "-cubin --odd 1 -Xcudafe -w -isystem /a -ftz=true -ftz=false --odd /folder/k.cu",
      true)));
  CHECK(policy.Get(option::kExtraOptions) == Strings{"--odd", "1", "-Xcudafe", "-w", "--odd"});
  CHECK(policy.Get(option::kIncludePath) == Strings{"/a"});
  CHECK_FALSE(policy.Get(option::kFtz));
  for (const char* flag : {"-c", "-dc", "--keep", "-fatbin", "-shared"}) {
    CHECK_FALSE(Parse(Tool::kNvcc, Fmt("-cubin /folder/k.cu {}", flag), true).ok());
  }
}

TEST_CASE("nvcc only answers a question, unless the flag is another tool's") {
  CHECK(OnlyAsksNvcc({}));
  CHECK(OnlyAsksNvcc({"--version"}));
  CHECK(OnlyAsksNvcc({"-cubin", "k.cu", "-dryrun"}));
  CHECK_FALSE(OnlyAsksNvcc({"-cubin", "k.cu"}));
  CHECK_FALSE(OnlyAsksNvcc({"-cubin", "k.cu", "-Xptxas", "-V"}));
}

}  // namespace kiln::test
