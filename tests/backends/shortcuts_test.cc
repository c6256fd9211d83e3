// Each shortcut is taken where it should be, and gives way where it could change something.
#include "kiln/backends/nvrtc/preamble/preamble.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

constexpr const char* kTvmOpening =
    "#include <cuda/std/cstdint>\nusing cuda::std::int64_t;\n#include <cuda/std/limits>\n";

// Compiles it with and without shortcuts, and returns what `explain` says of the first.
std::string CheckSame(const Compiler& compiler, const Source& source, Options options = {}) {
  const std::string notes = Explained(compiler, source, options);
  const Artifact quick = Must(compiler.Compile(source, Sm90(), {options}));
  options.emplace_back("shortcuts", false);
  const Artifact plain = Must(compiler.Compile(source, Sm90(), {options}));
  CHECK(quick.kernels() == plain.kernels());
  CHECK(CodeOf(quick) == CodeOf(plain));
  CHECK(quick.log() == plain.log());
  return notes;
}

// Each kernel is long enough to be a group of its own.
std::string LongKernels(int count, const std::string& statement) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += Fmt("extern \"C\" __global__ void k{}(float* p, int n) {{\n/*{}*/\n{}\n}}\n", i,
                std::string(25'000, ' '), statement);
  }
  return text;
}

size_t CountFiles(const Scratch& home, const char* suffix) {
  return std::ranges::count_if(ListFolder(home / "kiln/v1/work"),
                               [&](const std::string& name) { return name.ends_with(suffix); });
}

}  // namespace

TEST_CASE("with shortcuts off, explain shows none") {
  const std::string notes =
      Explained(SharedCompiler(), Storing("1", kTvmOpening), {{"shortcuts", false}});
  CHECK_HOLDS(notes, "no shortcut: shortcuts is false");
  CHECK_FALSE(Contains(notes, "--minimal"));
}

TEST_CASE("--minimal is kept from a source that could overload what it removes") {
  const char* own =
      "template <class T, class U> __device__ T tex2D(U, double, double) { return 7; }";
  CHECK_HOLDS(CheckSame(SharedCompiler(), Storing("tex2D<float>(1ull, 0.f, 1.f)", own)),
              "no --minimal: the source names tex2D");
  CHECK_HOLDS(CheckSame(SharedCompiler(), Storing("71")), "compiled with --minimal");
  // The part of NVRTC's built-in header that the flag removes has a member of this name.
  CHECK_HOLDS(Failure(Compile(Storing("1"), {{"backend", "nvrtc"}, {"define_macro", "pitch=2"}})),
              "builtin_header.h");
}

TEST_CASE("stand-ins serve only a source that cannot tell them from libcu++") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home);
  const auto notes = [&](const char* value, const std::string& more, Options options = {}) {
    return CheckSame(compiler, Storing(value, kTvmOpening + more), std::move(options));
  };
  CHECK_HOLDS(notes("int64_t(3)", ""), "used stand-ins");
  // With this flag of TVM's, headers that libcu++ includes give warnings.
  CHECK_HOLDS(notes("1", "",
                    {{"define_macro", "__NV_SILENCE_DEPRECATION_BEGIN="},
                     {"define_macro", "__NV_SILENCE_DEPRECATION_END="}}),
              "used stand-ins");
  CHECK(CountFiles(home, ".pch") == 0);
  CHECK_HOLDS(notes("1", "#ifndef INT_MAX\n#error\n#endif"), "the source names INT_MAX");
  CHECK_HOLDS(notes("1", "#ifndef INT_\\\nMAX\n#error\n#endif"), "read in more than one way");
  CHECK_HOLDS(notes("own++", "__device__ int own;"), "no stand-ins: the source has variables");
}

TEST_CASE("a preamble does not change what a header computes from its place") {
  const Scratch home;
  home.Write("size.h", "#define NAME_SIZE sizeof(__FILE__)\n");
  home.Write("level.h", "constexpr int level = __INCLUDE_LEVEL__;\n");
  const auto notes = [&](const char* value, const char* preamble) {
    return CheckSame(CompilerIn(home), Source::Cuda(Storing(value, preamble).bytes, home / "k.cu"));
  };
  CHECK_HOLDS(notes("sizeof(Tag)",
                    "#include \"size.h\"\nstruct Tag { char name[NAME_SIZE]; };\n"
                    "#include <cuda_fp16.h>"),
              "made a precompiled preamble");
  CHECK_HOLDS(notes("level", "#include \"level.h\""), "level.h uses INCLUDE_LEVEL");
}

TEST_CASE("a long preamble has few cuts, so that hashing them is linear in its length") {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "#include <a>\n";
  const std::vector<nvrtc::Cut> cuts = nvrtc::FindCuts(text);
  CHECK(cuts.size() == 16);
  CHECK(cuts.back().offset == text.size());
}

