#include "kiln/backends/nvrtc/library/placement.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "kiln/support/memory.h"
#include "kiln/support/text.h"

namespace kiln::nvrtc {
namespace {

// Linux puts nothing near the first, whatever the stack's limit. AddressSanitizer takes it, and
// leaves the second.
constexpr std::initializer_list<uintptr_t> kWindows = {0x0400'0000'0000, 0x2000'0000'0000};
// The largest fits below any window, so the kernel never looks for room next to the stack.
constexpr size_t kLargestFiller = size_t{1} << 41;
constexpr size_t kSmallestFiller = size_t{64} << 10;
constexpr size_t kMostFillers = 1024;

struct Range {
  uintptr_t start = 0;
  size_t size = 0;
};

// These bypass libc, where a sanitizer would do work for every page.
uintptr_t Reserve(uintptr_t hint, size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const auto start = syscall(SYS_mmap, hint, size, PROT_NONE, flags, -1, 0);
  return start == -1 ? 0 : start;
}

void Release(const Range& range) { syscall(SYS_munmap, range.start, range.size); }

// The kernel gives out the highest gap that fits, so this leaves none above `floor`.
std::vector<Range> FillAbove(uintptr_t floor) {
  std::vector<Range> fillers;
  fillers.reserve(kMostFillers);
  for (size_t size = kLargestFiller; size >= kSmallestFiller && fillers.size() < kMostFillers;) {
    const uintptr_t start = Reserve(0, size);
    const size_t below = start < floor ? std::min(floor - start, size) : 0;
    if (start != 0 && below > 0) Release({start, below});
    if (start != 0 && below < size) fillers.push_back({start + below, size - below});
    if (start < floor) size /= 2;
  }
  return fillers;
}

}  // namespace

Result<uintptr_t> FindWindow() {
  if (AddressSpaceIsLimited()) return Invalid("the address space is limited, as by ulimit -v");
  for (const uintptr_t window : kWindows) {
    const uintptr_t start = Reserve(window, kWindowSize);
    if (start != 0) Release({start, kWindowSize});
    if (start == window) return window;
  }
  return Invalid("the addresses at which Kiln loads NVRTC are not free");
}

Result<SharedLibrary> OpenBelow(const std::string& path, uintptr_t top) {
  const std::vector<Range> fillers = FillAbove(top);
  Result<SharedLibrary> library = SharedLibrary::Open(path);
  for (const Range& filler : fillers) Release(filler);
  return library ? library : SharedLibrary::Open(path);
}

uintptr_t AddressOf(const SharedLibrary& library) {
  link_map* map = nullptr;
  return dlinfo(library.handle(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_addr : 0;
}

}  // namespace kiln::nvrtc
