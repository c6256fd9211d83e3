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

TEST_CASE("a name that PTX does not allow still finds its kernel") {
  const Artifact artifact =
      Must(Compile(Source::Ir("define ptx_kernel void @\"fusion.1-a\"() { ret void }")));
  CHECK(artifact.FindKernel("fusion.1-a")->name == "fusion_1_a");
}

TEST_CASE("bitcode is read" * doctest::skip(!IsFile("/usr/bin/llvm-as-22"))) {
  const Scratch scratch;
  const Source text = Kernel("store float %x, ptr %p");
  REQUIRE(Must(Process::Spawn({{"/usr/bin/llvm-as-22", scratch.Write("k.ll", text.bytes)}}))
              .Wait()
              .succeeded);
  CHECK(CodeOf(Must(Compile(Must(Source::FromFile(scratch / "k.bc"))))) ==
        CodeOf(Must(Compile(text))));
}

TEST_CASE("the core works without the LLVM plugin, and says what needs it") {
  const Scratch home;
  Setup setup = Must(Setup::Read(ConfigIn(home, {{"cache", false}})));
  setup.hello.installation.ir_plugin.clear();
  const std::unique_ptr<Engine> engine = Must(Engine::Create(std::move(setup)));
  const auto compile = [&](const Source& source, Options options) {
    return *engine->Run(Must(engine->Prepare(Sm90(), {std::move(options)}, false)), {&source, 1},
                        true);
  };
  CHECK(compile(Case("plain/kernel.cu"), {}));
  CHECK(Must(compile(Case("duplicate_options/kernel.ll"), {})).route()[0] == "nvvm");
  CHECK_HOLDS(Failure(compile(Kernel(""), {{"backend", "llvm"}})), "libkiln_llvm.so");
}

}  // namespace kiln::test
