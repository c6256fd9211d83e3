/* The library that LD_AUDIT names under `kiln exec`; see rtld-audit(7). The program loads its own
 * NVRTC as always, and the loader asks here which address each of its functions is to have.
 *
 * This code lives in a namespace with a C library of its own, so it does little: the work is done
 * by libkiln_interposer.so, which it loads into the program's namespace on the first call. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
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

unsigned la_objopen(struct link_map* map, Lmid_t space, uintptr_t* cookie) {
  (void)cookie;
  if (space != LM_ID_BASE) return 0;
  if (!is_nvrtc(map->l_name)) return LA_FLG_BINDFROM;
  for (int copy = 0; copy < MOST_COPIES; ++copy) {
    if (owners[copy] != 0) continue;
    owners[copy] = (uintptr_t)map;
    copies[copy] = (struct kiln_nvrtc){.path = map->l_name};
    return LA_FLG_BINDTO;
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

uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned index, uintptr_t* user, uintptr_t* definer,
                       unsigned* flags, const char* name) {
  (void)index;
  (void)user;
  *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
  for (int copy = 0; copy < MOST_COPIES; ++copy) {
    for (int function = 0; owners[copy] == *definer && function < kNvrtcFunctionCount; ++function) {
      if (strcmp(name, names[function]) != 0) continue;
      copies[copy].real[function] = (kiln_nvrtc_call)symbol->st_value;
      return (uintptr_t)wrappers[copy][function];
    }
  }
  return symbol->st_value;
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
