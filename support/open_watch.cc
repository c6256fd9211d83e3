#include "kiln/support/open_watch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <span>
#include <string_view>

namespace kiln {
namespace {

thread_local const OpenWatch::Observer* current_observer = nullptr;

void Report(const char* path, bool found) {
  const int number = errno;
  if (current_observer != nullptr && (found || number == ENOENT || number == ENOTDIR)) {
    (*current_observer)(path, found);
  }
  errno = number;
}

FILE* WatchedFopen(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  const std::string_view access = mode;
  if (access.starts_with('r') && access.find('+') == std::string_view::npos) {
    Report(path, file != nullptr);
  }
  return file;
}

// `open` is variadic, but every Linux ABI passes its third argument like a named one.
int WatchedOpen(const char* path, int flags, mode_t mode) {
  const int file = open(path, flags, mode);
  if ((flags & O_ACCMODE) == O_RDONLY) Report(path, file >= 0);
  return file;
}

void* WrapperFor(std::string_view name) {
  if (name == "fopen" || name == "fopen64") return reinterpret_cast<void*>(&WatchedFopen);
  if (name == "open" || name == "open64") return reinterpret_cast<void*>(&WatchedOpen);
  return nullptr;
}

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as integers.

// Whether the loader made the page at `address` read-only after relocating it.
bool IsProtected(uintptr_t address, uintptr_t page_size) {
  struct Query {
    uintptr_t address, page_size;
  } query = {address, page_size};
  const auto visit = [](dl_phdr_info* info, size_t, void* data) {
    const Query& q = *static_cast<Query*>(data);
    for (const ElfW(Phdr) & segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      const uintptr_t start = info->dlpi_addr + segment.p_vaddr;
      const uintptr_t end = (start + segment.p_memsz) & ~(q.page_size - 1);
      if (segment.p_type == PT_GNU_RELRO && q.address >= start && q.address < end) return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(visit, &query) != 0;
}

bool Redirect(uintptr_t slot, void* wrapper) {
  const auto page_size = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  void* page = reinterpret_cast<void*>(slot & ~(page_size - 1));
  const bool is_protected = IsProtected(slot, page_size);
  if (is_protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(reinterpret_cast<void**>(slot), wrapper, __ATOMIC_RELEASE);
  if (is_protected) mprotect(page, page_size, PROT_READ);
  return true;
}

uintptr_t DynamicEntry(const link_map& map, int64_t tag) {
  for (const ElfW(Dyn)* entry = map.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The number of imports that were redirected, or -1 on failure.
int RedirectImports(const link_map& map, int64_t table_tag, int64_t size_tag) {
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(DynamicEntry(map, DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(DynamicEntry(map, DT_STRTAB));
  const auto* table = reinterpret_cast<const ElfW(Rela)*>(DynamicEntry(map, table_tag));
  std::span relocations(table, DynamicEntry(map, size_tag) / sizeof(*table));
  // The relocations that name no symbol come first, and are nearly all.
  if (table_tag == DT_RELA) relocations = relocations.subspan(DynamicEntry(map, DT_RELACOUNT));
  int count = 0;
  for (const ElfW(Rela) & relocation : relocations) {
    void* wrapper = WrapperFor(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name);
    if (wrapper == nullptr) continue;
    if (!Redirect(map.l_addr + relocation.r_offset, wrapper)) return -1;
    ++count;
  }
  return count;
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

bool OpenWatch::Install(const SharedLibrary& library) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  link_map* map = nullptr;
  if (dlinfo(library.handle(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return false;
  const int called = RedirectImports(*map, DT_JMPREL, DT_PLTRELSZ);
  const int addressed = RedirectImports(*map, DT_RELA, DT_RELASZ);
  return called >= 0 && addressed >= 0 && called + addressed > 0;
}

OpenWatch::OpenWatch(Observer observer) : observer_(std::move(observer)) {
  current_observer = &observer_;
}

OpenWatch::~OpenWatch() { current_observer = nullptr; }

}  // namespace kiln
