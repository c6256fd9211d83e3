#include "kiln/backends/nvrtc/library/resident_heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>

#include "kiln/backends/nvrtc/library/imports.h"

namespace kiln::nvrtc {
namespace {

size_t awaited_size = SIZE_MAX;
void* wanted_address = nullptr;
std::span<char> heap;

bool ReadInto(char* place, size_t size, int file, off_t offset) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(file, place + done, size - done, offset + done));
    if (count < 0) return false;
    if (count == 0) std::memset(place + done, 0, size - done);
    done = count == 0 ? size : done + count;
  }
  return true;
}

void* Map(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  auto* place = static_cast<char*>(address);
  if (flags == (MAP_PRIVATE | MAP_FIXED) && place >= heap.data() &&
      place + size <= heap.data() + heap.size()) {
    return ReadInto(place, size, file, offset) ? address : MAP_FAILED;
  }
  const bool is_heap =
      size == awaited_size && (flags & MAP_ANONYMOUS) != 0 && (protection & PROT_WRITE) != 0;
  if (is_heap && (flags & MAP_FIXED) == 0) {
    address = wanted_address;
    flags |= MAP_FIXED_NOREPLACE;
  }
  void* mapped = mmap(address, size, protection, flags, file, offset);
  if (is_heap && mapped != MAP_FAILED) {
    heap = {static_cast<char*>(mapped), size};
    madvise(mapped, size, MADV_HUGEPAGE);
    // A forked child fills it anew, which is quicker than copying it page by page.
    madvise(mapped, size, MADV_WIPEONFORK);
  }
  return mapped;
}

void* HeapWrapper(std::string_view name) {
  return name == "mmap" || name == "mmap64" ? reinterpret_cast<void*>(&Map) : nullptr;
}

}  // namespace

bool PlaceHeap(const SharedLibrary& library, uintptr_t address, size_t size) {
  wanted_address = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  awaited_size = size;
  return RedirectImports(library, HeapWrapper);
}

}  // namespace kiln::nvrtc
