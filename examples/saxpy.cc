// Compiles a kernel, and runs it if there is a GPU.
#include <iostream>
#include <vector>

#include "kiln/codegen/compiler.h"
#include "kiln/runtime/device.h"
#include "kiln/runtime/module.h"

namespace {

constexpr const char* kSource = R"(
extern "C" __global__ void __launch_bounds__(128) saxpy(float a, const float* x, float* y) {
  const int i = blockIdx.x * 128 + threadIdx.x;
  y[i] += a * x[i];
})";

kiln::Status Run() {
  const kiln::Result<kiln::Device> device = kiln::Device::Current();
  KILN_TRY(const auto compiler, kiln::Compiler::Create());
  KILN_TRY(const auto target, kiln::Target::Parse(device ? "cuda" : "cuda -arch=sm_90"));
  KILN_TRY(const auto artifact, compiler.Compile(kiln::Source::Cuda(kSource), target));
  for (const std::string& warning : artifact.warnings())
    std::cerr << "warning: " << warning << "\n";
  std::cout << "compiled saxpy for " << artifact.arch() << ": " << artifact.kernels()[0].registers
            << " registers\n";
  if (!device) {
    std::cout << "not run: " << device.error().message << "\n";
    return {};
  }

  KILN_TRY(const auto module, kiln::Module::Load(artifact));
  KILN_TRY(const auto saxpy, module.GetKernel("saxpy"));
  KILN_TRY(const auto x, kiln::Memory::From(std::vector(1024, 20.0F)));
  KILN_TRY(const auto y, kiln::Memory::From(std::vector(1024, 2.0F)));
  // The block comes from __launch_bounds__.
  KILN_TRY(saxpy.Launch({.grid = 1024 / 128}, 2.0F, x.data(), y.data()));
  KILN_TRY(const auto result, y.ToVector<float>());
  std::cout << "on " << device->name << ", 2 * 20 + 2 = " << result.back() << "\n";
  return {};
}

}  // namespace

int main() {
  const kiln::Status status = Run();
  if (!status) std::cerr << "error: " << status.error().message << "\n";
  return status ? 0 : 1;
}
