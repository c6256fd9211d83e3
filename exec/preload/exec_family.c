/* The C library's ways of starting a program. Each gives the new program the session's variables,
 * so that a launch script which sets LD_PRELOAD or clears the environment loses no option. */
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

/* The headers of glibc before 2.34 lack it. */
int execveat(int folder, const char* path, char* const words[], char* const environment[],
             int flags);

#define FAMILY(X) \
  X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
#define DECLARE(name) static void* next_##name;
FAMILY(DECLARE)
#define NEXT(name) ((__typeof__(&(name)))find_next(#name, &next_##name))

/* A child of vfork must not enter the loader. */
void find_exec_family(void) {
#define FIND(name) (void)NEXT(name);
  FAMILY(FIND)
}

/* The arguments of any of these functions, except the environment. */
struct launch {
  const char* path;
  char* const* words;
  int descriptor, flags;
  pid_t* process;
  const posix_spawn_file_actions_t* actions;
  const posix_spawnattr_t* attributes;
};

/* Defines `start_NAME`, which calls the real function with these arguments. */
#define STARTER(name, ...)                                           \
  static int start_##name(void* context, char* const* environment) { \
    const struct launch* launch = context;                           \
    return NEXT(name)(__VA_ARGS__);                                  \
  }
STARTER(execve, launch->path, launch->words, environment)
STARTER(execvpe, launch->path, launch->words, environment)
STARTER(fexecve, launch->descriptor, launch->words, environment)
STARTER(execveat, launch->descriptor, launch->path, launch->words, environment, launch->flags)
STARTER(posix_spawn, launch->process, launch->path, launch->actions, launch->attributes,
        launch->words, environment)
STARTER(posix_spawnp, launch->process, launch->path, launch->actions, launch->attributes,
        launch->words, environment)
#define LAUNCH(name, environment, ...) \
  start_program(start_##name, environment, &(struct launch){__VA_ARGS__})

/* The keys of ccache and sccache know no policy, so under an option nvcc starts in their place. */
static int start_program(int (*start)(void*, char* const*), char* const* environment,
                         struct launch* launch) {
  if (is_cache_before_nvcc(launch->path, launch->words, environment)) {
    launch->path = *++launch->words;
    start = start == start_posix_spawn || start == start_posix_spawnp ? start_posix_spawnp
                                                                      : start_execvpe;
  }
  return with_session(environment, start, launch);
}

KILN_EXPORT int execve(const char* path, char* const words[], char* const environment[]) {
  return LAUNCH(execve, environment, path, words);
}

KILN_EXPORT int execv(const char* path, char* const words[]) {
  return LAUNCH(execve, environ, path, words);
}

KILN_EXPORT int execvpe(const char* file, char* const words[], char* const environment[]) {
  return LAUNCH(execvpe, environment, file, words);
}

KILN_EXPORT int execvp(const char* file, char* const words[]) {
  return LAUNCH(execvpe, environ, file, words);
}

KILN_EXPORT int fexecve(int descriptor, char* const words[], char* const environment[]) {
  return LAUNCH(fexecve, environment, NULL, words, descriptor);
}

KILN_EXPORT int execveat(int folder, const char* path, char* const words[],
                         char* const environment[], int flags) {
  if (NEXT(execveat) != NULL) return LAUNCH(execveat, environment, path, words, folder, flags);
  errno = ENOSYS;
  return -1;
}

KILN_EXPORT int posix_spawn(pid_t* process, const char* path,
                            const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, char* const words[],
                            char* const environment[]) {
  return LAUNCH(posix_spawn, environment, path, words, 0, 0, process, actions, attributes);
}

KILN_EXPORT int posix_spawnp(pid_t* process, const char* file,
                             const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, char* const words[],
                             char* const environment[]) {
  return LAUNCH(posix_spawnp, environment, file, words, 0, 0, process, actions, attributes);
}

/* For execl and its kin, whose words end in a null pointer, which an environment may follow. */
static int launch_listed(int (*start)(void*, char* const*), int has_environment, const char* path,
                         const char* first, va_list rest) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char* word = first; word != NULL; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  char* words[count];
  for (size_t i = 0; i < count; ++i) words[i] = i == 0 ? (char*)first : va_arg(rest, char*);
  return start_program(start, has_environment ? va_arg(rest, char* const*) : environ,
                       &(struct launch){path, words});
}

#define DEFINE_LISTED(name, start, has_environment)                              \
  KILN_EXPORT int name(const char* path, const char* first, ...) {               \
    va_list rest;                                                                \
    va_start(rest, first);                                                       \
    const int result = launch_listed(start, has_environment, path, first, rest); \
    va_end(rest);                                                                \
    return result;                                                               \
  }
DEFINE_LISTED(execl, start_execve, 0)
DEFINE_LISTED(execle, start_execve, 1)
DEFINE_LISTED(execlp, start_execvpe, 0)

/* system and popen take no environment, so the process's own gets back what it has lost. */
static int adopt(void* unused, char* const* environment) {
  (void)unused;
  if (environment == environ) return 0;
  for (; *environment != NULL; ++environment) {
    const char* value = find_variable(environ, *environment);
    const char* equals = strchr(*environment, '=');
    if (equals != NULL && (value == NULL || strcmp(value, equals + 1) != 0)) {
      setenv(strndupa(*environment, equals - *environment), equals + 1, 1);
    }
  }
  return 0;
}

KILN_EXPORT int system(const char* command) {
  with_session(environ, adopt, NULL);
  return NEXT(system)(command);
}

KILN_EXPORT FILE* popen(const char* command, const char* mode) {
  with_session(environ, adopt, NULL);
  return NEXT(popen)(command, mode);
}
