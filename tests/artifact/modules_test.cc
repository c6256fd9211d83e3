// Bundles of independent modules, and what is known of their kernels.
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/signature.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

constexpr size_t kVersionByte = 8;

Source Named(const std::string& kernel) {
  return Source::Cuda(
      Fmt("extern \"C\" __global__ void {}(float* p, float x, int n) {{ p[n] = x; }}", kernel));
}

}  // namespace

TEST_CASE("artifacts go into a bundle byte for byte, each with its policy and types") {
  const std::vector parts = {Must(Compile(Named("a"), {{"fast_math", false}})),
                             Must(Compile(Named("b")))};
  const std::string bytes = Must(Bundle::Join(parts)).Serialize();
  CHECK(bytes[kVersionByte] == 2);
  const Bundle bundle = Must(Bundle::Parse(bytes));
  CHECK(bundle.Serialize() == bytes);
  REQUIRE(bundle.modules().size() == 2);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Artifact image = Must(bundle.modules()[i].Select(90));
    CHECK(image.image() == parts[i].image());
    CHECK(image.contents().policy == parts[i].contents().policy);
    CHECK(image.contents().names.empty());
    CHECK_HOLDS(TypeList(image.kernels()[0]), ", float, integer");
  }
  CHECK_HOLDS(Failure(bundle.Select(90)), "2 modules");
  for (size_t size = 0; size < bytes.size(); size += 13)
    REQUIRE_FALSE(Bundle::Parse(bytes.substr(0, size)));
}

TEST_CASE("a kernel may be in a bundle once for each device") {
  const auto made_for = [](const char* arch) {
    return Must(Compile(Named("a"), {{"arch", arch}}));
  };
  const Bundle one = Must(Bundle::Join(std::vector{made_for("sm_80"), made_for("sm_90")}));
  CHECK(one.Serialize()[kVersionByte] == 1);
  CHECK(Must(one.Select(86)).arch() == "sm_80");
  const Artifact other = Must(Compile(Source::Cuda("extern \"C\" __global__ void a() {}")));
  CHECK_HOLDS(Failure(Bundle::Join(std::vector{made_for("sm_80"), other})), "twice");
  const auto taking = [](const char* type, const char* arch) {
    const Source source = Source::Cuda(Fmt("extern \"C\" __global__ void a({}) {{}}", type));
    return Must(Compile(source, {{"arch", arch}}));
  };
  CHECK_HOLDS(Failure(Bundle::Join(std::vector{taking("int", "sm_80"), taking("float", "sm_90")})),
              "twice");
  for (const char* arch : {"sm_90", "sm_90a"}) {
    CHECK_HOLDS(Failure(Bundle::Join(std::vector{made_for("sm_90"), made_for(arch)})), "kernel a",
                "twice");
  }
}

TEST_CASE("sources become modules, and an option that cannot reach a cubin is reported") {
  const Artifact finished = Must(Compile(Named("a")));
  const std::vector sources = {Source::Detect(finished.image(), "a.cubin"), Named("b")};
  const auto bundle = [&](const Options& options) {
    return SharedCompiler().CompileModules(sources, Strings{"sm_80", "sm_90"}, {}, {options});
  };
  const std::vector<Artifact> images = Must(bundle({{"fast_math", false}})).images();
  REQUIRE(images.size() == 3);
  CHECK(images[0].image() == finished.image());
  CHECK_HOLDS(WarningsOf(images[0]), "fast_math=false", "a.cubin", "no code for sm_80");
  CHECK(images[2].image() == Must(Compile(Named("b"), {{"fast_math", false}})).image());
  CHECK_HOLDS(Failure(bundle({{"strict", true}})), "strict");
}

TEST_CASE("a finished input is held to the policy's arch, and not to options that it has") {
  const Artifact precise = Must(Compile(Named("a"), {{"fast_math", false}}));
  const std::vector sources = {Source::Detect(Must(Bundle::Create({precise})).Serialize(), "a")};
  const auto warnings = [&](const char* arch) {
    const Options options = {{"fast_math", false}, {"arch", arch}};
    return WarningsOf(
        Must(SharedCompiler().CompileModules(sources, {}, {}, {options})).images()[0]);
  };
  CHECK(warnings("sm_90").empty());
  CHECK_HOLDS(warnings("sm_80"), "no code for sm_80");
  CHECK_HOLDS(warnings("compute_90"), "no code for compute_90");
}

TEST_CASE("a batch takes options for each source") {
  const std::vector<BatchItem> items = {{Storing("N"), {{"define_macro", "N=41"}}},
                                        {Storing("N"), {{"no_such_option", 1}}},
                                        {Storing("N"), {}},
                                        {Storing("N"), {{"define_macro", "N=42"}}}};
  const auto results = SharedCompiler().CompileBatch(items, Sm90(), {.emit = Emit::kPtx});
  CHECK_HOLDS(Must(results[0]).image(), "41");
  CHECK_HOLDS(Failure(results[1]), "no_such_option");
  CHECK(results[2].error().code == ErrorCode::kCompileFailed);
  CHECK_HOLDS(Must(results[3]).image(), "42");
}

