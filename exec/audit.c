/* The library that LD_AUDIT names under `kiln exec`; see rtld-audit(7). The program loads its own
 * NVRTC as always, and this code points that library's symbols at wrappers before any is bound.
 *
 * This code lives in a namespace with a C library of its own, so it does little: the work is done
 * by libkiln_interposer.so, which it loads into the program's namespace on the first call. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interposer.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader's interface passes addresses as integers. */

/* A process may hold several releases, as PyTorch's beside the toolkit's. */
#define FOR_EACH_COPY(X) X(0) X(1) X(2) X(3)
#define MOST_COPIES 4

static struct kiln_nvrtc copies[MOST_COPIES];
static uintptr_t owners[MOST_COPIES]; /* The link map of each, or 0. */
static char interposer_path[PATH_MAX];

static const char* name_of(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash != NULL ? slash + 1 : path;
}

/* Null, after one message, if the interposer cannot be loaded. */
static void* find_in_interposer(const char* symbol) {
  static int has_failed;
  if (__atomic_load_n(&has_failed, __ATOMIC_RELAXED)) return NULL;
  void* library = dlmopen(LM_ID_BASE, interposer_path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library != NULL) return dlsym(library, symbol);
  if (!__atomic_exchange_n(&has_failed, 1, __ATOMIC_RELAXED)) {
    dprintf(STDERR_FILENO, "kiln: warning: this process compiles without Kiln or its options: %s\n",
            dlerror());
  }
  return NULL;
}

static int dispatch(int copy, enum kiln_nvrtc_function function, const uintptr_t* a) {
  static __typeof__(&kiln_interpose_nvrtc) found;
  __typeof__(found) interpose = __atomic_load_n(&found, __ATOMIC_ACQUIRE);
  if (interpose == NULL) {
    interpose = (__typeof__(found))find_in_interposer("kiln_interpose_nvrtc");
    __atomic_store_n(&found, interpose, __ATOMIC_RELEASE);
  }
  if (interpose != NULL) return interpose(&copies[copy], function, a);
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

unsigned la_version(unsigned version) {
  Dl_info self;
  if (dladdr((void*)&la_version, &self) == 0) return 0;
  const int folder_length = (int)(name_of(self.dli_fname) - self.dli_fname);
  (void)snprintf(interposer_path, sizeof(interposer_path), "%.*slibkiln_interposer.so",
                 folder_length, self.dli_fname);
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* A wheel's copy may have a hash in its name, as in libnvrtc-672ee683.so.11.2. */
static int is_nvrtc(const char* path) {
  const char* name = name_of(path);
  return strncmp(name, "libnvrtc", strlen("libnvrtc")) == 0 && strstr(name, "builtins") == NULL;
}

/* The address that an entry of the dynamic section holds, or 0. */
static uintptr_t dynamic_address(const struct link_map* map, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != tag) continue;
    /* The loader has added the library's base, unless the section is read-only. */
    return entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
  }
  return 0;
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

/* That of the segment which holds the address, as mprotect takes it. */
static int protection_at(const struct link_map* map, uintptr_t address) {
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)map->l_addr;
  const Elf64_Phdr* segments = (const Elf64_Phdr*)(map->l_addr + header->e_phoff);
  for (const Elf64_Phdr* segment = segments; segment < segments + header->e_phnum; ++segment) {
    if (segment->p_type != PT_LOAD) continue;
    if (address - map->l_addr - segment->p_vaddr >= segment->p_memsz) continue;
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
  }
  return PROT_READ;
}

/* Changes the process's copy of the library's symbol table. The loader's own hook, la_symbind,
 * would miss a function whose address a program takes. That one would then be asked about a compile
 * which it has not made. Returns 0 if nothing could be changed. */
static int redirect_symbols(const struct link_map* map, int copy) {
  Elf64_Sym* symbols = (Elf64_Sym*)dynamic_address(map, DT_SYMTAB);
  const char* strings = (const char*)dynamic_address(map, DT_STRTAB);
  const uint32_t count = count_symbols(map);
  const uintptr_t start = (uintptr_t)symbols & ~(uintptr_t)(getpagesize() - 1);
  const size_t size = (uintptr_t)(symbols + count) - start;
  const int protection = protection_at(map, (uintptr_t)symbols);
  if (count == 0 || mprotect((void*)start, size, protection | PROT_WRITE) != 0) return 0;
  for (Elf64_Sym* symbol = symbols; symbol < symbols + count; ++symbol) {
    if (symbol->st_shndx == SHN_UNDEF) continue;
    for (int function = 0; function < kNvrtcFunctionCount; ++function) {
      if (strcmp(strings + symbol->st_name, names[function]) != 0) continue;
      copies[copy].real[function] = (kiln_nvrtc_call)(map->l_addr + symbol->st_value);
      symbol->st_value = (uintptr_t)wrappers[copy][function] - map->l_addr;
    }
  }
  mprotect((void*)start, size, protection);
  return 1;
}

unsigned la_objopen(struct link_map* map, Lmid_t space, uintptr_t* cookie) {
  (void)cookie;
  if (space != LM_ID_BASE || !is_nvrtc(map->l_name)) return 0;
  for (int copy = 0; copy < MOST_COPIES; ++copy) {
    if (owners[copy] != 0) continue;
    owners[copy] = (uintptr_t)map;
    copies[copy] = (struct kiln_nvrtc){.path = map->l_name};
    if (!redirect_symbols(map, copy)) {
      dprintf(STDERR_FILENO, "kiln: warning: cannot redirect %s, so it compiles without Kiln\n",
              map->l_name);
    }
    return 0;
  }
  dprintf(STDERR_FILENO, "kiln: warning: too many copies of NVRTC; %s compiles without Kiln\n",
          map->l_name);
  return 0;
}

unsigned la_objclose(uintptr_t* cookie) {
  for (int copy = 0; copy < MOST_COPIES; ++copy) {
    if (owners[copy] == *cookie) owners[copy] = 0;
  }
  return 0;
}

void la_preinit(uintptr_t* cookie) {
  (void)cookie;
  char program[PATH_MAX] = "";
  if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0) return;
  if (strcmp(name_of(program), "nvcc") != 0) return;
  void (*interpose)(void) = (void (*)(void))find_in_interposer("kiln_interpose_nvcc");
  if (interpose != NULL) interpose();
}

/* NOLINTEND(performance-no-int-to-ptr) */
