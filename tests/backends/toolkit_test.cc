#include "kiln/backends/host/toolkit.h"

#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("each layout of a toolkit is found") {
  const Scratch root;
  std::string library, headers;
  const std::string wheels = "lib/python3.12/site-packages/nvidia/";
  SUBCASE("a toolkit") { library = "lib64", headers = "include"; }
  SUBCASE("conda") { library = "lib", headers = "targets/x86_64-linux/include"; }
  SUBCASE("CUDA 13's wheels") { library = wheels + "cu13/lib", headers = wheels + "cu13/include"; }
  SUBCASE("CUDA 12's wheels") {
    library = wheels + "cuda_nvrtc/lib", headers = wheels + "cuda_runtime/include";
  }
  const std::string nvrtc = root.Write(library + "/libnvrtc.so.13", "");
  root.Write(headers + "/cuda_fp16.h", "");
  const Toolkit toolkit = Toolkit::Find("", {{"CUDA_HOME", root.path()}}, {});
  CHECK(toolkit.Paths("nvrtc") == Strings{nvrtc});
  CHECK(toolkit.Paths("include") == Strings{root / headers});

  const auto before = Fingerprints(toolkit, {}, {});
  root.Write(library + "/libnvrtc.so.13", "another release");
  CHECK((Fingerprints(toolkit, {}, {}) != before));
}

TEST_CASE("a toolkit whose cubins the driver can load comes first") {
  const Scratch root;
  const std::string wheels = "lib/python3.12/site-packages/nvidia/";
  const auto write = [&](const std::string& libraries, const std::string& headers,
                         const std::string& version) {
    root.Write(libraries + "/libnvrtc.so." + version.substr(0, 2), "");
    root.Write(libraries + "/libnvrtc-builtins.so." + version, "");
    root.Write(headers + "/cuda/std/version", "");
  };
  Environment environment;
  SUBCASE("in two places") {
    write("new/lib64", "new/include", "13.1");
    root.Write("new/bin/nvcc", "");
    environment = {{"PATH", root / "new/bin"}, {"VIRTUAL_ENV", root.path()}};
  }
  SUBCASE("both extras in the virtualenv that CUDA_HOME names") {
    write(wheels + "cu13/lib", wheels + "cu13/include", "13.1");
    environment = {{"CUDA_HOME", root.path()}};
  }
  write(wheels + "cuda_nvrtc/lib", wheels + "cuda_cccl/include", "12.9");
  const auto chosen = [&](int driver, const std::string& named = "") {
    return Toolkit::Find(named, environment, {}, [&] { return driver; }).Version();
  };
  CHECK(chosen(12040) / 1000 == 12);
  CHECK(chosen(13000) == 13010);
  CHECK(chosen(0) == 13010);
  CHECK(chosen(11080) == 13010);
  // The user's own choice stands.
  write("named/lib64", "named/include", "13.0");
  CHECK(chosen(12040, root / "named") == 13000);
}

TEST_CASE("with no toolkit, the error lists where Kiln looked") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home, {{"toolkit", home / "nowhere"}});
  CHECK_HOLDS(Failure(compiler.Compile(Storing("1"), Sm90())), "looked in " + home / "nowhere",
              "CUDA_HOME");
}

TEST_CASE("a CUDA_HOME that holds no toolkit is reported") {
  const Scratch home;
  const Environment variables = {{"CUDA_HOME", home.path()},
                                 {"CUDA_PATH", Must(SharedCompiler().Info().toolkit)}};
  const Compiler compiler = CompilerIn(home, {}, variables);
  for (const char* round : {"miss", "hit"}) {
    CAPTURE(round);
    CHECK_HOLDS(WarningsOf(Must(compiler.Compile(Storing("1"), Sm90()))),
                "CUDA_HOME=" + home.path(), "no CUDA toolkit", variables.at("CUDA_PATH"));
  }
  const Compiler named = CompilerIn(home, {{"toolkit", variables.at("CUDA_PATH")}}, variables);
  CHECK(Must(named.Compile(Storing("1"), Sm90())).warnings().empty());
}

TEST_CASE("users' text never reaches a shell through nvcc" * doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  const std::string attack = Fmt("$(touch {0}/ran)`touch {0}/ran`; \"'", home.path());
  const std::string folder(FolderOf(home.Write("a b, é$(x)/value.h", "#define V 41\n")));
  Source source = Storing("V + sizeof(TEXT)", "#include <value.h>");
  source.name = "odd " + ReplaceAll(attack, "/", "_") + ".cu";
  const Options options = {{"backend", "nvcc"},
                           Option::List("include_path", {folder}),
                           Option::List("define_macro", {"TEXT=\"a, $HOME `b`\""})};
  CHECK_HOLDS(PtxOf(source, options), ", 54;");
  CHECK_HOLDS(Failure(Compile(Storing("1"), {{"backend", "nvcc"}, {"frandom_seed", attack}})),
              "shell");
  CHECK_FALSE(Stat(home / "ran"));
}

}  // namespace kiln::test
