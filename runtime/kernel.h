// Public: checked launches.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "kiln/runtime/launch_config.h"
#include "kiln/runtime/memory.h"

namespace kiln {

// A launch that was checked once, with its own copy of the arguments. It keeps its module loaded.
// `Launch` is thread-safe and allocates nothing; `Set` must not run beside it.
class KILN_API PreparedLaunch {
 public:
  PreparedLaunch(PreparedLaunch&&) noexcept;
  PreparedLaunch& operator=(PreparedLaunch&&) noexcept;
  ~PreparedLaunch();

  Status Launch() const;  // On the stream that it was prepared with.
  Status Launch(Stream stream) const;

  // Replaces one argument for later launches.
  template <class T>
  Status Set(size_t index, const T& value) {
    return SetArgument(index, Argument::Of(value));
  }
  Status SetArgument(size_t index, Argument argument);

 private:
  struct State;
  friend class Kernel;
  friend class Graph;
  explicit PreparedLaunch(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

struct Occupancy {
  uint32_t blocks_per_multiprocessor = 0;
  uint32_t clusters = 0;  // On the whole device; 0 for a launch with no cluster.
};

// For other libraries. They stay Kiln's, and are valid as long as the Kernel is.
struct DriverHandles {
  void* library = nullptr;   // A CUlibrary.
  void* kernel = nullptr;    // A CUkernel.
  void* function = nullptr;  // A CUfunction, in the context that was current.
};

// Thread-safe, cheap to copy, and keeps its module loaded. It runs in the calling thread's context,
// on whichever device that is; a thread with none gets the stream's or the primary context.
//
// A launch is asynchronous. A wrong one is refused, with its cause, before the driver sees it.
class KILN_API Kernel {
 public:
  template <class... Args>
  Status Launch(const LaunchConfig& config, const Args&... arguments) const {
    const std::array<Argument, sizeof...(Args)> list = {Argument::Of(arguments)...};
    return LaunchArguments(config, list);
  }
  Status LaunchArguments(const LaunchConfig& config, std::span<const Argument> arguments) const;
  // As cuLaunchKernel takes them. Only their count can be checked.
  Status LaunchPointers(const LaunchConfig& config, std::span<void* const> pointers) const;
  // Laid out at the offsets of `info().params`.
  Status LaunchPacked(const LaunchConfig& config, std::span<const std::byte> arguments) const;

  template <class... Args>
  Result<PreparedLaunch> Prepare(const LaunchConfig& config, const Args&... arguments) const {
    const std::array<Argument, sizeof...(Args)> list = {Argument::Of(arguments)...};
    return PrepareArguments(config, list);
  }
  Result<PreparedLaunch> PrepareArguments(const LaunchConfig& config,
                                          std::span<const Argument> arguments) const;

  // For the config's block, shared bytes and cluster.
  Result<Occupancy> GetOccupancy(const LaunchConfig& config) const;
  // The block size that fills a multiprocessor best.
  Result<uint32_t> SuggestBlock(uint64_t shared_bytes = 0) const;

  // A __device__ or __constant__ variable of the kernel's own module, on the current device.
  Result<Memory> GetGlobal(std::string_view name) const;
  Result<DriverHandles> GetHandles() const;

  // As loaded on the device that was current when the kernel was looked up.
  const KernelInfo& info() const;

 private:
  friend class Module;
  friend class PreparedLaunch;
  explicit Kernel(std::shared_ptr<class LoadedKernel> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<class LoadedKernel> loaded_;
};

}  // namespace kiln
