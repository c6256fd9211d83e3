/* Reads and changes the tables of a library that the loader has mapped. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as integers. */

uintptr_t dynamic_value(const struct link_map* map, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

uintptr_t dynamic_address(const struct link_map* map, Elf64_Sxword tag) {
  const uintptr_t value = dynamic_value(map, tag);
  /* The loader has added the library's base, unless the section is read-only. */
  return value != 0 && value < map->l_addr ? value + map->l_addr : value;
}

uint32_t count_symbols(const struct link_map* map) {
  const uint32_t* table = (const uint32_t*)dynamic_address(map, DT_HASH);
  if (table != NULL) return table[1];
  table = (const uint32_t*)dynamic_address(map, DT_GNU_HASH);
  if (table == NULL) return 0;
  const uint32_t bucket_count = table[0], first_hashed = table[1];
  const uint32_t* buckets = table + 4 + (2 * (size_t)table[2]); /* After the Bloom filter. */
  uint32_t last = 0;
  for (uint32_t i = 0; i < bucket_count; ++i) last = buckets[i] > last ? buckets[i] : last;
  if (last < first_hashed) return 0;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last; /* A chain's end is odd. */
  return last + 1;
}

/* That of the page at this address, as mprotect takes it. */
static int protection_at(const struct link_map* map, uintptr_t page) {
  Dl_info library;
  if (dladdr(map->l_ld, &library) == 0) return PROT_READ | PROT_WRITE;
  const Elf64_Ehdr* header = library.dli_fbase;
  const Elf64_Phdr* segments = (const Elf64_Phdr*)((const char*)header + header->e_phoff);
  const uintptr_t page_mask = ~(uintptr_t)(getpagesize() - 1);
  int protection = PROT_READ;
  for (const Elf64_Phdr* segment = segments; segment < segments + header->e_phnum; ++segment) {
    const uintptr_t start = map->l_addr + segment->p_vaddr, end = start + segment->p_memsz;
    if (page < (start & page_mask) || page >= end) continue;
    if (segment->p_type == PT_GNU_RELRO && page < (end & page_mask)) return PROT_READ;
    if (segment->p_type != PT_LOAD) continue;
    protection |=
        (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
  }
  return protection;
}

int overwrite(const struct link_map* map, uintptr_t* place, uintptr_t value) {
  const uintptr_t page = (uintptr_t)place & ~(uintptr_t)(getpagesize() - 1);
  const int protection = protection_at(map, page);
  if (mprotect((void*)page, getpagesize(), protection | PROT_WRITE) != 0) return 0;
  *place = value;
  mprotect((void*)page, getpagesize(), protection);
  return 1;
}

/* NOLINTEND(performance-no-int-to-ptr) */
