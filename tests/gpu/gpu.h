// What the tests that need a GPU share. They are written for an sm_90 device.
#pragma once

#include "kiln/runtime/device.h"
#include "kiln/runtime/module.h"
#include "kiln/support/driver.h"
#include "kiln/support/shared_library.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

inline bool HasHopper() {
  const Result<Device> device = Device::Current();
  return device && device->capability == 90;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPU_CASE(name) TEST_CASE(name* doctest::test_suite("gpu") * doctest::skip(!HasHopper()))

inline Module Load(const Source& source, Options options = {}) {
  return Must(Module::Load(Must(Compile(source, std::move(options)))));
}

// The kernel `k` of the source.
inline Kernel KernelOf(const std::string& source, Options options = {}) {
  return Must(Load(Source::Cuda(source), std::move(options)).GetKernel("k"));
}

template <class T>
Memory Upload(const std::vector<T>& values) {
  return Must(Memory::From(values));
}

template <class T>
std::vector<T> Download(const Memory& memory) {
  return Must(memory.ToVector<T>());
}

inline const cu::Driver& Driver() { return *Must(cu::Driver::Get()); }

// Calls a function of the driver's that Kiln itself has no use for.
template <class... Args>
int CallDriver(const char* name, Args... arguments) {
  int (*function)(Args...) = nullptr;
  Must(Must(SharedLibrary::Open("libcuda.so.1")).Require(function, name));
  return function(arguments...);
}

inline constexpr const char* kAdds =
    R"(extern "C" __global__ void __launch_bounds__(1) k(int* sum, int n) { atomicAdd(sum, n); })";

}  // namespace kiln::test
