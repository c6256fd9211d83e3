// The CUDA driver's symbol table. Kiln declares the few entry points that it calls, so it builds
// without a toolkit and runs without a driver until one is needed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "kiln/support/result.h"

struct CUstream_st;

namespace kiln::cu {

using Code = int;
using Handle = void*;  // A context, library, kernel, function, event, graph or link state.
using Stream = CUstream_st*;

inline constexpr Code kNotInitialized = 3;
inline constexpr Code kInvalidContext = 201;
inline constexpr Code kUnsupportedPtxVersion = 222;
inline constexpr Code kNotFound = 500;

// NOLINTBEGIN(performance-enum-size): the driver's ABI passes these as `int`.
enum DeviceAttribute : int {
  kMaxThreadsPerBlock = 1,
  kMaxBlockX = 2,  // Then Y and Z.
  kMaxGridX = 5,   // Then Y and Z.
  kMultiprocessors = 16,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kCooperativeLaunch = 95,
  kMaxSharedOptIn = 97,
  kClusterLaunch = 120,
};

enum FunctionAttribute : int {
  kFunctionMaxThreads = 0,
  kStaticShared = 1,
  kRegisters = 4,
  kMaxDynamicShared = 8,
  kNonPortableCluster = 14,
};

enum LaunchAttributeId : int {
  kCooperative = 2,
  kClusterDimension = 4,
  kProgrammaticSerialization = 6,
  kPriority = 8,
};
// NOLINTEND(performance-enum-size)

struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  uint32_t attribute_count;
};

// X(name, version suffix, parameters). Every driver since CUDA 12.0 has all of these.
#define KILN_DRIVER_SYMBOLS(X)                                                                   \
  X(Init, "", (unsigned))                                                                        \
  X(DriverGetVersion, "", (int*))                                                                \
  X(GetErrorName, "", (Code, const char**))                                                      \
  X(GetErrorString, "", (Code, const char**))                                                    \
  X(DeviceGetCount, "", (int*))                                                                  \
  X(DeviceGetName, "", (char*, int, int))                                                        \
  X(DeviceGetAttribute, "", (int*, int, int))                                                    \
  X(DevicePrimaryCtxRetain, "", (Handle*, int))                                                  \
  X(CtxGetCurrent, "", (Handle*))                                                                \
  X(CtxSetCurrent, "", (Handle))                                                                 \
  X(CtxPushCurrent, "_v2", (Handle))                                                             \
  X(CtxPopCurrent, "_v2", (Handle*))                                                             \
  X(CtxGetDevice, "", (int*))                                                                    \
  X(CtxGetId, "", (Handle, uint64_t*))                                                           \
  X(CtxSynchronize, "", ())                                                                      \
  X(LibraryLoadData, "", (Handle*, const void*, int*, void**, unsigned, int*, void**, unsigned)) \
  X(LibraryUnload, "", (Handle))                                                                 \
  X(LibraryGetKernel, "", (Handle*, Handle, const char*))                                        \
  X(LibraryGetModule, "", (Handle*, Handle))                                                     \
  X(LibraryGetGlobal, "", (void**, size_t*, Handle, const char*))                                \
  X(KernelGetFunction, "", (Handle*, Handle))                                                    \
  X(FuncGetAttribute, "", (int*, int, Handle))                                                   \
  X(FuncSetAttribute, "", (Handle, int, int))                                                    \
  X(LaunchKernelEx, "", (const LaunchConfig*, Handle, void**, void**))                           \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, "", (int*, Handle, int, size_t))                  \
  X(OccupancyMaxPotentialBlockSize, "", (int*, int*, Handle, void*, size_t, int))                \
  X(OccupancyMaxPotentialClusterSize, "", (int*, Handle, const LaunchConfig*))                   \
  X(OccupancyMaxActiveClusters, "", (int*, Handle, const LaunchConfig*))                         \
  X(MemAlloc, "_v2", (void**, size_t))                                                           \
  X(MemFree, "_v2", (void*))                                                                     \
  X(MemcpyHtoD, "_v2", (void*, const void*, size_t))                                             \
  X(MemcpyDtoH, "_v2", (void*, const void*, size_t))                                             \
  X(StreamCreate, "", (Stream*, unsigned))                                                       \
  X(StreamDestroy, "_v2", (Stream))                                                              \
  X(StreamSynchronize, "", (Stream))                                                             \
  X(StreamGetCtx, "", (Stream, Handle*))                                                         \
  X(StreamBeginCapture, "_v2", (Stream, int))                                                    \
  X(StreamEndCapture, "", (Stream, Handle*))                                                     \
  X(StreamGetCaptureInfo, "_v2", (Stream, int*, uint64_t*, Handle*, const Handle**, size_t*))    \
  X(ThreadExchangeStreamCaptureMode, "", (int*))                                                 \
  X(LaunchHostFunc, "", (Stream, void (*)(void*), void*))                                        \
  X(UserObjectCreate, "", (Handle*, void*, void (*)(void*), unsigned, unsigned))                 \
  X(UserObjectRelease, "", (Handle, unsigned))                                                   \
  X(GraphRetainUserObject, "", (Handle, Handle, unsigned, unsigned))                             \
  X(GraphInstantiateWithFlags, "", (Handle*, Handle, uint64_t))                                  \
  X(GraphLaunch, "", (Handle, Stream))                                                           \
  X(GraphDestroy, "", (Handle))                                                                  \
  X(GraphExecDestroy, "", (Handle))                                                              \
  X(TensorMapEncodeTiled, "",                                                                    \
    (void*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,             \
     const uint32_t*, int, int, int, int))                                                       \
  X(LinkCreate, "_v2", (unsigned, int*, void**, Handle*))                                        \
  X(LinkAddData, "_v2", (Handle, int, const void*, size_t, const char*, unsigned, int*, void**)) \
  X(LinkComplete, "", (Handle, void**, size_t*))                                                 \
  X(LinkDestroy, "", (Handle))

struct Driver {
  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KILN_DECLARE(name, suffix, parameters) Code(*name) parameters = nullptr;
  KILN_DRIVER_SYMBOLS(KILN_DECLARE)
#undef KILN_DECLARE

  int version = 0;  // 13000 for CUDA 13.0.
  int process = 0;  // The one that initialised the driver.

  // Loads and initialises libcuda.so.1 once. Fails where there is no driver or no device.
  static Result<const Driver*> Get();

  // "cannot ACTION: NAME (text)", with the cause where it is a fork or an earlier kernel's fault.
  Error Explain(Code code, std::string_view action) const;
  Status Check(Code code, std::string_view action) const {
    if (code == 0) return {};
    return Explain(code, action);
  }

  // The device of the thread's context, or 0 if it has none. Makes no context.
  int CurrentDevice() const;
  // 90 for an H100.
  Result<int> Capability(int device) const;
  // Leaves the thread's context alone. With none, makes the stream's or else the primary context of
  // device 0 current, as the CUDA runtime would.
  Status EnsureContext(Stream stream = nullptr) const;
  bool IsForked() const;
};

}  // namespace kiln::cu
