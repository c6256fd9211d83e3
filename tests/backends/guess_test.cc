// The guess at a preprocessed source, against the machine's own preprocessor.
#include "kiln/backends/nvcc/parking/guess.h"

#include "kiln/backends/common/programs.h"
#include "kiln/backends/nvcc/preprocessed.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("a guess fits a source with the same includes, also where the last one is skipped" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  home.Write("a.h", "#define A 1\nint a;\n");
  const std::string gcc = FindProgram("gcc", kSystemPath);
  const Strings words = {gcc, "-E", "-xc++", home / "k.cu", "-o", home / "k.ii"};
  const nvcc::Plan plan = {.environment = {{"PATH", std::string(kSystemPath)}},
                           .commands = {{nvcc::Command::kPreprocessor, words}}};
  const auto preprocessed = [&](const std::string& text) {
    home.Write("k.cu", text);
    Must(RunProgram({words, plan.environment}));
    return Must(ReadFile(home / "k.ii"));
  };
  const auto source = [&](const std::string& text) {
    return nvcc::Guess::Source{plan, text, nvcc::QuotedName(home / "k.cu"), home / "."};
  };

  for (const char* skipped : {"", "#ifdef ABSENT\n#include <absent.h>\n#endif\n"}) {
    const std::string head = Fmt("#include \"a.h\"\n{}", skipped);
    const std::string first = head + "int b = A;\n";
    const std::string second = head + "int c = A + 2;\n";
    const nvcc::Guess guess = Must(nvcc::Guess::Learn(source(first), preprocessed(first)));
    CHECK(guess.IsLikelyToFit(source(second)));
    CHECK(Must(guess.Preprocess(source(second))) == preprocessed(second));
    CHECK_FALSE(guess.IsLikelyToFit(source(second + "#include \"a.h\"\n")));
    CHECK_FALSE(guess.IsLikelyToFit(source("int c;\n")));
  }
}

}  // namespace kiln::test
