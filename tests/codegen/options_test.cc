// An option counts only with the value that was set, by the step where it matters.
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

Compiler WithFile(const Scratch& home, std::string_view toml, const Environment& variables = {}) {
  home.Write("config/kiln/kiln.toml", toml);
  return CompilerIn(home, {}, variables);
}

bool HasIrRoute() { return IsInstalled("llvm") && IsInstalled("ptxas"); }

}  // namespace

TEST_CASE("arithmetic that is set for a later backend comes too late" *
          doctest::skip(!HasIrRoute())) {
  const Scratch home;
  for (const auto& [option, value, used] : {std::tuple("fast_math", "false", "fast_math = true"),
                                            {"fma", "false", "fma = true"},
                                            {"ftz", "false", "ftz = true"},
                                            {"reference_math", "true", "fast_math = true"},
                                            {"lineinfo", "true", "fast_math = true"}}) {
    const Compiler compiler = WithFile(home, Fmt("[backend.ptxas]\n{} = {}", option, value));
    const Artifact artifact = Must(compiler.Compile(Case("math/typed.ll"), Sm90()));
    CHECK_HOLDS(WarningsOf(artifact), Fmt("{}={} (from", option, value), "kiln.toml:2", "nvvm");
    CHECK_HOLDS(artifact.contents().policy, used);
    CHECK_FALSE(Contains(artifact.contents().policy, Fmt("{} = {}", option, value)));
    CHECK_HOLDS(Failure(compiler.Compile(Case("math/typed.ll"), Sm90(), {{{"strict", true}}})),
                option);
  }
  for (const char* fine : {"[backend.nvvm]\nfast_math = false", "[backend.ptxas]\nfast_math = true",
                           "optimization_level = 1\n[backend.ptxas]\noptimization_level = 2"}) {
    CHECK(WarningsOf(Must(WithFile(home, fine).Compile(Case("math/typed.ll"), Sm90()))) == "");
  }
}

TEST_CASE("one part's table does not silently decide for another part of a link" *
          doctest::skip(!HasIrRoute())) {
  const Scratch home;
  const std::vector parts = {Case("link/caller.cu"), Case("link/callee.ll")};
  const auto link = [&](const char* toml) {
    return Must(WithFile(home, toml).Link(parts, Sm90()));
  };
  const Artifact mixed =
      link("lto = true\n[backend.nvrtc]\nftz = false\n[backend.nvvm]\nftz = true");
  CHECK_HOLDS(WarningsOf(mixed), "ftz=false", "does not hold for", "caller.cu", "ftz=true");
  CHECK_HOLDS(mixed.contents().policy, "ftz = false (nvrtc), true (nvvm)");
  CHECK_HOLDS(
      WarningsOf(link(
          "[backend.nvrtc]\nmax_register_count = 32\n[backend.nvvm]\nmax_register_count = 64")),
      "max_register_count=32", "that is 64");
}

TEST_CASE("a cap that is set for a backend which declines is not applied" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch home;
  const Artifact artifact =
      Must(WithFile(home, "[backend.nvrtc]\nmax_register_count = 32")
               .Compile(Storing("__COUNTER__"), Sm90(), {.emit = Emit::kPtx}));
  CHECK(artifact.route() == Strings{"nvcc"});
  CHECK_FALSE(Contains(artifact.image() + artifact.contents().policy, "max"));
}

TEST_CASE("an artifact's policy leaves out what no step used") {
  const Artifact artifact =
      Must(Compile(Case("plain/kernel.ptx"), {{"fast_math", false}, {"std", 17}}));
  CHECK(artifact.contents().policy == "fma = true\n");
}

TEST_CASE("an option that one of ptxas_options overrules is reported") {
  const auto said = [](const char* flag) {
    return WarningsOf(
        Must(Compile(Storing("1"), {{"optimization_level", 1}, {"ptxas_options", flag}})));
  };
  CHECK_HOLDS(said("-O2"), "optimization_level=1 (from the call) has no effect", "-O2");
  CHECK(said("--opt-level 1") == "");
}

TEST_CASE("a hit on an entry that was made under a host's default is judged as a miss is") {
  const Scratch home;
  const std::vector parts = {Case("link/caller.cu"),
                             Source::Ptx(PtxOf(Case("link/callee.cu"), {{"rdc", true}}), "b.ptx")};
  const Options options = {{"fast_math", false}, {"extra_options", "-Xcompiler -fPIC"}};
  const Compiler compiler = CompilerIn(home);
  CHECK(Must(compiler.Link(parts, Sm90(), {.defaults = options})).warnings().empty());
  const Artifact hit = Must(compiler.Link(parts, Sm90(), {options}));
  CHECK(hit.cache() == CacheStatus::kHit);
  CHECK_HOLDS(WarningsOf(hit), "does not reach b.ptx", "-Xcompiler -fPIC (from the call)");
}

