// Loading code from anywhere, and living in a host's process.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "gpu.h"
#include "kiln/support/process.h"

namespace kiln::test {
namespace {

// tests/cases/plain/kernel.cu, with no block given.
void CheckScales(const Result<Module>& module) {
  const Memory data = Upload(std::vector(128, 3.0F));
  Must(Must(Must(module).GetKernel("scale")).Launch({.grid = 2}, 2.0F, data.data(), 128));
  CHECK(Download<float>(data) == std::vector(128, 6.0F));
}

}  // namespace

GPU_CASE("launch bounds give the block, wherever the code comes from") {
  const Scratch home;
  const Source source = Case("plain/kernel.cu");
  for (const CacheStatus status : {CacheStatus::kMiss, CacheStatus::kHit}) {
    const Artifact artifact = Must(CompilerIn(home).Compile(source));
    CHECK(artifact.cache() == status);
    CheckScales(Module::Load(artifact));
  }
  for (const Strings& archs :
       {Strings{"sm_80", "sm_90a", "sm_100"}, Strings{"sm_100", "compute_80"}}) {
    CheckScales(Module::Load(Must(
        Bundle::Parse(Must(SharedCompiler().CompileBundle({&source, 1}, archs)).Serialize()))));
  }
  CheckScales(Module::Load(Must(Bundle::FromFile("tests/cases/plain/kernel.ptx"))));
  const std::string nvcc = ToolPath("nvcc");
  for (const char* kind : {"-cubin", "-fatbin"}) {
    REQUIRE(Must(Process::Spawn({{nvcc, kind, "-arch=sm_90", source.name, "-o", home / "out"},
                                 CurrentEnvironment()}))
                .Wait()
                .succeeded);
    CheckScales(Module::Load(Must(Bundle::FromFile(home / "out"))));
  }
}

GPU_CASE("code that cannot load says why") {
  const std::string ptx = Case("plain/kernel.ptx").bytes;
  const auto refusal = [](const std::string& text) {
    return Failure(Module::Load(Must(Bundle::Parse(text))));
  };
  CHECK_HOLDS(refusal(ReplaceAll(ptx, ".version 8.0", ".version 99.0")), "99.0", "reads up to",
              "cubin with Kiln");
  CHECK_HOLDS(refusal(ReplaceAll(ptx, "mul.f32", "mull.f32")), "mull");
  CHECK_HOLDS(refusal(Must(Compile(Storing("1"), {{"arch", "sm_80"}})).image()), "sm_80", "sm_90");
}

GPU_CASE("one kernel launches from threads that have no context") {
  const Kernel kernel = KernelOf(kAdds);
  const Memory sum = Upload(std::vector{0});
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 100; ++i) CHECK(kernel.Launch({}, sum.data(), 1));
    });
  }
  threads.clear();
  CHECK(Download<int>(sum)[0] == 800);
}

GPU_CASE("a kernel runs in the host's own context, and outlives it") {
  const Kernel kernel = KernelOf(kAdds);
  for (int round = 0; round < 2; ++round) {
    cu::Handle context = nullptr, current = nullptr;
    REQUIRE(CallDriver("cuCtxCreate_v2", &context, 0, 0) == 0);
    {
      const Memory sum = Upload(std::vector{0});
      Must(kernel.Launch({.shared_bytes = 100 << 10}, sum.data(), 5));
      CHECK(Download<int>(sum)[0] == 5);
    }
    Driver().CtxGetCurrent(&current);
    CHECK(current == context);
    CallDriver("cuCtxDestroy_v2", context);
  }
}

GPU_CASE("a module unloads with its last user") {
  const auto free_mib = [] {
    size_t free = 0, total = 0;
    CallDriver("cuMemGetInfo_v2", &free, &total);
    return free >> 20;
  };
  std::optional<Kernel> kernel = KernelOf(R"(__device__ char big[1 << 29];
extern "C" __global__ void k() { big[threadIdx.x] = 1; })");
  Must(kernel->Launch({.block = 1}));
  Must(Synchronize());
  const size_t loaded = free_mib();
  kernel.reset();
  CHECK(free_mib() >= loaded + 500);
}

GPU_CASE("a launch after fork() says so") {
  const Kernel kernel = KernelOf(kAdds);
  const Memory sum = Upload(std::vector{0});
  const PreparedLaunch prepared = Must(kernel.Prepare({}, sum.data(), 1));
  const pid_t child = fork();
  if (child == 0) {
    const auto says_so = [](const Status& status) {
      return !status && Contains(status.error().message, "fork()");
    };
    _exit(says_so(kernel.Launch({}, sum.data(), 1)) && says_so(prepared.Launch()) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

// It ruins the process, so it runs in one of its own.
TEST_CASE("a faulting kernel" * doctest::test_suite("ruinous") * doctest::skip()) {
  const Kernel kernel = KernelOf(kAdds);
  Must(kernel.Launch({}, uintptr_t{8}, 1));
  CHECK_HOLDS(Failure(Synchronize()), "sticky");
  CHECK_HOLDS(Failure(kernel.Launch({}, nullptr, 1)), "sticky", "earlier kernel");
}

GPU_CASE("a launch after a sticky error says so") {
  Process child = Must(Process::Spawn(
      {{RealPath("/proc/self/exe"), "--no-skip", "--test-suite=ruinous"}, CurrentEnvironment()}));
  const bool passed = child.Wait().succeeded;
  CHECK_MESSAGE(passed, child.Output(9999));
  CHECK_HOLDS(child.Output(9999), "1 passed");
}

}  // namespace kiln::test
