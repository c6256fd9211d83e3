// The peer of a prepared launch from Python. host_timings.py builds and calls it.
#include <array>

namespace {

// The layout of CUlaunchConfig.
struct Config {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {256, 1, 1};
  unsigned shared_bytes = 0;
  void* stream = nullptr;
  void* attributes = nullptr;
  unsigned attribute_count = 0;
};

using LaunchKernelEx = int (*)(const Config*, void* function, void** arguments, void** extra);

}  // namespace

extern "C" int raw_launches(LaunchKernelEx launch, void* function, void* x, void* y, int count) {
  const Config config;
  int size = 256;
  std::array<void*, 3> arguments = {static_cast<void*>(&x), static_cast<void*>(&y), &size};
  int code = 0;
  for (int i = 0; i < count && code == 0; ++i)
    code = launch(&config, function, arguments.data(), nullptr);
  return code;
}
