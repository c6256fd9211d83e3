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

TEST_CASE("output that cannot be written is a failure") {
  const Scratch home;
  home.Write("k.ptx", Case("plain/kernel.ptx").bytes);
  for (const char* command :
       {"compile k.ptx --arch sm_90 --json", "compile k.ptx --arch sm_90 -o -",
        "explain --arch sm_90", "inspect k.ptx", "options", "--help"}) {
    for (const char* output : {">/dev/full", ">&-"}) {
      const std::string line = Fmt("{}/cli/kiln {} {}", CurrentFolder(), command, output);
      Process shell =
          Must(Process::Spawn({{"/bin/sh", "-c", line}, *ConfigIn(home).environment, home.path()}));
      CHECK_MESSAGE(shell.Wait().description == "exited with status 1", line);
      CHECK_HOLDS(shell.Output(9999), "cannot write standard output");
    }
  }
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

TEST_CASE("a toolkit that is too new for the driver is named, with what to install") {
  const Scratch home;
  const Environment old = {{"LD_LIBRARY_PATH", CurrentFolder() + "/tests/cli"}};
  const std::string doctor = Kiln(home, "doctor", old);
  if (Contains(doctor, "NVRTC 12.")) {
    CHECK_HOLDS(doctor, "ok      driver     CUDA 12.4, which loads");
    return;
  }
  const Strings advice = {"for CUDA 12.4", "cubins of CUDA 13.", "kiln-cuda[cu12]"};
  CHECK_HOLDS(doctor, "status 1", "FAILED  driver");
  CHECK(Lacking(doctor, advice) == "");
  for (const char* round : {"miss", "hit"}) {
    CAPTURE(round);
    CHECK(Lacking(Kiln(home, "compile @/plain/kernel.cu", old), advice) == "");
  }
  // A cubin for a named arch may be meant for another machine.
  CHECK(Kiln(home, "compile @/plain/kernel.cu --arch sm_90", old) == "exited with status 0\n");
  home.Write("empty.cu", "__global__ void k() {}");
  const std::string run = Kiln(home, "run empty.cu --arch sm_90 --grid 1 --block 1", old);
  CHECK_HOLDS(run, "status 1", "cannot load the cubin");
  CHECK(Lacking(run, advice) == "");
}

TEST_CASE("doctor tries cache_url") {
  CHECK_HOLDS(Kiln(Scratch(), "doctor --set cache_url=memcached://x"), "status 1",
              "FAILED  cache_url");
}

TEST_CASE("the reference page holds the table of options") {
  const std::string said = Kiln(Scratch(), "options --markdown");
  CHECK_HOLDS(Must(ReadFile("docs/options.md")), said.substr(said.find('|')));
}

// NumPy wrote both files, from numpy.array([[1.5], [-65504], [6e-8]], "float16").
TEST_CASE("a .npy file is read and written as NumPy does") {
  const std::string numpys = Must(ReadFile("tests/cli/halves.npy"));
  for (const std::string& file : {numpys, Must(ReadFile("tests/cli/halves_version_2.npy"))}) {
    const cli::Array array = Must(cli::Array::FromNpy(file));
    CHECK(array.shape == std::vector<uint64_t>{3, 1});
    CHECK(array.ToText() == "1.5\n-65504\n5.960464477539063e-08\n");
  }
  const cli::ElementType half = Must(cli::ElementType::Parse("float16"));
  cli::Array array = Must(cli::Array::Zeros(half, {3, 1}));
  array.bytes = Must(half.Encode("1.5")) + Must(half.Encode("-65504")) + Must(half.Encode("6e-8"));
  CHECK(array.ToNpy() == numpys);
  CHECK_HOLDS(Failure(cli::Array::FromNpy(numpys + "x")), "7 bytes");
  CHECK_FALSE(Must(cli::ElementType::Parse("int8")).Encode("128"));
}

TEST_CASE("the keys of a .npy header may come in any order") {
  const auto read = [](const std::string& header) {
    return cli::Array::FromNpy(Fmt("\x93NUMPY\1{:c}{:c}{:c}{}123456", 0, header.size(), 0, header));
  };
  CHECK(Must(read(R"({"shape" : (2, 3), "fortran_order":False, "descr": "|u1"})")).shape ==
        std::vector<uint64_t>{2, 3});
  CHECK_HOLDS(Failure(read("{'descr': '|u1', 'shape': (2, 3), 'fortran_order': True}  ")),
              "Fortran");
  CHECK_HOLDS(Failure(read("{'descr': '|u1', 'shape': (2, 3)}")), "lacks");
}

TEST_CASE("bundle takes cubins as they are and compiles each source by itself") {
  const Scratch home;
  CHECK_HOLDS(Kiln(home, "compile @/runtime/tiled_matmul.cu --arch sm_90 -o mm.cubin"), "status 0");
  CHECK(Kiln(home,
             "bundle mm.cubin @/plain/kernel.cu @/template_names/kernel.cu --kernel "
             "'ops::fill<int, 3>' --arch sm_90 -o all.kiln") == "exited with status 0\n");
  const Bundle bundle = Must(Bundle::FromFile(home / "all.kiln"));
  REQUIRE(bundle.modules().size() == 3);
  CHECK(bundle.images()[0].image() == Must(ReadFile(home / "mm.cubin")));
  CHECK_HOLDS(Kiln(home, "inspect all.kiln"), "mm", "scale", "ops::fill<int, 3>");
  CHECK_HOLDS(Kiln(home, "bundle all.kiln mm.cubin -o again.kiln"), "status 2",
              "mm is there twice");
  CHECK_FALSE(IsFile(home / "again.kiln"));
}

}  // namespace kiln::test
