// The parts of DLPack that a launch needs. The layouts are those of its specification, version 1.
#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "bindings.h"
#include "kiln/runtime/launch_config.h"

namespace kiln::python {

// The table of C functions of DLPack 1.3, which spares a launch all calls through Python.
struct Exchange {
  // Null if the type has none.
  static const Exchange* Of(nb::handle type) {
    // Most programs pass one type of array, which then needs no lookup.
    static std::pair<PyObject*, const Exchange*> last_found;
    if (type.ptr() == last_found.first) return last_found.second;
    const Exchange* exchange = LookUp(type);
    if (exchange != nullptr) last_found = {type.ptr(), exchange};
    return exchange;
  }
  static const Exchange* LookUp(nb::handle type);

  uint32_t major, minor;
  const Exchange* previous;
  std::array<void*, 3> unused;
  int (*describe)(PyObject* array, nb::dlpack::dltensor* out);
  int (*current_stream)(int device_type, int32_t device, void** out);
};

inline uintptr_t AddressOf(const nb::dlpack::dltensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

struct Export {
  // Calls `__dlpack__`. The producer makes `stream` wait for its own work, unless the memory is the
  // host's. The error's message completes a sentence that starts with "argument 2".
  static Result<Export> From(nb::handle array, Stream stream, bool is_on_host);

  nb::dlpack::dltensor tensor;
  nb::object owner;  // The memory is valid only while this lives.
};

// Calls `__dlpack_device__`. The result is one of the values of `nb::device`.
inline int DeviceTypeOf(nb::handle array) {
  return nb::cast<int>(nb::int_(array.attr("__dlpack_device__")()[0]));
}

inline bool IsGpuMemory(int device_type) {
  return device_type == nb::device::cuda::value || device_type == nb::device::cuda_managed::value;
}

// Holds the objects until the work that is now on the stream has ended.
void KeepUntilDone(Stream stream, std::vector<nb::object> objects);

}  // namespace kiln::python
