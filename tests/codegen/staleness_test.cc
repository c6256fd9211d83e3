// Nothing that has changed gets the old binary, from the cache or from a precompiled preamble.
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

void CheckHeaders(const char* backend) {
  const Scratch home;
  const Options options = {{"backend", backend},
                           Option::List("include_path", {home / "near", home / "far"})};
  const Compiler compiler = CompilerIn(home, options);
  const std::string preamble = "#define NAME <outer.h>\n#include NAME\n";
  home.Write("far/outer.h", "#include <value.h>\n");
  const std::string header = home.Write("far/value.h", "#define V 101\n");
  int fresh = 0;
  // The same source meets the cache in memory and on disk. A new one meets only the preamble.
  const auto check = [&](const char* value) {
    const auto ptx = [&](const Compiler& by, const std::string& expression) {
      return Must(by.Compile(Storing(expression, preamble), Sm90(), {.emit = Emit::kPtx})).image();
    };
    CHECK_HOLDS(ptx(compiler, Fmt("V + 0 * {}", ++fresh)), value);
    CHECK_HOLDS(ptx(compiler, "V"), value);
    CHECK_HOLDS(ptx(CompilerIn(home, options), "(V)"), value);
  };
  check(", 101;");

  struct stat before = {};
  stat(header.c_str(), &before);
  home.Write("far/value.h", "#define V 102\n");
  utimensat(AT_FDCWD, header.c_str(), std::array{before.st_atim, before.st_mtim}.data(), 0);
  check(", 102;");

  const std::string shadow = home.Write("near/value.h", "#define V 103\n");
  check(", 103;");
  RemoveFile(shadow);
  check(", 102;");

  // A quoted include is looked for beside the header that has it.
  home.Write("far/outer.h", "#include <deep/inner.h>\n");
  home.Write("far/deep/inner.h", "#include \"value.h\"\n");
  check(", 102;");
  home.Write("far/deep/value.h", "#define V 104\n");
  check(", 104;");
}

}  // namespace

TEST_CASE("a header that is edited in secret, or newly shadows another: nvrtc") {
  CheckHeaders("nvrtc");
}
TEST_CASE("a header that is edited in secret, or newly shadows another: nvcc" *
          doctest::skip(!IsInstalled("nvcc"))) {
  CheckHeaders("nvcc");
}

TEST_CASE("a header that __has_include once missed") {
  const Scratch home;
  const Source source = Storing("V",
                                "#include <cuda_fp16.h>\n#if __has_include(<maybe.h>)\n#define V "
                                "202\n#else\n#define V 201\n#endif\n#include <cuda_bf16.h>");
  for (const char* backend : {"nvrtc", "nvcc"}) {
    if (!IsInstalled(backend)) continue;
    const Options options = {{"include_path", home.path()}, {"backend", backend}};
    RemoveFile(home / "maybe.h");
    CHECK_HOLDS(PtxOf(source, options), ", 201;");
    CHECK(Must(Compile(source, options, Emit::kPtx)).cache() == CacheStatus::kHit);
    home.Write("maybe.h", "");
    CHECK_HOLDS(PtxOf(source, options), ", 202;");
  }
}

TEST_CASE("another named header, or another option") {
  Source source = Storing("V + W", "#include \"value.h\"");
  for (const int v : {300, 400}) {
    for (const int w : {1, 2}) {
      source.headers = {{"value.h", Fmt("constexpr int V = {};", v)}};
      CHECK_HOLDS(PtxOf(source, {{"define_macro", Fmt("W={}", w)}}), Fmt(", {};", v + w));
    }
  }
  const Source divides = Storing("1.f / *(float*)out", "#include <cuda_fp16.h>");
  CHECK_HOLDS(PtxOf(divides), ".approx");
  CHECK_FALSE(Contains(PtxOf(divides, {{"fast_math", false}}), ".approx"));
}

