// Puts a library's file-backed heap at a chosen address, and keeps it in memory.
//
// NVRTC maps a precompiled header into its heap anew for each compile, 64 KiB at a time. The page
// faults that follow are a third of a small compile. Reading the file into pages that stay is the
// same to the library, and has none.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kiln/support/shared_library.h"

namespace kiln::nvrtc {

// The library's first anonymous mapping of `size` bytes is its heap, which is put at `address` or
// fails. From then on, a private mapping of a file inside that heap is a read. False if the
// library's calls cannot be redirected. For one library in a process, before it has other threads.
bool PlaceHeap(const SharedLibrary& library, uintptr_t address, size_t size);

}  // namespace kiln::nvrtc
