// Keeps a library's file-backed heap in memory.
//
// NVRTC maps a precompiled header into its heap anew for each compile, 64 KiB at a time. The page
// faults that follow are a third of a small compile. Reading the file into pages that stay is the
// same to the library, and has none.
#pragma once

#include <cstddef>
#include <functional>

#include "kiln/support/shared_library.h"

namespace kiln::nvrtc {

// `reserve` has the library map a heap of at least `size` bytes. From then on, a private mapping of
// a file inside that heap is a read. For one library in a process, before it has other threads.
void KeepHeapResident(const SharedLibrary& library, size_t size,
                      const std::function<void()>& reserve);

}  // namespace kiln::nvrtc
