#include <numeric>

#include "gpu.h"
#include "kiln/runtime/graph.h"
#include "kiln/runtime/tensor_map.h"

namespace kiln::test {

GPU_CASE("arguments come as values, pointers or one buffer, up to 32,764 bytes, or none") {
  const Kernel kernel = KernelOf(kAdds);
  const Memory sum = Upload(std::vector{0});
  struct {
    void* sum;
    int n;
  } packed = {sum.data(), 100};
  int ten = 10;
  Must(kernel.Launch({}, sum.data(), 1));
  Must(kernel.LaunchPointers({}, std::array<void*, 2>{static_cast<void*>(&packed.sum), &ten}));
  Must(kernel.LaunchPacked({}, std::as_bytes(std::span(&packed, 1))));
  Must(kernel.Launch({.grid = 0}, sum.data(), 1000));
  CHECK(Download<int>(sum)[0] == 111);

  std::array<int, 8189> big{};
  big.back() = 7;
  Must(KernelOf(R"(struct Big { int v[8189]; };
extern "C" __global__ void k(int* out, const __grid_constant__ Big big) { *out = big.v[8188]; })")
           .Launch({.block = 1}, sum.data(), big));
  CHECK(Download<int>(sum)[0] == 7);
}

GPU_CASE("the driver supplies the graph functions that a cubin leaves undefined") {
  const Memory out = Upload(std::vector{0});
  Must(KernelOf(R"(extern "C" __global__ void k(int* out, cudaGraphConditionalHandle handle) {
  if (handle != 0) cudaGraphSetConditional(handle, 1);
  *out = 5;
})")
           .Launch({.block = 1}, out.data(), uint64_t{0}));
  CHECK(Download<int>(out)[0] == 5);
}

GPU_CASE("the stand-ins for the host's headers compute what the host does") {
  const Memory in = Upload(std::vector{40, 0x00000001, -0x7fffffff - 1});
  const Memory out = Upload(std::vector(6, 0));
  Must(KernelOf(R"(#include <algorithm>
#include <cmath>
#include <cstddef>
using namespace std;
extern "C" __global__ void k(const int* in, int* out) {
  out[0] = __builtin_clz(in[0]);
  out[1] = __builtin_ctz(in[0]) + 10 * __builtin_popcount(in[0]) + 100 * __builtin_ffs(in[2]);
  out[2] = fpclassify(__int_as_float(in[1])) == FP_SUBNORMAL;
  out[3] = fpclassify(__int_as_float(in[2])) == FP_ZERO;
  out[4] = abs(-0.5f * in[0]);
  out[5] = to_integer<int>(byte(in[0]) << 3);
})")
           .Launch({.block = 1}, in.data(), out.data()));
  CHECK(Download<int>(out) == std::vector{26, 3223, 1, 1, 20, 64});
}

