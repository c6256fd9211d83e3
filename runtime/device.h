// Public: what Kiln knows about a GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "kiln/runtime/launch_config.h"

namespace kiln {

struct KILN_API Device {
  // That of the thread's context, or device 0. kNotFound where there is no driver or no GPU.
  static Result<Device> Current();
  // Only its number, cheaply enough for each launch.
  static int CurrentOrdinal();

  int ordinal = 0;
  std::string name;
  int capability = 0;      // 90 for an H100.
  int driver_version = 0;  // 13000 for CUDA 13.0.
  uint32_t multiprocessors = 0;
  Dim3 max_grid;
  Dim3 max_block;
  uint32_t max_threads = 0;       // In a block.
  uint32_t max_shared_bytes = 0;  // For a block, static and dynamic together.
  bool has_clusters = false;
  bool has_cooperative_launch = false;
};

// Waits for the stream's work. A fault in a kernel shows here.
KILN_API Status Synchronize(Stream stream = nullptr);
// The same for every stream of the current context.
KILN_API Status SynchronizeDevice();

// Calls `callback` once the work that is now on the stream has ended, for example to let go of what
// a launch reads. Under a capture, that is when the graph can no longer run. The callback runs on a
// thread of the driver's, and must not call CUDA or block.
KILN_API Status WhenDone(Stream stream, std::function<void()> callback);

}  // namespace kiln
