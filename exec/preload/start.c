/* Where the library gets control: when a process starts, and when it loads another library. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

static const char* path_of_self = "";

const char* own_path(void) { return path_of_self; }

int companion_path(const char* name, char* path) {
  Dl_info self;
  /* LD_PRELOAD may name a link to this library. */
  if (dladdr((void*)&own_path, &self) == 0 || realpath(self.dli_fname, path) == NULL) return 0;
  char* last = strrchr(path, '/') + 1;
  return snprintf(last, PATH_MAX - (last - path), "%s", name) > 0;
}

void* find_next(const char* name, void** found) {
  if (__atomic_load_n(found, __ATOMIC_RELAXED) == NULL) {
    void* function = dlsym(RTLD_NEXT, name);
    if (function == NULL) dlerror(); /* The program must not take that error for its own. */
    __atomic_store_n(found, function, __ATOMIC_RELAXED);
  }
  return __atomic_load_n(found, __ATOMIC_RELAXED);
}

void* find_in_client(const char* name) {
  static void* loaded;
  void* client = __atomic_load_n(&loaded, __ATOMIC_ACQUIRE);
  if (client == NULL) {
    char path[PATH_MAX];
    if (companion_path("libkiln_client.so", path)) client = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (client == NULL) dlerror();
    __atomic_store_n(&loaded, client, __ATOMIC_RELEASE);
  }
  return client != NULL ? dlsym(client, name) : NULL;
}

int kiln_exec_report_bypass(const char* name, const char* reason) {
  __typeof__(&kiln_client_report_bypass) report = CLIENT(kiln_client_report_bypass);
  if (report != NULL) return report(name, reason);
  const enum loss loss = loss_without_session();
  if (loss >= kLosesOptions) {
    dprintf(STDERR_FILENO, "kiln: %s: %s compiles without Kiln's options: %s\n",
            loss == kLossIsError ? "error" : "warning", name, reason);
  }
  return loss != kLossIsError;
}

/* A hook finds this function by its name, since it does not know the client's path. */
KILN_EXPORT void kiln_exec_pause(int is_on) {
  __typeof__(&kiln_client_pause) pause_client = CLIENT(kiln_client_pause);
  if (pause_client != NULL) pause_client(is_on);
}

/* The start-up code of every shared library calls this function if there is one, for the sake of
 * gprof. That is after the library and its users have been relocated, and before any of their
 * constructors has run. So Kiln sees each library arrive, and need not replace dlopen or dlsym,
 * which search by who calls them. */
KILN_EXPORT void __gmon_start__(void) { /* NOLINT(bugprone-reserved-identifier) */
  if (&_r_debug == NULL) return;
  const uintptr_t address = (uintptr_t)__builtin_return_address(0);
  struct link_map* caller = NULL;
  for (struct link_map* each = _r_debug.r_map; each != NULL; each = each->l_next) {
    if (each->l_addr <= address && (caller == NULL || each->l_addr > caller->l_addr)) caller = each;
  }
  if (caller == NULL) return;
  redirect_if_vendors(caller);
  if (*path_of_self == '\0') return;
  notice_python_extension(caller->l_name);
  notice_prebuilt_module(caller->l_name);
}

/* Another namespace has no preloaded library, so it is searched once it has been loaded. */
KILN_EXPORT void* dlmopen(Lmid_t space, const char* file, int mode) {
  static void* found;
  __typeof__(&dlmopen) real = (__typeof__(&dlmopen))find_next("dlmopen", &found);
  if (space == LM_ID_BASE || file == NULL) return real(space, file, mode);
  /* The search for such a name depends on the caller, which only a tail call leaves as it is. */
  if (strchr(file, '/') == NULL || strchr(file, '$') != NULL) {
    const char* reason = "it is loaded by dlmopen, under a name that is no path";
    const int is_compiler =
        strstr(file, "nvrtc") || strstr(file, "nvvm") || strstr(file, "nvJitLink");
    if (is_compiler && !kiln_exec_report_bypass(file, reason)) return NULL;
    return real(space, file, mode);
  }
  void* handle = real(space, file, mode);
  struct link_map* library = NULL;
  if (handle != NULL) dlinfo(handle, RTLD_DI_LINKMAP, &library);
  for (; library != NULL; library = library->l_next) redirect_if_vendors(library);
  return handle;
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void start(int count, char** words) {
  const int saved_errno = errno;
  Dl_info self;
  if (dladdr((void*)&own_path, &self) != 0) path_of_self = self.dli_fname;
  remember_variables(environ);
  find_exec_family();
  if (&_r_debug != NULL) {
    /* A program that is built for gprof may hide this library's __gmon_start__. */
    for (struct link_map* each = _r_debug.r_map; each != NULL; each = each->l_next) {
      redirect_if_vendors(each);
    }
    prepare_python();
    notice_build_tool(count, words);
  }
  errno = saved_errno;
}
