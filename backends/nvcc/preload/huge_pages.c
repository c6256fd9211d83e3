/* With KILN_HUGE_PAGES set, asks for transparent huge pages for the large blocks that a program
 * maps itself. cicc's allocator and GCC's garbage collector do that, so glibc's tunable for its own
 * heap does not reach them. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

enum { kLeastBlockSize = 2 << 20 };

int wants_huge_pages(void) { return getenv("KILN_HUGE_PAGES") != NULL; }

/* An allocator calls this while it starts, so it must not enter the loader. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr) */
KILN_EXPORT void* mmap(void* place, size_t size, int access, int flags, int file, off_t offset) {
  void* block = (void*)syscall(SYS_mmap, place, size, access, flags, file, offset);
  if (block != MAP_FAILED && (flags & MAP_ANONYMOUS) != 0 && size >= kLeastBlockSize &&
      wants_huge_pages()) {
    madvise(block, size, MADV_HUGEPAGE);
  }
  return block;
}
KILN_EXPORT void* mmap64(void* place, size_t size, int access, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr) */
