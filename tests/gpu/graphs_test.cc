// A host's own captures and graphs, and the C API on a device.
#include <thread>

#include "gpu.h"
#include "kiln/capi/kiln.h"

namespace kiln::test {
namespace {

constexpr const char* kHoldsMemory = R"(__device__ char big[1 << 28];
extern "C" __global__ void k(int* sum) { *sum += ++big[*sum]; })";

size_t FreeMib() {
  size_t free = 0, total = 0;
  CallDriver("cuMemGetInfo_v2", &free, &total);
  return free >> 20;
}

// Captures in the global mode, which is the strictest and the one that torch uses.
cu::Handle CaptureAndInstantiate(const std::function<void(Stream)>& work) {
  Stream stream = nullptr;
  cu::Handle graph = nullptr, executable = nullptr;
  REQUIRE(Driver().StreamCreate(&stream, 1) == 0);
  REQUIRE(Driver().StreamBeginCapture(stream, 0) == 0);
  work(stream);
  REQUIRE(Driver().StreamEndCapture(stream, &graph) == 0);
  REQUIRE(Driver().GraphInstantiateWithFlags(&executable, graph, 0) == 0);
  Driver().GraphDestroy(graph);
  Driver().StreamDestroy(stream);
  return executable;
}

void Succeeds(kiln_error* error) {
  CHECK(std::string(kiln_error_message(error)) == "");
  kiln_error_free(error);
}

}  // namespace

GPU_CASE("a host's graph keeps its code loaded for as long as it can run, and no longer") {
  const Memory sum = Upload(std::vector{0});
  std::optional<Kernel> kernel = KernelOf(kHoldsMemory), other = KernelOf(kAdds);
  std::optional<Memory> scratch = Upload(std::vector{0});
  cu::Handle executable = CaptureAndInstantiate([&](Stream stream) {
    Must(kernel->Launch({.block = 1, .stream = stream}, sum.data()));
    kernel.reset();
    other.reset();
    std::jthread([&] { scratch.reset(); }).join();
  });
  Must(Synchronize());
  for (int round = 0; round < 3; ++round) REQUIRE(Driver().GraphLaunch(executable, nullptr) == 0);
  CHECK(Download<int>(sum)[0] == 3);
  const size_t while_held = FreeMib();
  Driver().GraphExecDestroy(executable);
  // The driver tells of the graph's end on a thread of its own.
  for (int round = 0; round < 200 && FreeMib() < while_held + 200; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Must(Synchronize());
  }
  CHECK(FreeMib() >= while_held + 200);
}

GPU_CASE("a module that is dropped during a capture is unloaded after it") {
  const Memory sum = Upload(std::vector{0});
  const Kernel recorded = KernelOf(kAdds);
  std::optional<Kernel> dropped = KernelOf(kHoldsMemory);
  Must(dropped->Launch({.block = 1}, sum.data()));
  Must(Synchronize());
  const size_t while_loaded = FreeMib();
  cu::Handle executable = CaptureAndInstantiate([&](Stream stream) {
    Must(recorded.Launch({.stream = stream}, sum.data(), 1));
    dropped.reset();
  });
  CHECK(FreeMib() < while_loaded + 200);
  Must(Synchronize());
  CHECK(FreeMib() >= while_loaded + 200);
  Driver().GraphExecDestroy(executable);
}

GPU_CASE("a bundle's modules are loaded apart, and searched together") {
  const auto scaling = [](const char* name) {
    return Must(
        Compile(Source::Cuda(Fmt("__constant__ int gain; __device__ int of_{0}; __global__ void "
                                 "{0}(int* p) {{ *p += gain; }}",
                                 name))));
  };
  const Module module =
      Must(Module::Load(Must(Bundle::Join(std::vector{scaling("a"), scaling("b")}))));
  const Memory sum = Upload(std::vector{0});
  for (const auto& [name, gain] : {std::pair("a", 1), std::pair("b", 10)}) {
    Must(Must(Must(module.GetKernel(name)).GetGlobal("gain")).Write(&gain, sizeof(gain)));
  }
  for (const char* name : {"a", "b"})
    Must(Must(module.GetKernel(name)).Launch({.block = 1}, sum.data()));
  CHECK(Download<int>(sum)[0] == 11);
  CHECK(module.GetGlobal("of_b"));
  CHECK_HOLDS(Failure(module.GetGlobal("gain")), "2 modules");
}

GPU_CASE("the grid of a __block_size__ kernel counts clusters") {
  for (const Emit emit : {Emit::kCubin, Emit::kPtx}) {
    const Module module =
        Must(Module::Load(Must(Compile(Case("runtime/block_size.cu"), {}, emit))));
    const Memory out = Upload(std::vector(8, 0));
    Must(Must(module.GetKernel("k")).Launch({.grid = 3}, out.data()));
    CHECK(Download<int>(out) == std::vector{1, 1, 1, 1, 1, 1, 0, 0});
  }
}

GPU_CASE("packed arguments reach aligned parameters of PTX for an older arch") {
  const Source source = Source::Cuda(R"(struct alignas(128) Map { int words[32]; };
extern "C" __global__ void k(const __grid_constant__ Map map, int* out) { *out = map.words[1]; })");
  const Kernel kernel = Must(Load(source, {{"arch", "compute_80"}}).GetKernel("k"));
  REQUIRE(kernel.info().params == std::vector<Parameter>{{112, 128}, {240, 8}});
  const Memory out = Upload(std::vector{0});
  std::array<uint64_t, 31> packed = {};
  packed[112 / 8] = uint64_t{7} << 32;
  packed[240 / 8] = reinterpret_cast<uintptr_t>(out.data());
  Must(kernel.LaunchPacked({.block = 1}, std::as_bytes(std::span(packed))));
  CHECK(Download<int>(out)[0] == 7);
}

GPU_CASE("the C API sets a variable and runs a prepared launch") {
  const std::string cubin =
      Must(Compile(Source::Cuda("__device__ int sum; __global__ void add(int n) { sum += n; }")))
          .image();
  kiln_module* module = nullptr;
  kiln_kernel* kernel = nullptr;
  kiln_variable* sum = nullptr;
  kiln_prepared_launch* prepared = nullptr;
  int value = 100;
  const kiln_launch_config config = {sizeof(config), {1}, {1}};
  const kiln_argument argument = {&value, sizeof(value)};
  Succeeds(kiln_module_load_bytes(cubin.data(), cubin.size(), &module));
  Succeeds(kiln_module_get_kernel(module, "add", &kernel));
  Succeeds(kiln_module_get_variable(module, "sum", &sum));
  Succeeds(kiln_variable_write(sum, &value, sizeof(value)));
  value = 20;
  Succeeds(kiln_prepare(kernel, &config, &argument, 1, &prepared));
  kiln_kernel_free(kernel);
  kiln_module_free(module);
  Succeeds(kiln_prepared_run(prepared));
  value = 3;
  Succeeds(kiln_prepared_set(prepared, 0, argument));
  Succeeds(kiln_prepared_run_on(prepared, nullptr));
  Succeeds(kiln_synchronize(nullptr));
  Succeeds(kiln_variable_read(sum, &value, sizeof(value)));
  CHECK(value == 123);
  kiln_prepared_free(prepared);
  kiln_variable_free(sum);
}

}  // namespace kiln::test
