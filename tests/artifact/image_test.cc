#include <random>

#include "kiln/artifact/ptx.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("a kernel's facts are read from the cubin alone, on every generation") {
  const Source source = Source::Cuda(R"(
struct Pair { double a; char b; };
extern "C" __global__ void __launch_bounds__(96) full(char c, Pair p, short s, float* out) {
  __shared__ float tile[100];
  tile[threadIdx.x] = c + p.a + s;
  __syncthreads();
  out[threadIdx.x] = tile[99 - threadIdx.x];
}
extern "C" __global__ void bare() {}
extern "C" __global__ void dynamic(float* out) { extern __shared__ float d[]; *out = d[threadIdx.x]; }
)");
  for (const std::string arch : {"sm_80", "sm_90", "sm_90a", "sm_100f", "sm_120"}) {
    CAPTURE(arch);
    const Artifact compiled = Must(Compile(source, {{"arch", arch}, {"verbose", true}}));
    const Artifact read = Must(Artifact::Parse(compiled.image()));
    CHECK(read.arch() == arch);
    REQUIRE(read.kernels().size() == 3);
    const KernelInfo& full = *read.FindKernel("full");
    CHECK(full.params == std::vector<Parameter>{{0, 1}, {8, 16}, {24, 2}, {32, 8}});
    CHECK(full.launch_bounds == Dim3(96));
    CHECK(full.shared_bytes == 400);
    CHECK_HOLDS(compiled.log(), Fmt("Used {} registers", full.registers));
    CHECK(read.FindKernel("bare")->params.empty());
    CHECK_FALSE(read.FindKernel("bare")->launch_bounds);
    CHECK(read.FindKernel("dynamic")->shared_bytes == 0);
    CHECK(Must(Artifact::Parse(PtxOf(source, {{"arch", arch}}))).FindKernel("full")->params ==
          full.params);
  }
}

TEST_CASE("large parameters and cluster sizes are read") {
  const Artifact artifact = Must(Compile(Source::Cuda(R"(
struct Big { char bytes[32756]; };
extern "C" __global__ void __cluster_dims__(2, 3, 1) k(char* out, Big big) { *out = big.bytes[9]; }
)")));
  CHECK(artifact.kernels()[0].params == std::vector<Parameter>{{0, 8}, {8, 32756}});
  CHECK(artifact.kernels()[0].cluster == Dim3(2, 3));
}

TEST_CASE("a cut cubin is an error, and a damaged one never crashes the reader") {
  const std::string cubin = Must(Compile(Case("plain/kernel.cu"))).image();
  for (size_t size = 0; size < cubin.size(); size += 7) {
    REQUIRE(Artifact::Parse(cubin.substr(0, size)).error().code == ErrorCode::kCorrupt);
  }
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = cubin;
    for (int i = 0; i < 8; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    refused += static_cast<int>(!Artifact::Parse(damaged));
  }
  CHECK(refused > 0);
}

TEST_CASE("PTX is read with a BOM or a NUL, and not when it is cut") {
  const std::string ptx = Case("plain/kernel.ptx").bytes;
  const Artifact read = Must(Artifact::Parse("\xEF\xBB\xBF" + ptx + '\0'));
  CHECK(read.image() == ptx);
  CHECK(read.arch() == "compute_80");
  CHECK(read.kernels()[0].launch_bounds == Dim3(64));
  CHECK_HOLDS(Failure(Artifact::Parse(ptx.substr(0, ptx.size() / 2))), "truncated");
}

TEST_CASE("a register limit in PTX never passes what the block leaves") {
  const std::string ptx = ".version 8.0 .target sm_90 .entry k() .maxntid 1024 { ret; }";
  CHECK_HOLDS(Must(CapRegisters(ptx, 128, nullptr)), ".maxnreg 64");
  CHECK_HOLDS(Must(CapRegisters(ptx, 32, nullptr)), ".maxnreg 32");
}

TEST_CASE("each toolkit has its newest PTX version") {
  CHECK(NewestPtxVersion(12040) == "8.4");
  CHECK(NewestPtxVersion(12090) == "8.8");
  CHECK(NewestPtxVersion(13000) == "9.0");
}

}  // namespace kiln::test
