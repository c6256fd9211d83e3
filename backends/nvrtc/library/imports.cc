#include "kiln/backends/nvrtc/library/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <span>

namespace kiln::nvrtc {
namespace {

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
int RedirectTable(const link_map& map, int64_t table_tag, int64_t size_tag,
                  WrapperFor wrapper_for) {
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(DynamicEntry(map, DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(DynamicEntry(map, DT_STRTAB));
  const auto* table = reinterpret_cast<const ElfW(Rela)*>(DynamicEntry(map, table_tag));
  std::span relocations(table, DynamicEntry(map, size_tag) / sizeof(*table));
  // The relocations that name no symbol come first, and are nearly all.
  if (table_tag == DT_RELA) relocations = relocations.subspan(DynamicEntry(map, DT_RELACOUNT));
  int count = 0;
  for (const ElfW(Rela) & relocation : relocations) {
    void* wrapper = wrapper_for(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name);
    if (wrapper == nullptr) continue;
    if (!Redirect(map.l_addr + relocation.r_offset, wrapper)) return -1;
    ++count;
  }
  return count;
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

bool RedirectImports(const SharedLibrary& library, WrapperFor wrapper_for) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  link_map* map = nullptr;
  if (dlinfo(library.handle(), RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return false;
  const int called = RedirectTable(*map, DT_JMPREL, DT_PLTRELSZ, wrapper_for);
  const int addressed = RedirectTable(*map, DT_RELA, DT_RELASZ, wrapper_for);
  return called >= 0 && addressed >= 0 && called + addressed > 0;
}

}  // namespace kiln::nvrtc
