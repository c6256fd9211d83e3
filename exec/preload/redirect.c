/* The program loads its own NVRTC as always, and this code points that library's functions at
 * wrappers: in its symbol table, and wherever the loader has already put their addresses. A call by
 * name, through a pointer or after dlsym therefore reaches the same wrapper. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as integers. */

/* A process may hold several releases, as PyTorch's beside the toolkit's. */
#define FOR_EACH_COPY(X) X(0) X(1) X(2) X(3)
#define MOST_COPIES 4

static struct kiln_nvrtc copies[MOST_COPIES];

static int dispatch(int copy, enum kiln_nvrtc_function function, const uintptr_t* a) {
  enum { kCompilationFailed = 6 };
  static __typeof__(&kiln_client_nvrtc) found;
  __typeof__(found) answer = __atomic_load_n(&found, __ATOMIC_ACQUIRE) ?: CLIENT(kiln_client_nvrtc);
  __atomic_store_n(&found, answer, __ATOMIC_RELEASE);
  if (answer != NULL) return answer(&copies[copy], function, a);
  if (function == kNvrtcCompileProgram &&
      !kiln_exec_report_bypass("NVRTC", "Kiln's client cannot be loaded")) {
    return kCompilationFailed;
  }
  return copies[copy].real[function](a[0], a[1], a[2], a[3], a[4], a[5]);
}