TEST_CASE("checkouts with different headers all stay cached, in memory and on disk") {
  const Scratch home;
  const std::string before = CurrentFolder();
  const Options options = {{"include_path", "inc"}};
  const Compiler compiler = CompilerIn(home, options);
  const std::array others = {CompilerIn(home, options), CompilerIn(home, options)};
  for (int round = 0; round < 3; ++round) {
    for (const int value : {601, 602, 603}) {
      if (round == 0) home.Write(Fmt("{}/inc/v.h", value), Fmt("#define V {}", value));
      Must(ChangeFolder(home / std::to_string(value)));
      const Compiler& by = round == 2 ? others[value % 2] : compiler;
      const Result<Artifact> artifact =
          by.Compile(Storing("V", "#include <v.h>"), Sm90(), {.emit = Emit::kPtx});
      Must(ChangeFolder(before));
      CHECK_HOLDS(Must(artifact).image(), Fmt(", {};", value));
      CHECK(artifact->cache() == (round == 0 ? CacheStatus::kMiss : CacheStatus::kHit));
      if (round == 1 && value == 601) Must(RenameFile(home / "kiln", home / "away"));
      if (round == 1 && value == 603) Must(RenameFile(home / "away", home / "kiln"));
    }
  }
}

TEST_CASE("an asynchronous compile keeps its caller's working folder") {
  const Scratch home;
  home.Write("a/v.h", "#define V 701");
  home.Write("b/v.h", "#define V 702");
  const std::string before = CurrentFolder();
  for (const char* isolation : {"process", "none"}) {
    const Compiler compiler = CompilerIn(home, {{"workers", 1}, {"isolation", isolation}});
    const auto start = [&](const char* folder, const char* expression) {
      Must(ChangeFolder(home / folder));
      return compiler.CompileAsync(Storing(expression, "#include \"v.h\""), Sm90(),
                                   {.emit = Emit::kPtx});
    };
    auto first = start("a", "1"), in_a = start("a", "V"), in_b = start("b", "V"),
         hit = start("a", "V");
    Must(ChangeFolder(before));
    CHECK(first.get());
    CHECK_HOLDS(Must(in_a.get()).image(), ", 701;");
    CHECK_HOLDS(Must(in_b.get()).image(), ", 702;");
    CHECK_HOLDS(Must(hit.get()).image(), ", 701;");
  }
}

TEST_CASE("an edited options file, on each route and in each layer") {
  const Scratch home;
  const std::string flags = "--options-file " + home.Write("flags.rsp", "");
  for (const char* backend : {"nvrtc", "nvcc"}) {
    if (!IsInstalled(backend)) continue;
    const Compiler by_variable =
        CompilerIn(home, {{"backend", backend}}, {{"KILN_EXTRA_OPTIONS", flags}});
    for (const int value : {801, 802}) {
      home.Write("flags.rsp", Fmt("-DV={}", value));
      CHECK_HOLDS(PtxOf(Storing("V"), {{"backend", backend}, {"extra_options", flags}}),
                  Fmt(", {};", value));
      CHECK_HOLDS(Must(by_variable.Compile(Storing("V"), Sm90(), {.emit = Emit::kPtx})).image(),
                  Fmt(", {};", value));
    }
  }
}

TEST_CASE("another toolkit in the same place") {
  const Scratch home;
  Must(MakeFolders(home / "cuda/lib"));
  for (const char* part : {"nvrtc", "nvrtc_builtins"}) {
    std::filesystem::create_symlink(ToolPath(part), home / "cuda/lib/" + NameOf(ToolPath(part)));
  }
  const auto compile = [&] {
    const Compiler compiler = CompilerIn(home, {{"toolkit", home / "cuda"}});
    return Must(
        compiler.Compile(Storing("V", "#include <cuda_fp16.h>"), Sm90(), {.emit = Emit::kPtx}));
  };
  home.Write("cuda/include/cuda_fp16.h", "#define V 501\n");
  CHECK_HOLDS(compile().image(), ", 501;");
  home.Write("cuda/include/cuda_fp16.h", "#define V 502\n");
  CHECK_HOLDS(compile().image(), ", 502;");
  CHECK(compile().cache() == CacheStatus::kHit);
  home.Write("cuda/bin/ptxas", "a tool of another release");
  CHECK(compile().cache() == CacheStatus::kMiss);
}

}  // namespace kiln::test
