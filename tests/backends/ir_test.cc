#include "kiln/codegen/engine.h"
#include "kiln/support/process.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

Source Kernel(const std::string& body, const std::string& more = "") {
  return Source::Ir(
      Fmt("define ptx_kernel void @k(ptr %p, float %x) {{\n{}\nret void\n}}\n{}", body, more));
}

}  // namespace

TEST_CASE("auto takes libNVVM where it can and LLVM where it cannot, and says why") {
  CHECK(Must(Compile(Case("math/typed.ll"))).route()[0] == "nvvm");
  CHECK(Must(Compile(Kernel(""))).route()[0] == "llvm");
  CHECK_HOLDS(Explained(SharedCompiler(), Kernel("")), "passed over", "opaque pointers");
  CHECK_HOLDS(Failure(Compile(Kernel(""), {{"backend", "nvvm"}})), "backend=nvvm", "opaque",
              "Use llvm");
}

TEST_CASE("the float literals of newer LLVMs are read exactly") {
  for (const auto& literal :
       std::map<std::string, std::string>{{"float f0x3F3504F3", "3F3504F3"},
                                          {"float -inf", "FF800000"},
                                          {"float +qnan", "7FC00000"},
                                          {"float 0.1", "3DCCCCCD"},
                                          {"float 1.401300e-45", "00000001"},
                                          {"float 0x3FE0000000000000", "3F000000"}}) {
    const std::string ptx =
        PtxOf(Source::Ir(Fmt("@v = addrspace(1) global {}", literal.first)), {{"backend", "llvm"}});
    CHECK_HOLDS(ptx, "0f" + literal.second);
  }
}

TEST_CASE("IR that does not parse or verify gets its line") {
  CHECK_HOLDS(Failure(Compile(Kernel("\n%y = fadd float %x"))), "kernel.ll:4");
  CHECK_HOLDS(Failure(Compile(Kernel("\n%a = fadd float %b, %x\n%b = fadd float %x, %x"))),
              "kernel.ll:4", "dominate");
  CHECK_HOLDS(Failure(Compile(Kernel("", "target triple = \"x86_64-linux\""))), "kernel.ll");
}

TEST_CASE("llvm.exp follows the policy, on both of libNVVM's generations") {
  const Source source = Kernel("%y = call float @llvm.exp.f32(float %x)\nstore float %y, ptr %p",
                               "declare float @llvm.exp.f32(float)");
  for (const char* arch : {"sm_90", "sm_100"}) {
    const std::string fast = PtxOf(source, {{"arch", arch}});
    const std::string precise = PtxOf(source, {{"arch", arch}, {"fast_math", false}});
    CHECK_FALSE(Contains(fast, "fma."));
    CHECK((Contains(precise, "fma.") && !Contains(precise, ".f64")));
    CHECK_HOLDS(PtxOf(source, {{"arch", arch}, {"reference_math", true}}), "cvt.rn.f32.f64");
  }
}

TEST_CASE("llvm.sqrt follows the policy on each backend") {
  const Source source =
      Source::Ir(ReplaceAll(Case("math/typed.ll").bytes, "__nv_logf", "llvm.sqrt.f32"));
  for (const char* backend : {"nvvm", "llvm"}) {
    for (const char* arch : {"sm_90", "sm_100"}) {
      CHECK_FALSE(Contains(PtxOf(source, {{"backend", backend}, {"arch", arch}}), "sqrt.rn"));
      CHECK_FALSE(
          Contains(PtxOf(source, {{"backend", backend}, {"arch", arch}, {"prec_sqrt", true}}),
                   "sqrt.approx"));
    }
  }
}

TEST_CASE("debug information in the IR does not turn optimisation off") {
  const Source source = Source::Ir(R"(
define void @k(i32* %p) !dbg !4 {
  store i32 1, i32* %p, !dbg !6
  ret void
}
!nvvm.annotations = !{!0}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!3}
!0 = !{void (i32*)* @k, !"kernel", i32 1}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "k.py", directory: ".")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "k", file: !2, line: 1, type: !5, isDefinition: true, unit: !1)
!5 = !DISubroutineType(types: !{})
!6 = !DILocation(line: 7, scope: !4)
)");
  for (const char* backend : {"nvvm", "llvm"}) {
    for (const char* arch : {"sm_90", "sm_100"}) {
      const auto ptx = [&](const char* option, bool value) {
        return PtxOf(source, {{"backend", backend}, {"arch", arch}, {option, value}});
      };
      CHECK_FALSE(Contains(ptx("lineinfo", false), ", debug"));
      CHECK_FALSE(Contains(ptx("lineinfo", false), ".loc"));
      CHECK_FALSE(Contains(ptx("lineinfo", true), ", debug"));
      CHECK_HOLDS(ptx("lineinfo", true), ".loc");
      CHECK_HOLDS(ptx("debug", true), ", debug");
    }
  }
}

