// Python values as a kernel's arguments.
#pragma once

#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "bindings.h"
#include "kiln/runtime/launch_config.h"

namespace kiln::python {

// A cubin records each parameter's size and not its type. So a Python int becomes an integer of
// that size, and a float a float of that size. An array becomes its device pointer.
class KernelArguments {
 public:
  // With None for `stream`, takes the current one of the first torch or CuPy array's library.
  KernelArguments(const KernelInfo& kernel, std::span<PyObject* const> values, nb::handle stream);
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;

  std::span<const Argument> list() const { return list_; }
  Stream stream() const { return stream_.value_or(nullptr); }

 private:
  [[noreturn]] void Refuse(size_t index, const std::string& why) const;
  void CheckDevice(size_t index, int device);

  // Each of these sets argument `index`. The two that return false leave it to `TakeOther`.
  void TakeInteger(size_t index, nb::handle value);
  void TakeFloat(size_t index, double value);
  void TakePointer(size_t index, uintptr_t address);
  bool TakeByExchange(size_t index, nb::handle array);
  bool TakeOfKnownLibrary(size_t index, nb::handle array);
  void TakeOther(size_t index, nb::handle value);

  const KernelInfo& kernel_;
  std::array<std::byte, 1024> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Argument> list_;
  std::pmr::vector<uint64_t> words_;
  std::vector<nb::object> kept_;
  std::optional<Stream> stream_;
  std::optional<int> device_;
};

}  // namespace kiln::python
