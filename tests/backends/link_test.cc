#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("a link takes any mix of formats, and is cached") {
  const Source caller = Case("link/caller.cu"), callee = Case("link/callee.cu");
  const auto built = [&](Emit emit) {
    return Source::Detect(Must(Compile(callee, {{"rdc", true}}, emit)).image(), "part");
  };
  for (const Source& part : {callee, Case("link/callee.ll"), built(Emit::kPtx), built(Emit::kLtoIr),
                             built(Emit::kCubin)}) {
    for (const bool lto : {false, true}) {
      const Options options = {{"lto", lto}};
      const Artifact linked = Must(Link({caller, part}, options));
      CHECK(linked.format() == Format::kCubin);
      CHECK(linked.FindKernel("apply") != nullptr);
      CHECK(Must(Link({caller, part}, options)).cache() == CacheStatus::kHit);
    }
  }
}

TEST_CASE("a link for a family keeps the family's instructions, with LTO too") {
  const Source peak = Source::Cuda(R"(__device__ float peak(float x) {
    asm volatile("redux.sync.max.f32 %0, %0, 0xffffffff;" : "+f"(x));
    return x;
  })");
  const Source top = Source::Cuda(
      "__device__ float peak(float); __global__ void top(float* p) { *p = peak(p[threadIdx.x]); }");
  for (const bool lto : {false, true}) {
    CHECK(Must(Link({top, peak}, {{"arch", "sm_100f"}, {"lto", lto}})).arch() == "sm_100f");
  }
}

TEST_CASE("an undefined or twice defined symbol is an error that names it") {
  const Source caller = Case("link/caller.cu"), callee = Case("link/callee.cu");
  for (const bool lto : {false, true}) {
    CHECK_HOLDS(Failure(Link({caller, Storing("1")}, {{"lto", lto}})), "ratio");
    CHECK_HOLDS(Failure(Link({caller, callee, Case("link/callee.ll")}, {{"lto", lto}})), "ratio");
  }
}

TEST_CASE("an option that misses one part of a link names that part") {
  const Source ptx = Source::Ptx(PtxOf(Case("link/callee.cu"), {{"rdc", true}}), "callee.ptx");
  CHECK(Must(Link({Case("link/caller.cu"), ptx})).warnings().empty());
  CHECK(Must(Link({Case("link/caller.cu"), ptx}, {{"fast_math", false}})).warnings() ==
        Strings{"fast_math=false (from the call) does not reach callee.ptx, which is PTX already"});
  const Source opaque = Source::Ir("define ptx_kernel void @\"a.b\"(ptr %p) { ret void }");
  CHECK_HOLDS(WarningsOf(Must(Link({Storing("1"), opaque}, {{"lto", true}}))),
              "does not reach kernel.ll");
  CHECK(Must(Link({Storing("1"), opaque}, {{"kernels_used", "a.b"}})).kernels().size() == 1);
}

TEST_CASE("one relocatable source is linked into a bundle, as two are") {
  const std::vector sources = {Storing("1")};
  const Bundle bundle =
      Must(SharedCompiler().CompileBundle(sources, Strings{"sm_90"}, {}, {{{"rdc", true}}}));
  CHECK(bundle.images().at(0).format() == Format::kCubin);
  CHECK(bundle.images().at(0).FindKernel("k") != nullptr);
}

TEST_CASE("nvJitLink gets numbers where it takes numbers, and a real LTO link obeys them") {
  const Options options = {{"lto", true},
                           {"fast_math", false},
                           {"fma", false},
                           {"split_compile", true},
                           {"split_compile_extended", false}};
  CHECK_HOLDS(Explained(SharedCompiler(), Case("math/muladd.cu"), options), "--fmad=false",
              "-ftz=0", "-prec-div=1", "-prec-sqrt=1", "-fma=0", "-split-compile=0",
              "-split-compile-extended=1");
  const std::vector parts = {Case("link/caller.cu"), Case("link/callee.ll"),
                             Case("math/muladd.cu")};
  const std::string ptx =
      Must(Link(parts, {{"lto", true}, {"fast_math", false}, {"fma", false}}, Emit::kPtx)).image();
  CHECK_HOLDS(ptx, "div.rn.f32", "mul.rn.f32");
  CHECK_FALSE(Contains(ptx, "fma."));
}

TEST_CASE("LTO keeps IR's kernels and visible variables") {
  const Source source =
      Source::Ir(Case("math/muladd.ll").bytes + "@seen = addrspace(1) global i32 7\n");
  const Artifact artifact = Must(Compile(source, {{"lto", true}}));
  CHECK(artifact.route() == Strings{"nvvm", "nvjitlink"});
  CHECK(artifact.FindKernel("muladd") != nullptr);
  CHECK(Contains(artifact.image(), "seen"));
}

TEST_CASE("one module gets whole-program code, also from a link" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const Source ptx = Source::Ptx(
      PtxOf(Source::Cuda("__global__ void k(double* p, long* q) { *p = sin(*p); *q /= q[1]; }")));
  const auto registers = [](const Result<Artifact>& result) {
    return Must(result).kernels()[0].registers;
  };
  const uint32_t whole = registers(Compile(ptx, {{"assembler", "ptxas"}}));
  CHECK(registers(Compile(ptx)) == whole);
  CHECK(registers(Link({ptx})) == whole);
  CHECK(registers(Compile(ptx, {{"assembler", "nvjitlink"}})) >= whole);
}

}  // namespace kiln::test