TEST_CASE("ftz leaves halves alone, as it does in source") {
  const Source source =
      Kernel("%h = load half, ptr %p\n%r = fmul half %h, %h\nstore half %r, ptr %p");
  for (const char* arch : {"sm_90", "sm_100"}) {
    CHECK_HOLDS(PtxOf(source, {{"arch", arch}}), ".f16");
    CHECK_FALSE(Contains(PtxOf(source, {{"arch", arch}}), ".ftz"));
  }
}

TEST_CASE("a C library name means libdevice only with its type, and unless a link defines it") {
  const auto calling = [](const char* name) {
    return Kernel(Fmt("%r = call float @{}(float %x)\nstore float %r, ptr %p", name),
                  Fmt("declare float @{}(float)", name));
  };
  CHECK(Compile(calling("erff")));
  CHECK(Link({calling("erff"), Case("link/callee.ll")}));
  CHECK_HOLDS(Failure(Compile(calling("round"))), "round");
  const Source own = Source::Ir("define float @erff(float %x) { ret float 42.0 }");
  CHECK_HOLDS(
      Must(Link({calling("erff"), own}, {{"arch", "sm_100"}, {"lto", true}}, Emit::kPtx)).image(),
      "1109917696");
}

TEST_CASE("intrinsics that one compiler lacks still compile, with and without LTO") {
  for (const char* call :
       {"i64 @llvm.lround.i64.f32(float %x)", "i64 @llvm.llrint.i64.f32(float %x)",
        "{ float, float } @llvm.modf.f32(float %x)",
        "i32 @llvm.nvvm.barrier.cta.red.popc.aligned.all(i32 0, i1 true)"}) {
    const std::string_view text = call;
    const Source source =
        Kernel(Fmt("%r = call {}\nstore {} %r, ptr %p", text, text.substr(0, text.find(" @"))),
               "@0 = addrspace(1) global i32 1");
    CHECK(Must(Compile(source)).route()[0] == "llvm");
    CHECK(Must(Compile(source, {{"arch", "sm_100"}, {"lto", true}})).route()[0] == "nvvm");
  }
  const Source source = Source::Ir(R"(declare i32 @llvm.smax.i32(i32, i32)
define ptx_kernel void @k(i32* %p, i32 %n) {
  %r = call i32 @llvm.smax.i32(i32 %n, i32 3)
  store i32 %r, i32* %p
  ret void
})");
  CHECK_HOLDS(WarningsOf(Must(Compile(source, {{"lto", true}}))), "link_time_optimization");
}

TEST_CASE("a name that PTX does not allow still finds its kernel") {
  const Artifact artifact =
      Must(Compile(Source::Ir("define ptx_kernel void @\"fusion.1-a\"() { ret void }")));
  CHECK(artifact.FindKernel("fusion.1-a")->name == "fusion_1_a");
}

TEST_CASE("bitcode is read" * doctest::skip(ProgramPath("llvm-as-22").empty())) {
  const Scratch scratch;
  const Source text = Kernel("store float %x, ptr %p");
  REQUIRE(Must(Process::Spawn({{ProgramPath("llvm-as-22"), scratch.Write("k.ll", text.bytes)}}))
              .Wait()
              .succeeded);
  CHECK(CodeOf(Must(Compile(Must(Source::FromFile(scratch / "k.bc"))))) ==
        CodeOf(Must(Compile(text))));
}

TEST_CASE("the core works without the LLVM plugin, and says what needs it") {
  const Scratch home;
  Setup setup = Must(Setup::Read({ConfigIn(home, {{"cache", false}})}));
  setup.worker_config.installation.ir_plugin.clear();
  const std::unique_ptr<Engine> engine = Must(Engine::Create(std::move(setup)));
  const auto compile = [&](const Source& source, Options options) {
    const Request request = engine->RequestFor(SourceList({source}), Sm90(), {std::move(options)});
    return *engine->Run(Must(engine->Prepare(request)), {});
  };
  CHECK(compile(Case("plain/kernel.cu"), {}));
  CHECK(Must(compile(Case("duplicate_options/kernel.ll"), {})).route()[0] == "nvvm");
  CHECK_HOLDS(Failure(compile(Kernel(""), {{"backend", "llvm"}})), "libkiln_llvm.so");
  CHECK_HOLDS(Failure(compile(Kernel("%y = fadd float %x, f0x3F800000"), {})), "LLVM 22");
}

}  // namespace kiln::test
