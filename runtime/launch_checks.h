// What makes a launch valid. These functions are pure: they need no GPU and call no driver.
#pragma once

#include <span>

#include "kiln/runtime/device.h"
#include "kiln/runtime/launch_config.h"

namespace kiln {

// A kernel as loaded on a device.
struct KernelOnDevice {
  KernelInfo info;
  Device device;
  uint32_t max_threads = 0;  // In a block, given the kernel's registers.
};

// The block that the launch will have. kNotGiven if there is none to be had.
inline Dim3 BlockOf(const KernelInfo& info, const LaunchConfig& config) {
  return config.block != kNotGiven ? config.block : info.launch_bounds.value_or(kNotGiven);
}

inline bool IsEmpty(const Dim3& grid) { return grid.x == 0 || grid.y == 0 || grid.z == 0; }

// Each error's message is only the cause; `DescribeFailure` adds the rest.
Status CheckShape(const KernelOnDevice& kernel, const LaunchConfig& config);
// `resident_blocks` is how many of these blocks one multiprocessor holds.
Status CheckCooperative(const KernelOnDevice& kernel, const LaunchConfig& config,
                        uint32_t resident_blocks);
Status CheckArguments(const KernelInfo& info, std::span<const Argument> arguments);
Status CheckPointers(const KernelInfo& info, std::span<void* const> pointers);
Status CheckPacked(const KernelInfo& info, size_t bytes);

// Up to the end of the last parameter.
size_t ParameterBytes(const KernelInfo& info);

// Names the kernel, the cause, the grid, block and bounds, the registers and the shared memory.
[[gnu::cold, gnu::noinline]] Error DescribeFailure(const KernelOnDevice& kernel,
                                                   const LaunchConfig& config, const Error& cause);

}  // namespace kiln
