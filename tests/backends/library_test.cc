// Links with what device libraries ship. nvcc makes each of those for the test.
#include "kiln/artifact/cubin.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NVCC_CASE(name) TEST_CASE(name* doctest::skip(!IsInstalled("nvcc")))

Source Soften(const std::string& name, const Strings& flags) {
  return MadeByNvcc(Case("device_library/soften.cu"), name, flags);
}

Result<Artifact> LinkWith(const Source& library, Options options = {}) {
  return Link({Case("device_library/caller.cu"), library}, std::move(options));
}

}  // namespace

NVCC_CASE("a link takes fatbins, host objects and archives") {
  for (const Source& library :
       {Soften("part.fatbin", {"-fatbin", "-rdc=true", "-arch=sm_90"}),
        Soften("part.fatbin", {"-fatbin", "-rdc=true", "-gencode=arch=compute_90,code=lto_90"}),
        Soften("part.o", {"-dc", "-dlto", "-arch=sm_80"}),
        Soften("libpart.a", {"-lib", "-rdc=true", "-arch=sm_90"})}) {
    CAPTURE(library.name);
    CHECK(library.format == Format::kLibrary);
    for (const bool lto : {false, true}) {
      CHECK(Must(LinkWith(library, {{"lto", lto}})).FindKernel("apply") != nullptr);
    }
  }
}

NVCC_CASE("a library that a linker would pass over is refused by name") {
  CHECK_HOLDS(Failure(LinkWith(Soften("whole.fatbin", {"-fatbin", "-arch=sm_90"}))), "whole.fatbin",
              "-rdc=true");
  CHECK_HOLDS(Failure(LinkWith(Soften("whole.o", {"-c", "-arch=sm_90"}))), "whole.o",
              "not relocatable");
  CHECK_HOLDS(Failure(LinkWith(Soften("new.a", {"-lib", "-rdc=true", "-arch=sm_100"}))), "new.a(",
              "no code for sm_90", "compute_100");
  Source two = Soften("two.fatbin", {"-fatbin", "-rdc=true", "-arch=sm_90"});
  two.bytes += two.bytes;
  CHECK_HOLDS(Failure(LinkWith(two)), "more after its first fatbin");
  CHECK_HOLDS(Failure(LinkWith(Source::Detect("!<thin>\n", "thin.a"))), "thin archive");
  CHECK_HOLDS(Failure(LinkWith(Must(Source::FromFile("/bin/sh")))), "linked already");
}

TEST_CASE("a binary of an unknown kind is called that") {
  for (const char* name : {"blob", "blob.o", "blob.ll"}) {
    const std::string message = Failure(LinkWith(Source::Detect({"PK\3\4\0\0x", 7}, name)));
    CHECK_HOLDS(message, name, "binary file", "50 4b 03 04");
  }
}

TEST_CASE("the device runtime is linked only where it is called, and its kernels stay hidden" *
          doctest::skip(ToolPath("cudadevrt").empty())) {
  for (const Options& options : {Options{}, Options{{"rdc", true}}, Options{{"lto", true}}}) {
    const Artifact linked = Must(Link({Case("device_runtime/a.cu")}, options));
    CHECK(linked.kernels().size() == 2);
    CHECK(Contains(linked.image(), "cuda_device_runtime"));
    CHECK_FALSE(Contains(Must(Link({Storing("1")}, options)).image(), "cuda_device_runtime"));
  }
  CHECK(Must(Link({Case("device_runtime/c.ll")})).FindKernel("two_phases") != nullptr);
  const Artifact extensible =
      Must(Compile(Case("device_runtime/a.cu"), {{"extensible_whole_program", true}}));
  CHECK(extensible.route().back() == "nvjitlink");
}

TEST_CASE("a link of one source takes the linker's options") {
  const Source two = Storing("1", "extern \"C\" __global__ void other() {}");
  const Artifact linked = Must(Link({two}, {{"kernels_used", "other"}}));
  CHECK(linked.kernels().size() == 1);
  CHECK(linked.warnings().empty());
}

TEST_CASE("sources that use nothing of each other's get the code of their own compiles" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const auto printing = [](const char* kernel, int number) {
    return Source::Cuda(Fmt(R"(static __device__ int count = {1};
__device__ int seen_by_{0};
static __device__ __noinline__ int next() {{ return count++; }}
extern "C" __global__ void {0}() {{
  extern __shared__ float tile[];
  printf("{1} %d %f", seen_by_{0} = next(), sinf(tile[0]));
}})",
                            kernel, number),
                        Fmt("{}.cu", kernel));
  };
  const Source matmul = Case("runtime/tiled_matmul.cu");
  for (const bool lines : {false, true}) {
    const Options options = {{"lineinfo", lines}, {"fast_math", false}};
    const Artifact linked = Must(Link({printing("a", 1), matmul, printing("b", 2)}, options));
    CHECK(linked.kernels().size() == 3);
    CHECK(linked.route().back() == "ptxas");
    CHECK(CodeOf(linked)["mm"] == CodeOf(Must(Compile(matmul, options)))["mm"]);
  }
  const std::vector parts = {matmul, Case("math/muladd.ll")};
  const Bundle bundle = Must(SharedCompiler().CompileBundle(parts, Strings{"sm_90"}));
  CHECK(CodeOf(bundle.images()[0])["mm"] == CodeOf(Must(Compile(matmul)))["mm"]);
}