TEST_CASE("an explanation of a hit names this call's origins") {
  const Scratch home;
  CHECK_HOLDS(Explained(CompilerIn(home, {}, {{"KILN_BACKEND", "nvrtc"}}), Storing("1")),
              "KILN_BACKEND");
  CHECK_FALSE(
      Contains(Explained(CompilerIn(home, {{"backend", "nvrtc"}}), Storing("1")), "KILN_BACKEND"));
}

TEST_CASE("a failed compile carries its warnings") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home, {{"use_libdevice", false}, {"fast_math", false}},
                                       {{"KILN_INCLUDE_PTH", "x"}});
  const Source broken = Storing("1", "#include <absent.h>");
  const std::string message = Failure(compiler.Compile(broken, Sm90()));
  CHECK_HOLDS(message, "absent.h", "warning: KILN_INCLUDE_PTH", "warning: use_libdevice=false");
  CHECK_FALSE(Contains(message, "fast_math"));
  CHECK(Must(compiler.Explain({&broken, 1}, Sm90())).warnings.size() == 2);
  CHECK_HOLDS(Failure(compiler.Compile(Storing("1"), Sm90(), {{{"strict", true}}})), "strict",
              "KILN_INCLUDE_PTH");
  CHECK_HOLDS(Failure(compiler.Compile(Storing("1"), Sm90(), {{{"max_source_size", 1}}})),
              "KILN_INCLUDE_PTH");
}

TEST_CASE("the last define or undefine of a macro wins, on each compiler") {
  const Source source = Storing("N", "#ifndef N\n#define N 100\n#endif");
  for (const char* backend : {"nvrtc", "nvcc"}) {
    if (!IsInstalled(backend)) continue;
    for (const auto& [flags, value] : {std::pair("-UN -DN=200", ", 200;"),
                                       {"-DN=200 -UN", ", 100;"},
                                       {"-DN=1 -UN -DN=300", ", 300;"}}) {
      const Artifact ptx =
          Must(Compile(source, {{"backend", backend}, {"extra_options", flags}}, Emit::kPtx));
      CHECK_HOLDS(ptx.image(), value);
      CHECK(ptx.log() + WarningsOf(ptx) == "");
    }
  }
}

TEST_CASE("reference_math warns of the approximations that the input spells out and uses") {
  const Scratch home;
  home.Write("fast.h", "__device__ inline float Fast(float x) { return __logf(x); }");
  const auto said = [&](const std::string& expression, const std::string& preamble = "") {
    return WarningsOf(Must(Compile(Storing(ReplaceAll(expression, "X", "*(float*)out"), preamble),
                                   {{"reference_math", true}, {"include_path", home.path()}})));
  };
  CHECK_HOLDS(said("__expf(X) + __fdividef(X, out[1])"), "reference_math", "__expf", "__fdividef",
              "kernel.cu");
  CHECK_HOLDS(said("F(X)", "#define F(x) __sinf(x)"), "__sinf");
  CHECK_HOLDS(
      said(
          "F(X)",
          R"(__device__ float F(float x) { asm("{\n\tex2.approx.ftz.f32 %0, %0;}" : "+f"(x)); return x; })"),
      "ex2.approx");
  for (const char* round : {"Fast(X)", "Fast(X) + 1"})
    CHECK_HOLDS(said(round, "#include <fast.h>"), "__logf");
  CHECK(said("expf(X) + cbrtf(X) /* __expf */") == "");
  CHECK(said("sinf(X)", "#include <fast.h>") == "");
}

TEST_CASE("reference_math warns of the approximations in IR" * doctest::skip(!HasIrRoute())) {
  for (const auto& [call, name] : {std::pair("@__nv_fast_expf", "__nv_fast_expf"),
                                   {R"(asm "ex2.approx.f32 $0, $1;", "=f,f")", "ex2.approx"}}) {
    const Source source = Source::Ir(
        Fmt("declare float @__nv_fast_expf(float)\ndefine ptx_kernel void @k(ptr %p, float %x) {{\n"
            "%y = call float {}(float %x)\nstore float %y, ptr %p\nret void\n}}",
            call));
    CHECK_HOLDS(WarningsOf(Must(Compile(source, {{"reference_math", true}}))), name);
  }
}

}  // namespace kiln::test
