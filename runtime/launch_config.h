// Public: how to launch a kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "kiln/artifact/artifact.h"

struct CUstream_st;

namespace kiln {

// The same type as CUstream and cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

inline constexpr Dim3 kNotGiven(0, 0, 0);

struct LaunchConfig {
  Dim3 grid;                  // In blocks, or in clusters under __block_size__. It may be empty.
  Dim3 block = kNotGiven;     // By default the kernel's exact __launch_bounds__.
  uint64_t shared_bytes = 0;  // Dynamic. Kiln opts into more than 48 KiB by itself.
  Stream stream = nullptr;
  Dim3 cluster = kNotGiven;  // In blocks. By default the kernel's __cluster_dims__, if it has them.
  bool cooperative = false;
  // Programmatic dependent launch: it may start before the kernel ahead of it has ended.
  bool programmatic = false;
  std::optional<int> priority;  // Lower numbers run first, as with streams.
};

// Points at a kernel's argument, which must live until the call that takes it returns.
struct Argument {
  template <class T>
  static Argument Of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>,
                  "pass a number, a device pointer or a plain struct; for Memory, its data()");
    return {&value, sizeof(T)};  // NOLINT(bugprone-sizeof-expression): T is often a pointer.
  }

  const void* data = nullptr;
  size_t size = 0;
};

}  // namespace kiln
