// Python values as a kernel's arguments.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kiln/runtime/memory.h"
#include "numbers.h"
#include "streams.h"

namespace kiln::python {

using PythonMemory = FreedWithoutGil<Memory>;

// Room for one T for each parameter of a kernel. It is on the stack unless they are very many, and
// is not cleared: both would show in the time of a launch.
template <class T>
class PerParameter {
 public:
  explicit PerParameter(size_t count) : many_(count > kFew ? new T[count] : nullptr) {}
  PerParameter(const PerParameter&) = delete;
  PerParameter& operator=(const PerParameter&) = delete;

  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  const T* data() const { return data_; }

 private:
  static constexpr size_t kFew = 32;
  alignas(T) std::array<std::byte, kFew * sizeof(T)> few_;
  const std::unique_ptr<T[]> many_;  // NOLINT(modernize-avoid-c-arrays)
  T* const data_ = many_ ? many_.get() : reinterpret_cast<T*>(few_.data());
};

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

  std::span<const Argument> list() const { return {list_.data(), count_}; }
  // What must live until a kernel that got these arguments has ended.
  std::vector<nb::object>& exports() { return exports_; }

 private:
  ParameterType TypeOf(size_t index) const;
  [[noreturn]] void Refuse(size_t index, std::string_view why) const;
  [[noreturn]] void RefuseDevice(size_t index, int device) const;
  void CheckDevice(size_t index, int device);

  // For the arguments from `start` on, which is the first that `TakeIfCommon` has left.
  void TakeRest(std::span<PyObject* const> values, size_t start);

  // Each of these sets argument `index`. Those that return false leave it to another.
  bool TakeIfCommon(size_t index, nb::handle value);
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
  const size_t count_;
  PerParameter<Argument> list_;
  PerParameter<Bits> bits_;
  std::vector<nb::object> copies_;
  std::vector<nb::object> exports_;
  std::optional<int> device_;
};

}  // namespace kiln::python
