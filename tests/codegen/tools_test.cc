// A tool gets only the variables that Kiln chose, and a stored result depends on all of a tool.
#include <csignal>
#include <filesystem>

#include <thread>

#include "kiln/support/process.h"
#include "kiln/support/this_process.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

const Source kUsesV = Storing("V", "#ifndef V\n#define V 100\n#endif");

Artifact ToPtx(const Compiler& compiler) {
  return Must(compiler.Compile(kUsesV, Sm90(), {.emit = Emit::kPtx}));
}

void Shell(const Scratch& home, const std::string& line) {
  Process shell =
      Must(Process::Spawn({{"/bin/sh", "-ec", line}, CurrentEnvironment(), home.path()}));
  const bool succeeded = shell.Wait().succeeded;
  REQUIRE_MESSAGE(succeeded, shell.Output(9999));
}

// A toolkit of links to the real one's files, so that a test can replace one.
std::string LinkToolkit(const Scratch& home) {
  Shell(home, Fmt("cp -rsL {}/. cuda; rm cuda/bin/nvcc; cp {} cuda/bin",
                  RealPath(FolderOf(FolderOf(ToolPath("nvcc")))), ToolPath("nvcc")));
  return home / "cuda";
}

constexpr const char* kPlugin = R"(
#include <stdio.h>
#include "plugin.h"
extern const int from_library;
static const struct { char before[1000000]; int value, after[400000]; } big = {{1}, VALUE, {1}};
static int run(kiln_step* step, void* state) {
  char text[999];
  const int value = *(volatile const int*)&big.value + from_library;
  step->add_output(step, text, sprintf(text, "#define V %d\n%s", value, step->inputs[0]->data));
  return KILN_STEP_DONE;
}
static const kiln_backend backend = {sizeof(backend), "own", "", 1, 1, .run = run};
static const kiln_backend* const all[] = {&backend};
static const kiln_plugin plugin = {sizeof(plugin), KILN_PLUGIN_ABI_VERSION, all, 1};
const kiln_plugin* kiln_plugin_entry(void) { return &plugin; }
)";

}  // namespace

TEST_CASE("a vendor's variable is withheld and reported, on a miss and on a hit" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  for (const auto& [backend, name] : {std::pair("nvcc", "NVCC_APPEND_FLAGS"),
                                      {"nvcc", "OCG_FLAGS"},
                                      {"nvcc", "CPATH"},
                                      {"nvrtc", "NVRTC_APPEND_FLAGS"}}) {
    const Compiler compiler = CompilerIn(home, {{"backend", backend}}, {{name, "-DV=200"}});
    const Artifact artifact = ToPtx(compiler);
    CHECK_HOLDS(artifact.image(), ", 100;");
    CHECK_HOLDS(WarningsOf(artifact), name, backend);
    CHECK_HOLDS(Failure(compiler.Compile(Storing("absent"), Sm90())), name);
  }
  const Artifact unrelated = ToPtx(CompilerIn(home, {{"backend", "nvcc"}}, {{"UNRELATED", "1"}}));
  CHECK((unrelated.cache() == CacheStatus::kHit && unrelated.warnings().empty()));
}

TEST_CASE("ptxas_program gets no stray variable, and may change while a Compiler lives" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const Scratch home;
  const auto write = [&](const char* word) {
    return home.WriteScript("ptxas",
                            Fmt("echo {} $STRAY; exec {} \"$@\"", word, ToolPath("ptxas")));
  };
  const Compiler compiler =
      CompilerIn(home, {{"ptxas_program", write("one")}}, {{"STRAY", "seen"}});
  CHECK(Must(compiler.Compile(Case("plain/kernel.ptx"), Sm90())).log() == "one\n");
  write("two");
  CHECK(Must(compiler.Compile(Case("plain/kernel.ptx"), Sm90())).log() == "two\n");
}

TEST_CASE("without isolation, a host that ignores SIGCHLD is told why a tool has no status" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const Scratch home;
  const Compiler compiler = CompilerIn(home, {{"isolation", "none"}});
  const auto before = signal(SIGCHLD, SIG_IGN);
  const Result<Artifact> result = compiler.Compile(Case("plain/kernel.ptx"), Sm90());
  std::ignore = signal(SIGCHLD, before);
  CHECK_HOLDS(Failure(result), "ptxas", "SIGCHLD");
}

