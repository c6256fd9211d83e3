#include "kiln/cli/npy.h"
#include "kiln/support/process.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// Runs the command in `home`, and returns how it ended and all that it printed.
std::string Kiln(const Scratch& home, const std::string& line, const Environment& more = {}) {
  Strings words = Must(ShellSplit(ReplaceAll(line, "@", CurrentFolder() + "/tests/cases")));
  words.insert(words.begin(), CurrentFolder() + "/cli/kiln");
  Process process =
      Must(Process::Spawn({words, *ConfigIn(home, {}, more).environment, home.path()}));
  const std::string end = process.Wait().description;
  return end + "\n" + process.Output(1 << 20);
}

}  // namespace

TEST_CASE("compile prints a line for each input, and goes on past a failure") {
  const Scratch home;
  home.Write("bad.cu", "nonsense");
  const std::string line =
      "compile @/plain/kernel.cu bad.cu @/math/typed.ll --arch sm_90 --out-dir out --json";
  CHECK_HOLDS(Kiln(home, line), "status 1", R"("ok":true,"route":["nvrtc"],"cache":"miss")",
              R"({"input":"bad.cu","ok":false)", R"("launch_bounds":[64,1,1])",
              R"({"offset":8,"size":8})");
  CHECK(ListFolder(home / "out") == Strings{"kernel.cubin", "typed.cubin"});
  CHECK_HOLDS(Kiln(home, line), R"("cache":"hit")");
  CHECK_HOLDS(Kiln(home, "inspect out/kernel.cubin --json"), "status 0", R"({"arch":"sm_90")",
              R"("name":"scale")");
  CHECK_HOLDS(Kiln(home, "cache stats"), "2 entries");
  CHECK_HOLDS(Kiln(home, "cache clear"), "0 entries");
}

TEST_CASE("bad usage or policy is status 2, and loses no file") {
  const Scratch home;
  home.Write("k.ptx", Case("plain/kernel.ptx").bytes);
  CHECK_HOLDS(Kiln(home, "compile"), "status 2");
  CHECK_HOLDS(Kiln(home, "complie k.ptx"), "status 2", "did you mean compile");
  CHECK_HOLDS(
      Kiln(home, "compile @/plain/kernel.cu --arch sm_90", {{"KILN_EXTRA_OPTIONS", "--bogus"}}),
      "status 2", "--bogus", "KILN_EXTRA_OPTIONS");
  CHECK_HOLDS(Kiln(home, "compile k.ptx --arch sm_90 --set fastmath=0"), "status 2", "fast_math");
  CHECK_HOLDS(Kiln(home, "compile k.ptx --arch sm_90 -o k.ptx"), "status 2", "is an input");
  CHECK_HOLDS(Kiln(home, "compile @/plain/kernel.cu @/math/kernel.cu --arch sm_90"), "status 2",
              "same file");
  CHECK_HOLDS(Kiln(home, "compile k.ptx", {{"CUDA_VISIBLE_DEVICES", ""}}), "status 2", "--arch");
  CHECK(Must(ReadFile(home / "k.ptx")) == Case("plain/kernel.ptx").bytes);
}

TEST_CASE("explain shows origins, what they overrode, the route and its flags") {
  const Scratch home;
  home.Write("config/kiln/kiln.toml", "\nfast_math = true\n");
  CHECK_HOLDS(Kiln(home, "explain @/plain/kernel.cu --arch sm_90", {{"KILN_NO_FAST_MATH", "1"}}),
              "status 0", "from KILN_NO_FAST_MATH", "overrides true (from ", "kiln.toml:2)",
              "Route: nvrtc", "--gpu-architecture=sm_90");
}

TEST_CASE("link makes a bundle for several archs") {
  const Scratch home;
  CHECK_HOLDS(
      Kiln(home, "link @/link/caller.cu @/link/callee.cu --emit bundle --arch sm_80 --arch sm_90a"),
      "status 0");
  CHECK_HOLDS(Kiln(home, "inspect caller.kiln"), "cubin for sm_80", "cubin for sm_90a", "apply",
              "fast_math = true");
}

TEST_CASE("backends and doctor tell what is installed") {
  const Scratch home;
  CHECK_HOLDS(Kiln(home, "backends"), "status 0", "available: NVRTC", "nvjitlink");
  CHECK_HOLDS(Kiln(home, "doctor"), "status 0", "ok      compile");
  CHECK_HOLDS(Kiln(home, "doctor --set toolkit=nowhere"), "status 1", "FAILED  toolkit");
}

TEST_CASE("the reference page holds the table of options") {
  const std::string said = Kiln(Scratch(), "options --markdown");
  CHECK_HOLDS(Must(ReadFile("docs/options.md")), said.substr(said.find('|')));
}

TEST_CASE("an array survives a .npy file") {
  const cli::ElementType half = Must(cli::ElementType::Parse("float16"));
  cli::Array array = Must(cli::Array::Zeros(half, {2, 1}));
  array.bytes = Must(half.Encode("1.5")) + Must(half.Encode("-65504"));
  CHECK(Must(cli::Array::FromNpy(array.ToNpy())).ToText() == "1.5\n-65504\n");
  CHECK_HOLDS(Failure(cli::Array::FromNpy(array.ToNpy() + "x")), "5 bytes");
  CHECK_FALSE(Must(cli::ElementType::Parse("int8")).Encode("128"));
}

}  // namespace kiln::test