#define DEFINE_WRAPPER(name, copy)                                                              \
  static int wrap_##name##copy(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
                               uintptr_t f) {                                                   \
    const uintptr_t arguments[] = {a, b, c, d, e, f};                                           \
    return dispatch(copy, kNvrtc##name, arguments);                                             \
  }
#define DEFINE_WRAPPERS(copy) KILN_NVRTC_FUNCTIONS(DEFINE_WRAPPER, copy)
FOR_EACH_COPY(DEFINE_WRAPPERS)

#define WRAPPER(name, copy) wrap_##name##copy,
#define WRAPPERS(copy) {KILN_NVRTC_FUNCTIONS(WRAPPER, copy)},
static const kiln_nvrtc_call wrappers[MOST_COPIES][kNvrtcFunctionCount] = {FOR_EACH_COPY(WRAPPERS)};

#define NAME(name, unused) "nvrtc" #name,
static const char* const names[] = {KILN_NVRTC_FUNCTIONS(NAME, )};

/* The value of an entry of the dynamic section, or 0. */
static uintptr_t dynamic_value(const struct link_map* map, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

static uintptr_t dynamic_address(const struct link_map* map, Elf64_Sxword tag) {
  const uintptr_t value = dynamic_value(map, tag);
  /* The loader has added the library's base, unless the section is read-only. */
  return value != 0 && value < map->l_addr ? value + map->l_addr : value;
}

/* A wheel's copy may have a hash in its name, as in libnvrtc-672ee683.so.11.2. This runs for every
 * library, perhaps before a sanitizer is ready, so it calls nothing for the others. */
static int is_nvrtc(const struct link_map* map) {
  const uintptr_t offset = dynamic_value(map, DT_SONAME);
  if (offset == 0) return 0;
  const char* name = (const char*)dynamic_address(map, DT_STRTAB) + offset;
  for (const char* start = "libnvrtc"; *start != '\0'; ++start) {
    if (*name++ != *start) return 0;
  }
  return strstr(name, "builtins") == NULL;
}

/* The number of dynamic symbols, which only a hash table tells. */
static uint32_t count_symbols(const struct link_map* map) {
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

/* Changes the process's copy of a library. Returns 0 if the system forbids that. */
static int overwrite(const struct link_map* map, uintptr_t* place, uintptr_t value) {
  const uintptr_t page = (uintptr_t)place & ~(uintptr_t)(getpagesize() - 1);
  const int protection = protection_at(map, page);
  if (mprotect((void*)page, getpagesize(), protection | PROT_WRITE) != 0) return 0;
  *place = value;
  mprotect((void*)page, getpagesize(), protection);
  return 1;
}

/* The library's definition of each function that has a wrapper, or null. */
static void find_symbols(const struct link_map* map, Elf64_Sym* found[kNvrtcFunctionCount]) {
  Elf64_Sym* symbols = (Elf64_Sym*)dynamic_address(map, DT_SYMTAB);
  const char* strings = (const char*)dynamic_address(map, DT_STRTAB);
  for (Elf64_Sym *symbol = symbols, *end = symbols + count_symbols(map); symbol < end; ++symbol) {
    for (int function = 0; symbol->st_shndx != SHN_UNDEF && function < kNvrtcFunctionCount;
         ++function) {
      if (strcmp(strings + symbol->st_name, names[function]) == 0) found[function] = symbol;
    }
  }
}

/* Replaces the addresses that one table of a library's relocations has put into it. */
static void redirect_relocations(const struct link_map* user, Elf64_Sxword table_tag,
                                 Elf64_Sxword size_tag, int copy) {
  const Elf64_Rela* entry = (const Elf64_Rela*)dynamic_address(user, table_tag);
  const Elf64_Sym* symbols = (const Elf64_Sym*)dynamic_address(user, DT_SYMTAB);
  const char* strings = (const char*)dynamic_address(user, DT_STRTAB);
  for (size_t left = dynamic_value(user, size_tag) / sizeof(*entry); left > 0; --left, ++entry) {
    const size_t index = ELF64_R_SYM(entry->r_info);
    if (index == 0 || symbols[index].st_shndx != SHN_UNDEF) continue;
    if (strncmp(strings + symbols[index].st_name, "nvrtc", strlen("nvrtc")) != 0) continue;
    uintptr_t* place = (uintptr_t*)(user->l_addr + entry->r_offset);
    for (int function = 0; function < kNvrtcFunctionCount; ++function) {
      if (*place != 0 && *place == (uintptr_t)copies[copy].real[function]) {
        overwrite(user, place, (uintptr_t)wrappers[copy][function]);
      }
    }
  }
}

/* Whether the library that had this place has been unloaded. `arriving` may have its addresses. */
static int is_free(int copy, const struct link_map* arriving) {
  Dl_info old, new;
  return copies[copy].path == NULL ||
         dladdr((void*)copies[copy].real[kNvrtcCompileProgram], &old) == 0 ||
         (dladdr(arriving->l_ld, &new) != 0 && new.dli_fbase == old.dli_fbase);
}

void redirect_if_nvrtc(struct link_map* library) {
  if (!is_nvrtc(library)) return;
  Elf64_Sym* symbols[kNvrtcFunctionCount] = {NULL};
  find_symbols(library, symbols);
  if (symbols[kNvrtcCompileProgram] == NULL) return;
  const uintptr_t compile = library->l_addr + symbols[kNvrtcCompileProgram]->st_value;
  int copy = -1;
  for (int each = MOST_COPIES - 1; each >= 0; --each) {
    if (compile == (uintptr_t)wrappers[each][kNvrtcCompileProgram]) return;
    if (is_free(each, library)) copy = each;
  }
  /* Writing a value over itself shows whether the table can be changed at all. */
  uintptr_t* first = &symbols[kNvrtcCompileProgram]->st_value;
  if (copy < 0 || !overwrite(library, first, *first)) {
    const char* reason = copy < 0 ? "the process has more than four copies of NVRTC"
                                  : "the system forbids changing the library's symbols";
    if (!kiln_exec_report_bypass(library->l_name, reason)) _exit(1);
    return;
  }

  free((void*)copies[copy].path);
  /* The loader's name may be relative to a folder that the program later leaves. */
  copies[copy] = (struct kiln_nvrtc){realpath(library->l_name, NULL) ?: strdup(library->l_name)};
  for (int function = 0; function < kNvrtcFunctionCount; ++function) {
    if (symbols[function] == NULL) continue;
    copies[copy].real[function] = (kiln_nvrtc_call)(library->l_addr + symbols[function]->st_value);
    overwrite(library, &symbols[function]->st_value,
              (uintptr_t)wrappers[copy][function] - library->l_addr);
  }
  const struct link_map* user = library;
  while (user->l_prev != NULL) user = user->l_prev;
  for (; user != NULL; user = user->l_next) {
    redirect_relocations(user, DT_RELA, DT_RELASZ, copy);
    redirect_relocations(user, DT_JMPREL, DT_PLTRELSZ, copy);
  }
}

/* NOLINTEND(performance-no-int-to-ptr) */
