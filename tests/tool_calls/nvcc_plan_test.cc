// nvcc's plan, flags and dependency file, on made-up text. No tool runs here.
#include "kiln/backends/nvcc/plan/plan.h"
#include "kiln/backends/nvcc/preprocessed.h"
#include "kiln/codegen/tool_calls/make_rule.h"
#include "kiln/codegen/tool_calls/nvcc_flags.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

nvcc::Plan PlanWith(const std::string& host_flags, const std::string& more = "") {
  return nvcc::Plan::Parse(Fmt(R"(nvcc warning : a warning
#$ CICC_PATH=/cuda/nvvm/bin
#$ gcc -E -x c++ {0} "my k.cu" -o "{1}-7_my k.cpp1.ii"
#$ -- Filter Dependencies -- > k.d
#$ "$CICC_PATH/cicc" --orig_src_file_name "my k.cu" "{1}-7_my k.cpp1.ii" -o "{1}-6_my k.ptx"
#$ ptxas -arch=sm_90 "{1}-6_my k.ptx" -o "k.cubin"
{2})",
                               host_flags, "/tmp/tmpxft_00000fb0_00000000", more),
                           {});
}

Strings Amended(const std::string& line, const Options& options) {
  const OptionTable table;
  Settings settings;
  Must(settings.Add(AtLayer(options, Layer::kCall), table));
  const auto read = [](const std::string& /*path*/) {
    return Result<std::string>("-DA --fmad=true");
  };
  return AmendNvccFlags(Split(line, " "), Must(Policy::Merge(table, settings.list)), read)
      .arguments;
}

}  // namespace

TEST_CASE(
    "a plan has nvcc's commands, files and messages, and its temporary files can be renamed") {
  nvcc::Plan plan = PlanWith(R"(-D "A=\"x y\"" -fPIC -Wall -O2)");
  CHECK(plan.obstacle == "");
  CHECK(plan.messages == "nvcc warning : a warning\n");
  CHECK(Strings{plan.source, plan.output, plan.dependency_file} ==
        Strings{"my k.cu", "k.cubin", "k.d"});
  CHECK(plan.commands[0].ValueOf("-D") == "A=\"x y\"");
  CHECK(plan.commands[1].words[0] == "/cuda/nvvm/bin/cicc");
  plan.MoveFiles("/work", /*keeps_names=*/false);
  CHECK(Join(plan.commands[2].words, " ") ==
        "ptxas -arch=sm_90 /work/tmpxft_00000000_00000000-6_source.ptx -o /work/kiln-output");
}

TEST_CASE("a plan that may do more than make its one output is left to nvcc") {
  for (const char* flags : {"-fprofile-use", "--coverage", "-fplugin=x.so", "-Wp,-MD,x.d", "@file",
                            "-gsplit-dwarf", "-P", "-flto", "-D \"A=$HOME\"", "-I`pwd`", "-I*"}) {
    CAPTURE(flags);
    CHECK(PlanWith(flags).obstacle != "");
  }
  CHECK_HOLDS(PlanWith("", "#$ nvlink a.o\n").obstacle, "nvlink");
  CHECK_HOLDS(PlanWith("", "#$ ptxas x.ptx -o other.cubin\n").obstacle, "more than one file");
}

TEST_CASE("an option replaces the program's flag for it, and the other flags stay") {
  CHECK(Amended("-c --odd 1 -use_fast_math k.cu", {}) ==
        Split("-c --odd 1 -use_fast_math k.cu", " "));
  CHECK(Amended("-c --use_fast_math k.cu", {{"fast_math", false}}) ==
        Split("-c k.cu --ftz=false --prec-div=true --prec-sqrt=true", " "));
  CHECK(Amended("-optf a.rsp", {{"fma", false}}) == Strings{"-DA", "--fmad=false"});
  CHECK(Amended("-optf a.rsp -G", {{"debug", false}}) == Strings{"-optf", "a.rsp"});
  CHECK(Amended("-gencode arch=compute_80,code=sm_80", {{"arch", "sm_90"}}) ==
        Strings{"--gpu-architecture=sm_90"});
}

TEST_CASE("a dependency file lists what the line markers enter") {
  const Strings texts = {"# 0 \"k.cu\"\n# 1 \"/usr/a.h\" 1 3 4\n# 1 \"my b.h\" 1\n# 2 \"k.cu\" 2\n",
                         "# 1 \"my b.h\" 1\n# 9 \"by_line.h\"\n# 1 \"host.h\" 1\n"};
  const auto text_under = [&](const std::string& flags) {
    return Must(
        Must(MakeRule::Of(Split(flags, " "), "k.cu", "k.d")).Text(nvcc::IncludedFiles(texts)));
  };
  CHECK(text_under("-MD") == "k.o : k.cu \\\n    /usr/a.h \\\n    my\\ b.h \\\n    host.h\n");
  CHECK(text_under("-MMD -MP -o x -MT t") ==
        "t : k.cu \\\n    my\\ b.h \\\n    host.h\n\nmy\\ b.h:\n\nhost.h:\n");
}

TEST_CASE("a source is renamed in its line markers alone") {
  CHECK(nvcc::RenameInMarkers("# 1 \"a\"\nf(\"a\");\n# 2 \"a\" 2\n", "\"a\"", "\"bb\"") ==
        "# 1 \"bb\"\nf(\"a\");\n# 2 \"bb\" 2\n");
}

}  // namespace kiln::test
