/* What the files of libkiln_preload.so share. The loader puts that library into every process under
 * `kiln exec`, so it does no work until the process loads one of NVIDIA's compilers, is one or is
 * Python, or starts another program. It holds no descriptor, no thread and no signal handler. */
#ifndef KILN_EXEC_PRELOAD_PRELOAD_H_
#define KILN_EXEC_PRELOAD_PRELOAD_H_

#include <link.h>
#include <stddef.h>

#include "kiln/exec/client_interface.h"

/* A program that is linked against musl must still start, although it lacks this. */
#pragma weak _r_debug

/* start.c */

/* This library's path, as LD_PRELOAD has it. Empty until the library's constructor has run. */
const char* own_path(void);
/* Writes the path of a file that is installed beside this library. Returns 0 if there is none. */
int companion_path(const char* name, char* path);
/* The function that this library's definition hides. `found` remembers it. */
void* find_next(const char* name, void** found);
/* A function of the client, which is loaded on the first call. Null if it cannot be. */
void* find_in_client(const char* name);
#define CLIENT(name) ((__typeof__(&(name)))find_in_client(#name))
/* As `kiln_client_report_bypass`, and it also works where the client cannot be loaded. */
KILN_EXPORT int kiln_exec_report_bypass(const char* name, const char* reason);

/* environment.c */

/* What it costs when a compile does not reach the session; see SessionLink::Loss. */
enum loss { kLosesNothing, kLosesLog, kLosesOptions, kLossIsError }; /* NOLINT(performance-*) */
enum loss loss_without_session(void);
/* Whether an option that changes code may be set, for a program with this environment. */
int may_have_options(char* const* environment);
void remember_variables(char** environment);
/* The value in a list of NAME=VALUE, or null. */
char* find_variable(char* const* environment, const char* name);
/* Calls `start` with an environment that leads the new program back to the session. It allocates
 * nothing, so a child of vfork may call it. */
int with_session(char* const* environment, int (*start)(void*, char* const*), void* context);

/* build_tools.c */

/* Acts if this process is nvcc, ptxas, make, ninja or ccache. */
void notice_build_tool(int count, char** words);
/* Whether a program is about to start ccache or sccache in front of nvcc, under an option. */
int is_cache_before_nvcc(const char* path, char* const words[], char* const environment[]);
/* Reports a library that has just been loaded, if it holds kernels that no option can reach. */
void notice_prebuilt_module(const char* path);

/* exec_family.c */

void find_exec_family(void);

/* loaded_library.c */

/* The value of an entry of the dynamic section, or 0. */
uintptr_t dynamic_value(const struct link_map* map, Elf64_Sxword tag);
uintptr_t dynamic_address(const struct link_map* map, Elf64_Sxword tag);
/* The number of dynamic symbols, which only a hash table tells. */
uint32_t count_symbols(const struct link_map* map);
/* Changes the process's copy of a library. Returns 0 if the system forbids that. */
int overwrite(const struct link_map* map, uintptr_t* place, uintptr_t value);

/* wrappers.c */

#define MOST_WRAPPERS 512

struct api {
  const char* soname;    /* Its start. */
  const char* prefix;    /* Of its functions. */
  const char* functions; /* Each ends in a NUL. */
  int compile;           /* The function that compiles. */
  int failure;           /* The status of a compile that has failed. */
};
extern const struct api apis[kApiCount];

/* The function's number, or -1 if it gets no wrapper. The symbol may name a version, as
 * __nvJitLinkCreate_12_4 and cuLinkAddData_v2 do. */
int function_named(enum kiln_api api, const char* symbol);
/* These two give null if there is no such wrapper, or no room for one. */
kiln_function find_wrapper(const struct kiln_library* library, kiln_function real);
kiln_function make_wrapper(struct kiln_library* library, int function, kiln_function real);
int is_wrapper(kiln_function function);
void release_wrappers(const struct kiln_library* library);
size_t count_free_wrappers(void);

/* redirect.c */

/* Points the functions of a library that has just been loaded at wrappers, if it is one of `apis`.
 */
void redirect_if_vendors(struct link_map* map);

/* python.c */

void prepare_python(void);
void notice_python_extension(const char* path);

#endif /* KILN_EXEC_PRELOAD_PRELOAD_H_ */
