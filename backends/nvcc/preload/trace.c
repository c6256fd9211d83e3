/* Lists the programs that start, and each path that the host compiler reads or looks for in vain.
 * A record is 'R' (read) or 'A' (absent), a path and a NUL.
 *
 * It declares the C library's functions itself, since the headers define some of them inline. */
#include <errno.h>
#include <limits.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "preload.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-redundant-declaration) */
char* getenv(const char* name);
long syscall(long number, ...);

static int trace = -1;
static const char* source_copy;
static const char* source_as;
/* GCC opens a system header by its resolved path, which hides the links that lead to it. */
static char unresolved[PATH_MAX], resolved[PATH_MAX];

/* cicc's allocator opens files while it starts, so this must not enter the loader. */
static int open_directly(const char* path, int flags, int mode) {
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static void write_record(char kind, const char* path) {
  const struct iovec parts[] = {{&kind, 1}, {(void*)path, strlen(path) + 1}};
  /* A list with a gap would let a stale result into the cache. */
  if (writev(trace, parts, 2) != (ssize_t)parts[1].iov_len + 1) syscall(SYS_exit_group, 1);
}

void trace_lookup(const char* path, int is_found) {
  const int saved_errno = errno;
  if (trace >= 0 && (is_found || errno == ENOENT || errno == ENOTDIR)) {
    write_record(is_found ? 'R' : 'A', strcmp(path, resolved) == 0 ? unresolved : path);
  }
  errno = saved_errno;
}

/* A wrapper's own files, such as ccache's statistics, say nothing of the result. */
static int is_compiler_proper(const char* name) {
  const char* last_word = strrchr(name, '-') != NULL ? strrchr(name, '-') + 1 : name;
  return strncmp(name, "cc1", 3) == 0 || strstr(name, "clang") != NULL ||
         strcmp(last_word, "as") == 0;
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void start_trace(int count, char** words) {
  const char* path = getenv("KILN_TRACE_FILE");
  if (path != NULL) trace = open_directly(path, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
  if (trace >= 0) write_record('R', (const char*)getauxval(AT_EXECFN)); /* NOLINT(performance-*) */
  char program[PATH_MAX] = "";
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof(program) - 1);
  if (!is_compiler_proper(basename(program))) {
    if (trace >= 0) syscall(SYS_close, trace);
    trace = -1;
    return;
  }
  source_copy = getenv("KILN_SOURCE_COPY");
  source_as = source_copy != NULL ? getenv("KILN_SOURCE_AS") : NULL;
  for (int i = 1; source_as != NULL && i < count; ++i) {
    if (strcmp(words[i], source_copy) == 0) words[i] = (char*)source_as;
  }
}

static const char* true_path(const char* path) {
  return source_as != NULL && strcmp(path, source_as) == 0 ? source_copy : path;
}

KILN_EXPORT int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const int descriptor = open_directly(true_path(path), flags, has_mode ? va_arg(rest, int) : 0);
  va_end(rest);
  if ((flags & O_ACCMODE) == O_RDONLY) trace_lookup(true_path(path), descriptor >= 0);
  return descriptor;
}
KILN_EXPORT int open64(const char* path, int flags, ...) __attribute__((alias("open")));

/* Compilers drop a folder of headers that they do not find. */
#define DEFINE_PROBE(name, parameters, ...) \
  KILN_EXPORT int name parameters {         \
    FIND_NEXT(name);                        \
    const int result = next(__VA_ARGS__);   \
    if (result != 0) trace_lookup(path, 0); \
    return result;                          \
  }
DEFINE_PROBE(access, (const char* path, int mode), true_path(path), mode)
DEFINE_PROBE(stat, (const char* path, void* status), true_path(path), status)
DEFINE_PROBE(stat64, (const char* path, void* status), true_path(path), status)
DEFINE_PROBE(__xstat, (int version, const char* path, void* status), version, true_path(path),
             status)
DEFINE_PROBE(__xstat64, (int version, const char* path, void* status), version, true_path(path),
             status)

KILN_EXPORT char* __realpath_chk(const char* path, char* buffer, size_t size) {
  FIND_NEXT(__realpath_chk);
  char* result = next(path, buffer, size);
  if (trace >= 0 && result != NULL && strlen(path) < sizeof(unresolved)) {
    stpcpy(unresolved, path);
    stpcpy(resolved, result);
  }
  return result;
}
KILN_EXPORT char* realpath(const char* path, char* buffer) {
  return __realpath_chk(path, buffer, PATH_MAX);
}
KILN_EXPORT char* canonicalize_file_name(const char* path) { return realpath(path, NULL); }
/* NOLINTEND(bugprone-reserved-identifier, readability-redundant-declaration) */