TEST_CASE("another host compiler, however it is chosen" * doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  const std::string path = Variable(CurrentEnvironment(), "PATH");
  const auto wrap = [&](int value) {
    return home.WriteScript("bin/gcc", Fmt("PATH={} exec gcc -DV={} \"$@\"", path, value));
  };
  const Compiler on_path =
      CompilerIn(home, {{"backend", "nvcc"}}, {{"PATH", home / "bin:" + path}});
  CHECK_HOLDS(ToPtx(on_path).image(), ", 100;");
  const std::string gcc = wrap(201);
  CHECK_HOLDS(ToPtx(on_path).image(), ", 201;");
  CHECK_HOLDS(ToPtx(CompilerIn(home, {{"backend", "nvcc"}})).image(), ", 100;");
  for (const int value : {202, 203}) {
    wrap(value);
    CHECK_HOLDS(ToPtx(CompilerIn(home, {{"backend", "nvcc"}}, {{"NVCC_CCBIN", gcc}})).image(),
                Fmt(", {};", value));
    CHECK_HOLDS(PtxOf(kUsesV, {{"backend", "nvcc"}, {"extra_options", "-ccbin " + gcc}}),
                Fmt(", {};", value));
  }
}

TEST_CASE("another cicc, or another response file of the host compiler's" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  const std::string response = home.Write("host.rsp", "-DV=301");
  const Compiler compiler = CompilerIn(home, {{"backend", "nvcc"},
                                              {"toolkit", LinkToolkit(home)},
                                              {"extra_options", "-Xcompiler @" + response}});
  // A result is stored only if its files are older than a tick of their clock.
  std::this_thread::sleep_for(std::chrono::milliseconds(25));
  CHECK_HOLDS(ToPtx(compiler).image(), ", 301;");
  CHECK(ToPtx(compiler).cache() == CacheStatus::kHit);
  home.Write("host.rsp", "-DV=302");
  CHECK_HOLDS(ToPtx(compiler).image(), ", 302;");
  const std::string cicc = RealPath(home / "cuda/nvvm/bin/cicc");
  REQUIRE(RemoveFile(home / "cuda/nvvm/bin/cicc"));
  home.WriteScript("cuda/nvvm/bin/cicc", Fmt("echo wrapped; exec {} \"$@\"", cicc));
  CHECK_HOLDS(ToPtx(compiler).log(), "wrapped");
}

TEST_CASE("a link to a folder of headers that is swapped while nvcc runs" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  home.Write("one/v.h", "#define V 401");
  home.Write("two/v.h", "#define V 402");
  std::filesystem::create_symlink("one", home / "current");
  const std::string gcc = home.WriteScript(
      "gcc", Fmt("gcc \"$@\" || exit\ncase \"$*\" in *input.cu*) ln -sfn two {};; esac",
                 home / "current"));
  const Options options = {{"backend", "nvcc"},
                           {"include_path", home / "current"},
                           {"pre_include", "v.h"},
                           {"extra_options", "-ccbin " + gcc}};
  CHECK_HOLDS(PtxOf(kUsesV, options), ", 401;");
  CHECK_HOLDS(PtxOf(kUsesV, options), ", 402;");
}

TEST_CASE("one other constant in a large plugin, or in a library of its") {
  const Scratch home;
  home.Write("plugin.h", Must(ReadFile("backends/plugin.h")));
  home.Write("plugin.c", kPlugin);
  const auto build = [&](int own, int of_library) {
    Shell(home, Fmt("echo 'const int from_library = {};' | cc -shared -fPIC -xc - -o libpart.so\n"
                    "cc -shared -fPIC -DVALUE={} plugin.c -L. -lpart "
                    "-Wl,-rpath,$PWD,--build-id=0x01 -o own.so",
                    of_library, own));
  };
  const Options options = {{"plugins", home / "own.so"}, {"backend", "own"}};
  for (const auto& [own, of_library] : {std::pair(500, 1), {600, 1}, {600, 2}}) {
    build(own, of_library);
    CHECK_HOLDS(ToPtx(CompilerIn(home, options)).image(), Fmt(", {};", own + of_library));
  }
  const CompilerConfig inside = ConfigIn(home, {options[0], options[1], {"isolation", "none"}});
  CHECK_HOLDS(ToPtx(Must(Compiler::Create(inside))).image(), ", 602;");
  build(700, 2);
  CHECK_HOLDS(Failure(Compiler::Create(inside)), "own.so", "has changed");
}

TEST_CASE("what a fallback makes while a library cannot be loaded is not stored" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  const std::string toolkit = LinkToolkit(home);
  Shell(home, "for f in $(find cuda -name 'libnvrtc.so*'); do rm $f; echo broken >$f; done");
  const Compiler compiler = CompilerIn(home, {{"toolkit", toolkit}});
  for (int round = 0; round < 2; ++round) {
    const Artifact artifact = ToPtx(compiler);
    CHECK(artifact.route() == Strings{"nvcc"});
    CHECK(artifact.cache() == CacheStatus::kMiss);
  }
  // A library that is not installed is no passing trouble.
  Shell(home, "find cuda -name 'libnvrtc.so*' -delete");
  ToPtx(CompilerIn(home, {{"toolkit", toolkit}}));
  CHECK(ToPtx(CompilerIn(home, {{"toolkit", toolkit}})).cache() == CacheStatus::kHit);
}

}  // namespace kiln::test