TEST_CASE("a tuner's candidates share a preamble, unless a header uses their macro") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home);
  for (const char* value : {"1", "2", "3"}) {
    const Source source =
        Storing("TILE * STAGES", Fmt("#define TILE {}\n#include <cuda_fp16.h>", value));
    CHECK_HOLDS(CheckSame(compiler, source, {{"define_macro", Fmt("STAGES={}", value)}}),
                "preamble that holds for any STAGES, TILE");
  }
  CHECK(CountFiles(home, ".pch") == 1);
  for (const char* header : {"#ifdef TILE\nenum { k = 1 };\n#endif\n",
                             "#define JOIN(a, b) a##b\nenum { k = JOIN(TI, LE) };\n",
                             "#define J(a, b) a##b\n#define Q(x) #x\n#define S(x) Q(x)\nenum { k = "
                             "sizeof(S(J(TI, LE))) };\n"}) {
    const std::string path =
        home.Write(Fmt("{}.h", Hash(header).Hex()), ReplaceAll(header, "k =", "kTile ="));
    for (const char* value : {"1", "2"}) {
      const Source source = Storing("kTile", Fmt("#define TILE {}\n#include \"{}\"", value, path));
      CHECK_FALSE(Contains(CheckSame(compiler, source), "for any"));
    }
  }
}

TEST_CASE("a spread source that comes again compiles only the kernel that changed" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const Scratch home;
  const std::string text =
      "static __device__ float Unused() { return 1; }\n" + LongKernels(4, "int unused; p[0] = n;");
  CHECK_HOLDS(CheckSame(CompilerIn(home), Source::Cuda(text)), "compiled as 4 groups");
  CHECK_HOLDS(
      CheckSame(CompilerIn(home), Source::Cuda(ReplaceAll(text, "k1(float", "k1(\ndouble"))),
      "reused 3 unchanged groups");
}

TEST_CASE("spreading does not depend on the cache, and warns only of a helper that nobody uses" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const Scratch home;
  const Source source =
      Source::Cuda("#include <cuda_fp16.h>\nstatic __device__ float Used() { return 1; }\n" +
                   LongKernels(3, "p[0] = n;") + "__global__ void last(float* p) { *p = Used(); }");
  CHECK_HOLDS(CheckSame(CompilerIn(home), source, {{"cache", false}}), "compiled as 4 groups");
}

TEST_CASE("a link with one part changed compiles only that part") {
  const Scratch home;
  home.Write("value.h", "#define VALUE 1\n");
  const Source callee =
      Source::Cuda("#include \"value.h\"\n__device__ int f() { return VALUE; }", home / "f.cu");
  const auto reused = [&](const char* value) {
    const std::vector<Source> parts = {Storing(value, "__device__ int f();"), callee};
    const Explanation explanation = Must(CompilerIn(home).Explain(parts, Sm90()));
    CHECK(CodeOf(Must(CompilerIn(home).Link(parts, Sm90()))) ==
          CodeOf(Must(Link(parts, {{"shortcuts", false}}))));
    return std::ranges::count_if(explanation.steps, [](const auto& step) {
      return Contains(Join(step.notes, ""), "reused what this part");
    });
  };
  CHECK(reused("f() + 1") == 0);
  CHECK(reused("f() + 2") == 1);
  home.Write("value.h", "#define VALUE 20\n");
  CHECK(reused("f() + 3") == 0);
}

TEST_CASE("a parked front end gives nvcc's code and log, and sees edited headers" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  const Compiler compiler = CompilerIn(home, {{"backend", "nvcc"}, {"workers", 1}});
  const auto notes = [&](const char* value) {
    const std::string text = Storing(value, "#include \"a.h\"").bytes;
    return CheckSame(compiler, Source::Cuda(text, home / "k.cu"));
  };
  home.Write("a.h", "__device__ int A() { int unused; return 1; }\n");
  CHECK_HOLDS(notes("A()"), "parked nvcc's front end");
  CHECK_HOLDS(notes("A() + 1 / 0"), "used a parked front end");
  CHECK_HOLDS(Failure(compiler.Compile(Storing("missing"), Sm90())), "kernel.cu(2): error");
  home.Write("a.h", "__device__ int A() { int unused; return 2; }\n");
  // The one that was parked before any include of the source's still fits.
  CHECK_HOLDS(notes("A() + 2"), "used a parked front end");
  const std::string worker = std::to_string(Children().back());
  CHECK(Split(Must(ReadFile(Fmt("/proc/{0}/task/{0}/children", worker))), " \n").size() <= 2);
}

}  // namespace kiln::test
