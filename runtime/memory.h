// Public: a module's variables, and enough device memory for a program that has no allocator.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "kiln/support/result.h"

namespace kiln {

// Copies share the memory, which lives until the last of them goes. Reads and writes wait, like
// cudaMemcpy, for the work on the default stream.
class KILN_API Memory {
 public:
  static Result<Memory> Allocate(size_t bytes);

  template <class T>
  static Result<Memory> From(const std::vector<T>& values) {
    KILN_TRY(Memory memory, Allocate(values.size() * sizeof(T)));
    KILN_TRY(memory.Write(values.data(), memory.size()));
    return memory;
  }

  template <class T>
  Result<std::vector<T>> ToVector() const {
    std::vector<T> values(size_ / sizeof(T));
    KILN_TRY(Read(values.data(), values.size() * sizeof(T)));
    return values;
  }

  Status Write(const void* from, size_t bytes) const;
  Status Read(void* to, size_t bytes) const;

  void* data() const { return data_.get(); }  // A device pointer.
  size_t size() const { return size_; }

 private:
  friend class Kernel;
  friend class Module;
  Memory(std::shared_ptr<void> data, size_t size) : data_(std::move(data)), size_(size) {}

  std::shared_ptr<void> data_;
  size_t size_;
};

}  // namespace kiln
