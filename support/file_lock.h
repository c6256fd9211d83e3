// Exclusive locks between threads and processes. The kernel frees a dead holder's lock.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kiln/support/file.h"

namespace kiln {

class FileLock {
 public:
  // Takes lock number `slot` of the file, which is made if absent. One empty file holds any number
  // of locks. Gives nothing if someone else has this one.
  static Result<std::optional<FileLock>> Try(const std::string& path, uint64_t slot);
  // Whether the process that has this lock is stopped, as by Ctrl-Z or a debugger.
  static bool HolderIsStopped(const std::string& path, uint64_t slot);

  FileLock(FileLock&&) noexcept = default;
  FileLock& operator=(FileLock&&) noexcept = default;
  ~FileLock();

 private:
  explicit FileLock(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
};

}  // namespace kiln
