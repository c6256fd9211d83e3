#include "kiln/backends/nvrtc/library/open_watch.h"

#include <fcntl.h>
#include <stdio_ext.h>

#include <cerrno>
#include <cstdio>
#include <string_view>

#include "kiln/backends/nvrtc/library/imports.h"

namespace kiln::nvrtc {
namespace {

thread_local const OpenWatch::Observer* current_observer = nullptr;
thread_local bool write_has_failed = false;

void Report(const char* path, int descriptor) {
  const int number = errno;
  if (current_observer != nullptr) (*current_observer)(path, descriptor);
  errno = number;
}

FILE* WatchedFopen(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  const std::string_view access = mode;
  if (access.starts_with('r') && access.find('+') == std::string_view::npos) {
    Report(path, file != nullptr ? fileno(file) : -1);
  }
  return file;
}

// `open` is variadic, but every Linux ABI passes its third argument like a named one.
int WatchedOpen(const char* path, int flags, mode_t mode) {
  const int file = open(path, flags, mode);
  if ((flags & O_ACCMODE) == O_RDONLY) Report(path, file);
  return file;
}

// NVRTC itself takes no notice of a full disk.
int WatchedFclose(FILE* file) {
  const bool had_error = ferror(file) != 0 && __fwritable(file) != 0;
  const int result = fclose(file);
  write_has_failed = write_has_failed || had_error || result != 0;
  return result;
}

void* Wrapper(std::string_view name) {
  if (name == "fclose") return reinterpret_cast<void*>(&WatchedFclose);
  if (name == "fopen" || name == "fopen64") return reinterpret_cast<void*>(&WatchedFopen);
  if (name == "open" || name == "open64") return reinterpret_cast<void*>(&WatchedOpen);
  return nullptr;
}

}  // namespace

bool OpenWatch::Install(const SharedLibrary& library) { return RedirectImports(library, Wrapper); }

OpenWatch::OpenWatch(Observer observer) : observer_(std::move(observer)) {
  current_observer = &observer_;
  write_has_failed = false;
}

bool OpenWatch::saw_failed_write() { return write_has_failed; }

OpenWatch::~OpenWatch() { current_observer = nullptr; }

}  // namespace kiln::nvrtc
