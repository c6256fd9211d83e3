/* The program loads the vendor's libraries as always, and this code points their functions at
 * wrappers: in their symbol tables, and wherever the loader has already put their addresses. A call
 * by name, through a pointer or after dlsym therefore reaches the same wrapper. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as integers. */

/* A process may hold several releases, as PyTorch's beside the toolkit's. */
#define MOST_LIBRARIES 16
static struct kiln_library libraries[MOST_LIBRARIES];

/* A wheel's copy may have a hash in its name, as in libnvrtc-672ee683.so.11.2. This runs for every
 * library, perhaps before a sanitizer is ready, so it calls nothing for the others. */
static enum kiln_api api_of(const struct link_map* map) {
  const uintptr_t offset = dynamic_value(map, DT_SONAME);
  if (offset == 0) return kApiCount;
  const char* soname = (const char*)dynamic_address(map, DT_STRTAB) + offset;
  for (enum kiln_api api = 0; api < kApiCount; ++api) {
    const char *name = soname, *start = apis[api].soname;
    for (; *start != '\0' && *name == *start; ++name) ++start;
    if (*start != '\0' || (*name != '.' && *name != '-')) continue;
    /* While nothing is set, nothing is lost where the driver compiles. */
    const int is_needless =
        api == kApiDriver ? !may_have_options(environ) : strstr(name, "builtins") != NULL;
    return is_needless ? kApiCount : api;
  }
  return kApiCount;
}

/* Replaces the addresses that one table of a library's relocations has put into it. */
static void redirect_relocations(const struct link_map* user, Elf64_Sxword table_tag,
                                 Elf64_Sxword size_tag, struct kiln_library* library) {
  const Elf64_Rela* entry = (const Elf64_Rela*)dynamic_address(user, table_tag);
  const Elf64_Sym* symbols = (const Elf64_Sym*)dynamic_address(user, DT_SYMTAB);
  const char* strings = (const char*)dynamic_address(user, DT_STRTAB);
  for (size_t left = dynamic_value(user, size_tag) / sizeof(*entry); left > 0; --left, ++entry) {
    const size_t index = ELF64_R_SYM(entry->r_info);
    if (index == 0 || symbols[index].st_shndx != SHN_UNDEF) continue;
    if (function_named(library->api, strings + symbols[index].st_name) < 0) continue;
    uintptr_t* place = (uintptr_t*)(user->l_addr + entry->r_offset);
    const kiln_function wrapper = find_wrapper(library, (kiln_function)*place);
    if (wrapper != NULL) overwrite(user, place, (uintptr_t)wrapper);
  }
}

/* Whether the library that had this place has been unloaded. `arriving` may have its addresses. */
static int is_free(const struct kiln_library* library, const struct link_map* arriving) {
  Dl_info old, new;
  return library->path == NULL ||
         dladdr((void*)library->real[apis[library->api].compile], &old) == 0 ||
         (dladdr(arriving->l_ld, &new) != 0 && new.dli_fbase == old.dli_fbase);
}

static struct kiln_library* claim_place(const struct link_map* map, enum kiln_api api) {
  struct kiln_library* place = NULL;
  for (struct kiln_library* each = libraries + MOST_LIBRARIES; each-- > libraries;) {
    if (!is_free(each, map)) continue;
    release_wrappers(each);
    free((void*)each->path);
    each->path = NULL;
    place = each;
  }
  if (place == NULL) return NULL;
  /* The loader's name may be relative to a folder that the program later leaves. */
  *place = (struct kiln_library){api, realpath(map->l_name, NULL) ?: strdup(map->l_name)};
  return place;
}

void redirect_if_vendors(struct link_map* map) {
  const enum kiln_api api = api_of(map);
  if (api == kApiCount) return;
  Elf64_Sym* const symbols = (Elf64_Sym*)dynamic_address(map, DT_SYMTAB);
  const char* strings = (const char*)dynamic_address(map, DT_STRTAB);
  Elf64_Sym* wanted[MOST_WRAPPERS];
  size_t count = 0;
  int can_compile = 0;
  for (Elf64_Sym *symbol = symbols, *end = symbols + count_symbols(map); symbol < end; ++symbol) {
    const int function =
        symbol->st_shndx != SHN_UNDEF ? function_named(api, strings + symbol->st_name) : -1;
    if (function < 0 || count == MOST_WRAPPERS) continue;
    if (is_wrapper((kiln_function)(map->l_addr + symbol->st_value))) return;
    can_compile |= function == apis[api].compile;
    wanted[count++] = symbol;
  }
  if (!can_compile) return;

  /* Writing a value over itself shows whether the table can be changed at all. */
  const int is_writable = overwrite(map, &wanted[0]->st_value, wanted[0]->st_value);
  struct kiln_library* library = is_writable ? claim_place(map, api) : NULL;
  if (library == NULL || count_free_wrappers() < count) {
    const char* reason = is_writable ? "the process has too many copies of NVIDIA's compilers"
                                     : "the system forbids changing the library's symbols";
    if (!kiln_exec_report_bypass(map->l_name, reason)) _exit(1);
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    const int function = function_named(api, strings + wanted[i]->st_name);
    const kiln_function real = (kiln_function)(map->l_addr + wanted[i]->st_value);
    library->real[function] = real;
    overwrite(map, &wanted[i]->st_value,
              (uintptr_t)make_wrapper(library, function, real) - map->l_addr);
  }
  const struct link_map* user = map;
  while (user->l_prev != NULL) user = user->l_prev;
  for (; user != NULL; user = user->l_next) {
    redirect_relocations(user, DT_RELA, DT_RELASZ, library);
    redirect_relocations(user, DT_JMPREL, DT_PLTRELSZ, library);
  }
}

/* NOLINTEND(performance-no-int-to-ptr) */
