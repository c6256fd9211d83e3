// Python values as a kernel's arguments.
#pragma once

#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "numbers.h"
#include "streams.h"

namespace kiln::python {

// A number is converted to its parameter's type, an array becomes its device pointer, and a buffer
// on the host passes by value.
class KernelArguments {
 public:
  // `values` are those of the parameters from `first` on. Unless `stream` has been chosen, it
  // follows the library of the first torch or CuPy array.
  KernelArguments(const KernelInfo& kernel, std::span<PyObject* const> values, StreamChoice& stream,
                  size_t first = 0);
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;

  std::span<const Argument> list() const { return list_; }
  // What must live until a kernel that got these arguments has ended.
  std::vector<nb::object>& exports() { return exports_; }

 private:
  ParameterType TypeOf(size_t index) const;
  [[noreturn]] void Refuse(size_t index, const std::string& why) const;
  void CheckDevice(size_t index, int device);

  // Each of these sets argument `index`. Those that return false leave it to another.
  void TakeNumber(size_t index, nb::handle number);
  void TakePointer(size_t index, uintptr_t address);
  void TakeBytes(size_t index, nb::object bytes);
  bool TakeByExchange(size_t index, nb::handle array);
  bool TakeOfKnownLibrary(size_t index, nb::handle array);
  bool TakeTensorMap(size_t index, nb::handle map);
  bool TakeByDlpack(size_t index, nb::handle array);
  bool TakeByArrayInterface(size_t index, nb::handle array);
  bool TakeOtherNumber(size_t index, nb::handle value);
  void TakeFromHost(size_t index, nb::handle value);
  // Whether a host array of so many bytes can only be meant as the parameter's value.
  bool PassesByValue(size_t index, size_t bytes) const;

  const KernelInfo& kernel_;
  const size_t first_;
  StreamChoice& stream_;
  std::array<std::byte, 1024> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Argument> list_;
  std::pmr::vector<Bits> bits_;
  std::vector<nb::object> copies_;
  std::vector<nb::object> exports_;
  std::optional<int> device_;
};

}  // namespace kiln::python
