// The cost of a launch beside the driver's own, in one process.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>

#include "kiln/codegen/compiler.h"
#include "kiln/runtime/device.h"
#include "kiln/runtime/graph.h"
#include "kiln/runtime/module.h"
#include "kiln/support/driver.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

// A burst is short enough never to fill the driver's queue, so it times the host's side alone.
constexpr int kBurst = 200;
constexpr int kRounds = 501;
constexpr const char* kSource =
    R"(extern "C" __global__ void __launch_bounds__(64) k(float a, float* x, float* y, int n) {})";

struct Way {
  const char* name;
  std::function<bool()> launch;
  int calls = kBurst;
  std::vector<double> microseconds;
};

// The ways take turns, so that drift meets them all alike.
Status Measure(std::vector<Way>& ways, Stream stream) {
  for (int round = 0; round < kRounds; ++round) {
    for (Way& way : ways) {
      KILN_TRY(Synchronize(stream));
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < way.calls; ++i) {
        if (!way.launch()) return Fail(ErrorCode::kDevice, "{} failed", way.name);
      }
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      way.microseconds.push_back(time.count() / kBurst);
    }
  }
  return {};
}

Status Run() {
  KILN_TRY(const Device device, Device::Current());
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(const Compiler compiler, Compiler::Create());
  KILN_TRY(const Artifact artifact, compiler.Compile(Source::Cuda(kSource)));
  KILN_TRY(const Module module, Module::Load(artifact));
  KILN_TRY(const Kernel kernel, module.GetKernel("k"));

  Stream stream = nullptr;
  cu::Handle library = nullptr, handle = nullptr, function = nullptr;
  driver->StreamCreate(&stream, 1);
  driver->LibraryLoadData(&library, artifact.image().data(), nullptr, nullptr, 0, nullptr, nullptr,
                          0);
  driver->LibraryGetKernel(&handle, library, "k");
  KILN_TRY(driver->Check(driver->KernelGetFunction(&function, handle), "load the kernel"));

  float a = 1;
  float* x = nullptr;
  int n = 0;
  std::array<void*, 4> pointers = {&a, static_cast<void*>(&x), static_cast<void*>(&x), &n};
  const cu::LaunchConfig raw = {.grid = {1, 1, 1}, .block = {64, 1, 1}, .stream = stream};
  std::vector<PreparedLaunch> prepared;
  for (int i = 0; i < kBurst; ++i) {
    KILN_TRY(PreparedLaunch launch, kernel.Prepare({.stream = stream}, a, x, x, n));
    prepared.push_back(std::move(launch));
  }
  KILN_TRY(const Graph graph, Graph::Record(prepared));

  std::vector<Way> ways = {
      {"cuLaunchKernelEx",
       [&] { return driver->LaunchKernelEx(&raw, function, pointers.data(), nullptr) == 0; }},
      {"prepared", [&] { return prepared[0].Launch().ok(); }},
      {"checked", [&] { return kernel.Launch({.stream = stream}, a, x, x, n).ok(); }},
      {"in a graph", [&] { return graph.Replay(stream).ok(); }, 1},
  };
  KILN_TRY(Measure(ways, stream));
  std::cout << Fmt("{}, median of {} bursts of {} launches\n", device.name, kRounds, kBurst);
  for (Way& way : ways) {
    std::ranges::sort(way.microseconds);
    const double median = way.microseconds[kRounds / 2];
    std::cout << Fmt("{:<18}{:6.3f} us  {:.3f}x\n", way.name, median,
                     median / ways[0].microseconds[kRounds / 2]);
  }
  return {};
}

}  // namespace
}  // namespace kiln

int main() {
  const kiln::Status status = kiln::Run();
  if (!status) std::cerr << "error: " << status.error().message << "\n";
  return status ? 0 : 1;
}