GPU_CASE("a module's variables and constants, and a kernel with no arguments") {
  const Module module = Load(Source::Cuda(R"(__constant__ int factor; __device__ int value = 6;
extern "C" __global__ void k() { value *= factor; })"));
  const int factor = 7;
  Must(Must(module.GetGlobal("factor")).Write(&factor, sizeof(factor)));
  Must(Must(module.GetKernel("k")).Launch({.block = 1}));
  CHECK(Download<int>(Must(module.GetGlobal("value"))) == std::vector{42});
  CHECK_HOLDS(Failure(module.GetKernel("j")), "no kernel j", "it has k");
}

GPU_CASE("a wrong launch gets its message before the driver sees it, and the next one works") {
  const Kernel kernel = KernelOf(kAdds);
  const Memory sum = Upload(std::vector{0});
  int right = 0;
  const auto check = [&](const Status& status, const char* words) {
    CHECK_HOLDS(Failure(status), "cannot launch k", words, "registers", "bytes shared");
    CHECK(status.error().code == ErrorCode::kInvalidArgument);  // The driver's errors are kDevice.
    Must(kernel.Launch({}, sum.data(), 1));
    CHECK(Download<int>(sum)[0] == ++right);
  };
  check(kernel.Launch({}, sum.data()), "2 arguments, not 1");
  check(kernel.Launch({}, sum.data(), 1.0), "argument 1 has 8 bytes");
  check(kernel.Launch({.block = 2}, sum.data(), 1), "__launch_bounds__(1)");
  check(kernel.Launch({.grid = {1, 70000}}, sum.data(), 1), "grid.y is 70000");
  check(kernel.Launch({.shared_bytes = 1 << 20}, sum.data(), 1), "shared memory");
  check(kernel.Launch({.grid = 3, .cluster = 2}, sum.data(), 1), "not a multiple");
  check(kernel.Launch({.grid = 1 << 20, .cooperative = true}, sum.data(), 1), "resident");
}

GPU_CASE("dynamic shared memory is opted into, with the static bytes counted") {
  for (const int kib : {44, 48, 64, 96}) {
    const Kernel kernel = Must(Load(Case("big_shared/kernel.cu")).GetKernel("mirror"));
    const int count = kib * 256;
    std::vector<float> values(count), wanted(count);
    std::iota(values.begin(), values.end(), 0.0F);
    for (int i = 0; i < count; ++i) wanted[i] = static_cast<float>(count - 1 - i + (i % 2048));
    const Memory data = Upload(values);
    Must(kernel.Launch({.block = 256, .shared_bytes = data.size()}, data.data(), count));
    CHECK((Download<float>(data) == wanted));
  }
}

GPU_CASE("a block of a cluster reads its neighbour's shared memory") {
  const std::string source = R"(#include <cooperative_groups.h>
extern "C" __global__ void DIMS k(int* out) {
  __shared__ int mine;
  auto cluster = cooperative_groups::this_cluster();
  mine = blockIdx.x;
  cluster.sync();
  out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
})";
  const Memory out = Upload(std::vector(32, -1));
  const auto check = [&](const char* dims, Dim3 given, int size) {
    const Kernel kernel = KernelOf(ReplaceAll(source, "DIMS", dims));
    const LaunchConfig config = {.grid = 32, .block = 1, .cluster = given};
    CHECK(Must(kernel.GetOccupancy(config)).clusters > 0);
    Must(kernel.Launch(config, out.data()));
    const std::vector<int> got = Download<int>(out);
    for (int i = 0; i < 32; ++i) CHECK(got[i] == (i / size * size) + ((i + 1) % size));
  };
  check("", 2, 2);
  check("", 16, 16);
  check("__cluster_dims__(4, 1, 1)", kNotGiven, 4);
}

GPU_CASE("a cooperative grid as large as the occupancy allows synchronises") {
  const Kernel kernel = KernelOf(R"(#include <cooperative_groups.h>
extern "C" __global__ void k(int* counts) {
  if (threadIdx.x == 0) atomicAdd(counts, 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0 && *(volatile int*)counts == gridDim.x) atomicAdd(counts + 1, 1);
})");
  const uint32_t block = Must(kernel.SuggestBlock());
  const uint32_t blocks = Must(kernel.GetOccupancy({.block = block})).blocks_per_multiprocessor *
                          Must(Device::Current()).multiprocessors;
  const Memory counts = Upload(std::vector{0, 0});
  Must(kernel.Launch({.grid = blocks, .block = block, .cooperative = true}, counts.data()));
  CHECK(Download<uint32_t>(counts) == std::vector{blocks, blocks});
  CHECK(blocks >= 100);
}