TEST_CASE("what the same headers define in several sources does not tie those together" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const std::string headers =
      "#include <cuda/std/utility>\n"
      "#include <cub/block/block_reduce.cuh>\n"
      "inline __device__ int only_in_first;\n";
  const Source matmul = Case("runtime/tiled_matmul.cu");
  const Source first = Source::Cuda(headers + "__global__ void a() { ++only_in_first; }", "a.cu");
  const Artifact linked = Must(Link({first, matmul, Storing("1", headers)}));
  CHECK(CodeOf(linked)["mm"] == CodeOf(Must(Compile(matmul)))["mm"]);
}

TEST_CASE("one source's aligned shared memory does not enlarge another's") {
  const Source aligned = Source::Cuda(
      "extern __shared__ __align__(1024) int rest[];\n"
      "__global__ void a(int* p) { *p = rest[*p]; }");
  const Source small = Storing("own[threadIdx.x]", "__shared__ volatile int own[3];");
  CHECK(Must(Link({small, aligned})).FindKernel("k")->shared_bytes <= 16);
}

TEST_CASE("sources that share a variable are linked") {
  const Source defines = Source::Cuda("__device__ int x = 3; __global__ void a() { ++x; }");
  CHECK(Must(Link({defines, Storing("x", "extern __device__ int x;")})).route().back() ==
        "nvjitlink");
  const std::string counter = "__device__ inline int& counter() { static int n; return n; }\n";
  const Source other = Source::Cuda(counter + "__global__ void a() { ++counter(); }");
  CHECK(Must(Link({other, Storing("counter()", counter)})).route().back() == "nvjitlink");
}

TEST_CASE("a register cap leaves alone a kernel that uses setmaxnreg, and holds for the others") {
  Source source = Case("setmaxnreg/a.cu");
  source.bytes += ReplaceAll(Case("runtime/tiled_matmul.cu").bytes, "__launch_bounds__(NT)", "");
  const Options options = {{"arch", "sm_90a"}, {"max_register_count", 40}};
  const Artifact capped = Must(Compile(source, options));
  CHECK(capped.FindKernel("k")->registers == 168);
  CHECK(capped.FindKernel("mm")->registers <= 40);
  CHECK_HOLDS(WarningsOf(capped), "for k", "setmaxnreg");
  const Artifact ptx = Must(Compile(source, options, Emit::kPtx));
  CHECK(ptx.image().find(".maxnreg") == ptx.image().rfind(".maxnreg"));
  CHECK_HOLDS(WarningsOf(ptx), "setmaxnreg");
  const Artifact linked = Must(Link({source, Case("plain/kernel.cu")}, options));
  CHECK(linked.FindKernel("k")->registers == 168);
  CHECK(linked.FindKernel("mm")->registers <= 40);
}

TEST_CASE("PTX that is marked as debug code is optimised only when that is asked for") {
  const Source ptx = Case("debug_target_ptx/a.ptx");
  const uint32_t as_given = Must(Compile(ptx)).kernels()[0].registers;
  for (const Option& asks :
       {Option("device_code_optimize", true), Option("optimization_level", 3)}) {
    CHECK(Must(Compile(ptx, {asks})).kernels()[0].registers < as_given);
  }
}

NVCC_CASE("nvcc gives name expressions the symbols that NVRTC does") {
  Source source = Source::Cuda(R"(namespace ops {
template <class T, int N> __global__ void fill(T* p) { *p = N; }
__constant__ float gain[4];
__global__ void plain() {}
})");
  source.name_expressions = {"ops::fill<float, 4>", "&ops::gain", "&ops::plain"};
  const Artifact by_nvcc = Must(Compile(source, {{"backend", "nvcc"}}));
  const Artifact by_nvrtc = Must(Compile(source, {{"backend", "nvrtc"}}));
  for (const std::string& name : source.name_expressions)
    CHECK(by_nvcc.Symbol(name) == by_nvrtc.Symbol(name));
  CHECK(by_nvcc.kernels().size() == 2);
  CHECK_FALSE(Contains(by_nvcc.image(), "__kiln_name"));
  source.name_expressions = {"ops::absent<1>"};
  CHECK_HOLDS(Failure(Compile(source, {{"backend", "nvcc"}})), "absent");
}

}  // namespace kiln::test
