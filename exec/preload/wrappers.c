/* The functions that stand in for the vendor's. nvJitLink has another address for each release of
 * each function, so the wrappers are a pool, and each is told at run time what it stands for. */
#include <stddef.h>
#include <string.h>

#include "preload.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): a wrapper takes every argument as an integer. */

#define NAME(name, unused) #name "\0"
const struct api apis[kApiCount] = {
    [kApiNvrtc] = {"libnvrtc", "nvrtc", KILN_NVRTC_FUNCTIONS(NAME, ), kNvrtcCompileProgram, 6},
    [kApiNvvm] = {"libnvvm", "nvvm", KILN_NVVM_FUNCTIONS(NAME, ), kNvvmCompileProgram, 9},
    [kApiNvjitlink] = {"libnvJitLink", "nvJitLink", KILN_NVJITLINK_FUNCTIONS(NAME, ), kLinkComplete,
                       6},
    [kApiDriver] = {"libcuda", "cu", KILN_DRIVER_FUNCTIONS(NAME, ), kDriverModuleLoadData, 218}};

int function_named(enum kiln_api api, const char* symbol) {
  symbol += symbol[0] == '_' && symbol[1] == '_' ? 2 : 0;
  for (const char* start = apis[api].prefix; *start != '\0'; ++start) {
    if (*symbol++ != *start) return -1;
  }
  const size_t size = strcspn(symbol, "_");
  int function = 0;
  for (const char* name = apis[api].functions; *name != '\0';
       name += strlen(name) + 1, ++function) {
    if (strlen(name) == size && strncmp(name, symbol, size) == 0) return function;
  }
  return -1;
}

static struct slot {
  struct kiln_library* library; /* Null while it is free. */
  int function;
  kiln_function real;
} slots[MOST_WRAPPERS];

static int call_real(const struct kiln_call* call) {
  const uintptr_t* a = call->arguments;
  return call->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
}

/* The runtime and cuda-bindings ask the driver for its functions, and not the loader. */
static int get_drivers_function(struct kiln_library* driver, const struct kiln_call* call) {
  const int status = call_real(call);
  kiln_function* found = (kiln_function*)call->arguments[1];
  if (status != 0 || found == NULL || *found == NULL || is_wrapper(*found)) return status;
  const int function = function_named(kApiDriver, (const char*)call->arguments[0]);
  if (function >= 0) *found = make_wrapper(driver, function, *found) ?: *found;
  return status;
}

/* Nearly all that a program loads is a cubin or a fatbin, which need not wake the client. */
static int may_give_driver_ptx(const struct kiln_call* call) {
  enum { kPtxInput = 1 };
  if (call->function == kDriverLinkAddData || call->function == kDriverLinkAddFile) {
    return (int)call->arguments[1] == kPtxInput;
  }
  const char* start = (const char*)call->arguments[1];
  const int is_file =
      call->function == kDriverModuleLoad || call->function == kDriverLibraryLoadFromFile;
  return start != NULL && (is_file || strchr("/. \t\r\n", *start) != NULL);
}

__attribute__((noinline)) static int dispatch(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                                              uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h,
                                              const struct slot* slot) {
  const struct kiln_call call = {
      slot->library, slot->function, slot->real, {a, b, c, d, e, f, g, h}};
  const struct api* api = &apis[slot->library->api];
  if (slot->library->api == kApiDriver) {
    if (call.function == kDriverGetProcAddress) return get_drivers_function(slot->library, &call);
    if (!may_give_driver_ptx(&call)) return call_real(&call);
  }
  static __typeof__(&kiln_client_answer) found;
  __typeof__(found) answer =
      __atomic_load_n(&found, __ATOMIC_ACQUIRE) ?: CLIENT(kiln_client_answer);
  __atomic_store_n(&found, answer, __ATOMIC_RELEASE);
  if (answer != NULL) return answer(&call);
  if (call.function == api->compile &&
      !kiln_exec_report_bypass(api->soname, "Kiln's client cannot be loaded")) {
    return api->failure;
  }
  return call_real(&call);
}

/* Each number is in octal. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) \
  EIGHT(X, n##0)         \
  EIGHT(X, n##1)         \
  EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define FOR_EACH_SLOT(X) \
  SIXTY_FOUR(X, 00)      \
  SIXTY_FOUR(X, 01)      \
  SIXTY_FOUR(X, 02)      \
  SIXTY_FOUR(X, 03) SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)

#define DEFINE_WRAPPER(number)                                                              \
  static int wrap_##number(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
                           uintptr_t f, uintptr_t g, uintptr_t h) {                         \
    return dispatch(a, b, c, d, e, f, g, h, &slots[number]);                                \
  }
FOR_EACH_SLOT(DEFINE_WRAPPER)

#define WRAPPER(number) wrap_##number,
static const kiln_function wrappers[MOST_WRAPPERS] = {FOR_EACH_SLOT(WRAPPER)};

int is_wrapper(kiln_function function) {
  for (size_t i = 0; i < MOST_WRAPPERS; ++i) {
    if (wrappers[i] == function) return 1;
  }
  return 0;
}

kiln_function find_wrapper(const struct kiln_library* library, kiln_function real) {
  for (size_t i = 0; real != NULL && i < MOST_WRAPPERS; ++i) {
    if (__atomic_load_n(&slots[i].real, __ATOMIC_ACQUIRE) == real && slots[i].library == library)
      return wrappers[i];
  }
  return NULL;
}

kiln_function make_wrapper(struct kiln_library* library, int function, kiln_function real) {
  const kiln_function known = find_wrapper(library, real);
  for (size_t i = 0; known == NULL && i < MOST_WRAPPERS; ++i) {
    if (!__sync_bool_compare_and_swap(&slots[i].library, NULL, library)) continue;
    slots[i].function = function;
    __atomic_store_n(&slots[i].real, real, __ATOMIC_RELEASE);
    return wrappers[i];
  }
  return known;
}

void release_wrappers(const struct kiln_library* library) {
  for (size_t i = 0; i < MOST_WRAPPERS; ++i) {
    if (slots[i].library == library) slots[i] = (struct slot){NULL};
  }
}

size_t count_free_wrappers(void) {
  size_t count = 0;
  for (size_t i = 0; i < MOST_WRAPPERS; ++i) count += slots[i].library == NULL;
  return count;
}

/* NOLINTEND(performance-no-int-to-ptr) */
