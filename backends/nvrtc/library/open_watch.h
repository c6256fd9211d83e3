// Sees which files a vendor library opens.
//
// NVRTC has no dependency output, and its time trace misses failed searches, `__has_include` and
// everything behind a precompiled header. So the library's own imports of `fopen` and `open` are
// pointed at wrappers. On a thread with no `OpenWatch` they only forward.
#pragma once

#include <functional>
#include <string>

#include "kiln/support/shared_library.h"

namespace kiln::nvrtc {

class OpenWatch {
 public:
  // False if the library's opens cannot be seen.
  static bool Install(const SharedLibrary& library);

  // Until it is destroyed, calls `observer` after each open for reading on this thread. If the open
  // failed, the descriptor is -1 and `errno` says why.
  using Observer = std::function<void(const std::string& path, int descriptor)>;
  explicit OpenWatch(Observer observer);
  OpenWatch(const OpenWatch&) = delete;
  OpenWatch& operator=(const OpenWatch&) = delete;
  ~OpenWatch();

  // Whether a file that the library wrote on this thread, since its watch began, is incomplete.
  static bool saw_failed_write();

 private:
  Observer observer_;
};

}  // namespace kiln::nvrtc
