#include "kiln/runtime/launch_checks.h"

#include <unistd.h>

#include "kiln/runtime/tensor_map.h"
#include "kiln/support/driver.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

KernelOnDevice Softmax() {
  return {.info = {.name = "softmax",
                   .params = {{0, 8}, {8, 4}},
                   .registers = 32,
                   .shared_bytes = 4096,
                   .launch_bounds = Dim3(64)},
          .device = {.name = "NVIDIA H100",
                     .capability = 90,
                     .multiprocessors = 132,
                     .max_grid = {INT32_MAX, 65535, 65535},
                     .max_block = {1024, 1024, 64},
                     .max_threads = 1024,
                     .max_shared_bytes = 232448,
                     .has_clusters = true,
                     .has_cooperative_launch = true},
          .max_threads = 512};
}

}  // namespace

TEST_CASE("the block is the kernel's launch bounds unless one is given") {
  KernelOnDevice kernel = Softmax();
  CHECK(BlockOf(kernel.info, {}) == Dim3(64));
  CHECK(CheckShape(kernel, {.block = {8, 4}}));
  kernel.info.bounds_are_required = true;
  CHECK_HOLDS(Failure(CheckShape(kernel, {.block = 32})), "32x1x1", "required block 64x1x1");
  kernel.info.launch_bounds.reset();
  CHECK_HOLDS(Failure(CheckShape(kernel, {})), "no block is given");
}

TEST_CASE("a failure names grid, block, bounds, registers and shared memory") {
  const LaunchConfig config = {.grid = 128, .block = 256, .shared_bytes = 16};
  CHECK(DescribeFailure(Softmax(), config, CheckShape(Softmax(), config).error()).message ==
        "cannot launch softmax: block 256x1x1 exceeds its __launch_bounds__(64)\n"
        "       grid 128x1x1, block 256x1x1, __launch_bounds__(64), 32 registers, "
        "4096 + 16 bytes shared, NVIDIA H100");
}

TEST_CASE("each dimension is held to its limit, by name") {
  KernelOnDevice kernel = Softmax();
  kernel.info.launch_bounds.reset();
  const auto refusal = [&](Dim3 grid, Dim3 block) {
    return Failure(CheckShape(kernel, {grid, block}));
  };
  CHECK(CheckShape(kernel, {{INT32_MAX, 65535, 65535}, {8, 1, 64}}));
  CHECK_HOLDS(refusal({1, 65536}, 1), "grid.y is 65536", "65535");
  CHECK_HOLDS(refusal(-1, 1), "grid.x is negative");
  CHECK_HOLDS(refusal(int64_t{1} << 32, 1), "grid.x");
  CHECK_HOLDS(refusal(1, {1, 1, 65}), "block.z is 65", "64");
  CHECK_HOLDS(refusal(1, {64, 32}), "2048 threads", "1024");
  CHECK_HOLDS(refusal(1, 1024), "32 registers", "512");
  CHECK_HOLDS(refusal(1, {4, 0}), "no threads");
  CHECK(IsEmpty({5, 0, 5}));
}

TEST_CASE("static shared memory counts towards the limit") {
  CHECK(CheckShape(Softmax(), {.shared_bytes = 232448 - 4096}));
  CHECK_HOLDS(Failure(CheckShape(Softmax(), {.shared_bytes = 232448 - 4095})), "4096 static",
              "232448");
  CHECK_FALSE(CheckShape(Softmax(), {.shared_bytes = UINT64_MAX}));
}

TEST_CASE("clusters and cooperative grids must fit the kernel and the device") {
  KernelOnDevice kernel = Softmax();
  CHECK(CheckShape(kernel, {.grid = 32, .cluster = 16}));
  CHECK_HOLDS(Failure(CheckShape(kernel, {.grid = 5, .cluster = 2})), "not a multiple");
  CHECK_HOLDS(Failure(CheckShape(kernel, {.grid = 32, .cluster = 32})), "16 blocks");
  CHECK(CheckCooperative(kernel, {.grid = 264}, 2));
  CHECK_HOLDS(Failure(CheckCooperative(kernel, {.grid = 265}, 2)), "264 of its 265");
  kernel.info.cluster = Dim3(4);
  CHECK_HOLDS(Failure(CheckShape(kernel, {.grid = 4, .cluster = 2})), "__cluster_dims__");
  kernel.device.has_clusters = false;
  CHECK_HOLDS(Failure(CheckShape(kernel, {.grid = 4})), "sm_90");
}

TEST_CASE("a grid of clusters need not be a multiple of anything") {
  KernelOnDevice kernel = Softmax();
  kernel.info.cluster = Dim3(1, 2);
  kernel.info.grid_counts_clusters = true;
  CHECK(CheckShape(kernel, {.grid = {3, 3}}));
  CHECK_HOLDS(Failure(CheckShape(kernel, {.grid = {1, 40000}})), "grid.y is 80000");
  CHECK_HOLDS(Failure(CheckCooperative(kernel, {.grid = 133}, 2)), "264 of its 266");
}

TEST_CASE("each error that ruins the process is called sticky") {
  cu::Driver driver;
  driver.process = getpid();
  driver.GetErrorName = driver.GetErrorString = [](cu::Code, const char**) { return 0; };
  for (const cu::Code code : {226, 700, 702, 710, 714, 719, 721, 810, 911}) {
    CHECK_HOLDS(driver.Explain(code, "launch").message, "sticky");
  }
  CHECK_FALSE(Contains(driver.Explain(701, "launch").message, "sticky"));
}

TEST_CASE("arguments are checked by count and size, in each form") {
  const KernelInfo info = Softmax().info;
  int64_t wide = 0;
  int32_t narrow = 0;
  CHECK(CheckArguments(info, std::array{Argument::Of(wide), Argument::Of(narrow)}));
  CHECK_HOLDS(Failure(CheckArguments(info, std::array{Argument::Of(wide)})), "2 arguments, not 1");
  CHECK_HOLDS(Failure(CheckArguments(info, std::array{Argument::Of(wide), Argument::Of(wide)})),
              "argument 1 has 8 bytes", "has 4");
  CHECK_HOLDS(Failure(CheckPointers(info, std::array<void*, 2>{&wide, nullptr})),
              "argument 1 is null");
  CHECK((CheckPacked(info, 12) && CheckPacked(info, 16) && CheckPacked({}, 0)));
  CHECK_HOLDS(Failure(CheckPacked(info, 8)), "8 bytes", "12");
  CHECK_FALSE(CheckPacked(info, 20));
}

TEST_CASE("a tensor map names the rule that it breaks") {
  alignas(16) std::array<char, 32> data{};
  const auto refusal = [](const TensorMapSpec& spec) { return Failure(TensorMap::Tiled(spec)); };
  CHECK_HOLDS(refusal({.data = &data[1], .shape = {64}, .box = {4}}), "aligned to 16");
  CHECK_HOLDS(refusal({.data = &data, .shape = {512}, .box = {512}}), "box[0] is 512");
  CHECK_HOLDS(refusal({.data = &data, .shape = {6, 6}, .box = {4, 4}}), "24 bytes",
              "multiple of 16");
}

}  // namespace kiln::test