TEST_CASE("a C++ kernel is found by its plain name, and has the types of its mangled one") {
  Source source = Source::Cuda(R"(#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Pair { int a, b; };
namespace ops {
__global__ void scale(const float*, unsigned, bool, half, __nv_bfloat16, double, long, Pair) {}
template <class T> __global__ void fill(T) {}
}
__global__ void twice(int) {}
__global__ void twice(float) {})");
  source.name_expressions = {"ops::fill<short>"};
  const Artifact artifact = Must(Compile(source));
  REQUIRE(artifact.FindKernel("scale") != nullptr);
  CHECK(TypeList(*artifact.FindKernel("ops::scale")) ==
        "pointer, unsigned, bool, float, bfloat16, float, signed, struct");
  CHECK(TypeList(*artifact.FindKernel("fill")) == "signed");
  CHECK(artifact.FindKernel("twice") == nullptr);
  CHECK(artifact.FindKernel("cale") == nullptr);
  CHECK(artifact.FindKernel("::scale") == nullptr);
  CHECK(artifact.FindKernel("::twice(int)") != nullptr);
  CHECK(TypeList(*artifact.FindKernel("twice(float)")) == "float");
}

TEST_CASE("a signature must agree with the kernel") {
  KernelInfo kernel = {.name = "k", .params = {{0, 8}, {8, 2}, {12, 4}}};
  Must(ApplySignature("const float* __restrict__, bf16, unsigned int", kernel));
  CHECK(TypeList(kernel) == "pointer, bfloat16, unsigned");
  CHECK_HOLDS(Failure(ApplySignature("float*, half", kernel)), "2 types", "3 parameters");
  CHECK_HOLDS(Failure(ApplySignature("float*, half, double", kernel)), "parameter 2", "4 bytes");
  CHECK_HOLDS(Failure(ApplySignature("float*, float, int", kernel)), "parameter 1", "2 bytes");
  CHECK_HOLDS(Failure(ApplySignature("float*, half, int n", kernel)), "'int n'");
}

TEST_CASE("aligned parameters lie in PTX where ptxas puts them") {
  for (const char* arch : {"sm_80", "sm_90", "sm_100", "sm_120"}) {
    for (const int size : {128, 8192}) {
      const Source source =
          Source::Cuda(Fmt("struct alignas(128) Map {{ char bytes[{}]; }};\n"
                           "extern \"C\" __global__ void k(const __grid_constant__ Map map, const "
                           "void** p) {{ *p = &map; }}",
                           size));
      CHECK(Must(Compile(source, {{"arch", arch}}, Emit::kPtx)).kernels()[0].params ==
            Must(Compile(source, {{"arch", arch}})).kernels()[0].params);
    }
  }
  const std::string old =
      ".version 8.0 .target sm_80 .entry k(.param .align 128 .b8 m[128], .param .u64 p) {}";
  CHECK(Must(ReadPtx(old, 90)).entries[0].info.params ==
        std::vector<Parameter>{{112, 128}, {240, 8}});
}

TEST_CASE("__block_size__ is read from cubins and from PTX") {
  // CUDA 12.9 takes the attribute, and leaves the grid in blocks.
  const bool counts_clusters =
      Contains(PtxOf(Storing("__CUDACC_VER_MAJOR__ >= 13 ? 777 : 0")), "777");
  for (const Emit emit : {Emit::kCubin, Emit::kPtx}) {
    const KernelInfo kernel = Must(Compile(Case("runtime/block_size.cu"), {}, emit)).kernels()[0];
    CHECK(kernel.grid_counts_clusters == counts_clusters);
    CHECK(kernel.cluster == Dim3(2));
    CHECK(kernel.launch_bounds == Dim3(128));
  }
}

TEST_CASE("a fatbin whose entries are compressed together is read" *
          doctest::skip(!NvccHas("--concat"))) {
  const Source fatbin = MadeByNvcc(Case("plain/kernel.cu"), "k.fatbin",
                                   {"-fatbin", "--concat", "-lineinfo", "--compress-mode=size",
                                    "-gencode=arch=compute_80,code=[sm_80,compute_80]",
                                    "-gencode=arch=compute_90,code=[sm_90,compute_90]"});
  const Bundle bundle = Must(Bundle::Parse(fatbin.bytes));
  CHECK(bundle.images().size() == 4);
  CHECK(Must(bundle.Select(90)).FindKernel("scale")->launch_bounds == Dim3(64));
  CHECK(Must(bundle.Select(120)).arch() == "compute_90");
}

}  // namespace kiln::test