GPU_CASE("a programmatic launch waits where it asks to, and a priority reaches the driver") {
  const Kernel kernel =
      KernelOf(R"(extern "C" __global__ void __launch_bounds__(1) k(volatile int* x) {
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
  const int seen = *x;
  __nanosleep(100000);
  *x = seen + 1;
})");
  const Memory x = Upload(std::vector{0});
  for (int i = 0; i < 5; ++i) Must(kernel.Launch({.programmatic = true, .priority = -1}, x.data()));
  CHECK(Download<int>(x)[0] == 5);

  // A captured launch shows the attributes that the driver was given.
  Stream stream = nullptr;
  cu::Handle graph = nullptr, node = nullptr;
  size_t count = 1;
  std::array<int, 16> priority{};
  Driver().StreamCreate(&stream, 1);
  Driver().StreamBeginCapture(stream, 0);
  Must(kernel.Launch({.stream = stream, .priority = -2}, x.data()));
  REQUIRE(Driver().StreamEndCapture(stream, &graph) == 0);
  REQUIRE(CallDriver("cuGraphGetNodes", graph, &node, &count) == 0);
  REQUIRE(CallDriver("cuGraphKernelNodeGetAttribute", node, int{cu::kPriority}, priority.data()) ==
          0);
  CHECK(priority[0] == -2);
  Driver().GraphDestroy(graph);
  Driver().StreamDestroy(stream);
}

GPU_CASE("a TMA descriptor loads a tile") {
  const Kernel kernel = KernelOf(R"(#include <cuda.h>
extern "C" __global__ void __launch_bounds__(1) k(float* out, const __grid_constant__ CUtensorMap map) {
  __shared__ alignas(128) float tile[32];
  __shared__ unsigned long long barrier;
  const unsigned at = __cvta_generic_to_shared(&barrier), to = __cvta_generic_to_shared(tile);
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(at) : "memory");
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%3, %4}], [%2];" ::"r"(to), "l"(&map), "r"(at), "r"(16), "r"(3) : "memory");
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"
               ::"r"(at) : "memory");
  for (int i = 0; i < 32; ++i) out[i] = tile[i];
})");
  std::vector<float> matrix(64 * 32);
  std::iota(matrix.begin(), matrix.end(), 0.0F);
  const Memory data = Upload(matrix), out = Upload(std::vector(32, 0.0F));
  const TensorMap map =
      Must(TensorMap::Tiled({.data = data.data(), .shape = {64, 32}, .box = {8, 4}}));
  Must(kernel.Launch({}, out.data(), map));
  const std::vector<float> tile = Download<float>(out);
  for (int i = 0; i < 32; ++i) CHECK(tile[i] == matrix[((3 + (i / 8)) * 64) + 16 + (i % 8)]);
}

GPU_CASE("prepared launches, graphs and the host's own capture") {
  const Memory sum = Upload(std::vector{0});
  std::vector<PreparedLaunch> launches;
  launches.push_back(Must(KernelOf(kAdds).Prepare({}, sum.data(), 1)));
  launches.push_back(Must(KernelOf(kAdds).Prepare({.grid = 5}, sum.data(), 1)));
  Must(launches[0].Launch());
  Must(launches[1].Set(1, 2));
  CHECK_FALSE(launches[1].Set(1, 2.0));
  Must(launches[1].Launch());
  CHECK(Download<int>(sum)[0] == 11);

  Stream stream = nullptr;
  cu::Handle captured = nullptr, executable = nullptr;
  Driver().StreamCreate(&stream, 1);
  const Kernel unused_so_far = KernelOf(kAdds);
  Driver().StreamBeginCapture(stream, 0);
  Must(launches[0].Launch(stream));
  Must(unused_so_far.Launch({.shared_bytes = 64 << 10, .stream = stream}, sum.data(), 88));
  REQUIRE(Driver().StreamEndCapture(stream, &captured) == 0);
  CHECK(Download<int>(sum)[0] == 11);
  Driver().GraphInstantiateWithFlags(&executable, captured, 0);
  Driver().GraphLaunch(executable, stream);
  Must(Synchronize(stream));
  CHECK(Download<int>(sum)[0] == 100);
  Driver().GraphExecDestroy(executable);
  Driver().GraphDestroy(captured);
  Driver().StreamDestroy(stream);

  const Graph graph = Must(Graph::Record(launches));
  launches.clear();  // The graph keeps the modules.
  for (int i = 0; i < 3; ++i) Must(graph.Replay());
  CHECK(Download<int>(sum)[0] == 133);
}

}  // namespace kiln::test
