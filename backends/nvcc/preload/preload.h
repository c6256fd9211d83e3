/* What the files of libkiln_parking.so share. The nvcc backend preloads that library into the
 * programs of a compile, and tells it by variables what to do there:
 *
 *   KILN_TRACE_FILE                   trace.c lists what the host compiler runs and looks for.
 *   KILN_SOURCE_COPY, KILN_SOURCE_AS  trace.c makes a copy of a source seem to lie elsewhere.
 *   KILN_HUGE_PAGES                   huge_pages.c asks for huge pages for large blocks of memory.
 *   KILN_OVERLAP                      streams.c lets a front end run beside the other steps.
 *   KILN_PARK_FILE, KILN_PARK_AT      parking.c holds a front end part-way through its input. */
#ifndef KILN_BACKENDS_NVCC_PRELOAD_PRELOAD_H_
#define KILN_BACKENDS_NVCC_PRELOAD_PRELOAD_H_

#include <dlfcn.h>
#include <stdio.h>

#define KILN_EXPORT __attribute__((visibility("default")))

/* Declares `next`, the function that this library's definition of `name` hides. */
#define FIND_NEXT(name)            \
  static __typeof__(&(name)) next; \
  if (next == NULL) *(void**)&next = dlsym(RTLD_NEXT, #name)

/* trace.c */

/* Lists an attempt to read a file, if this process is traced. It leaves errno alone. */
void trace_lookup(const char* path, int is_found);

/* huge_pages.c */

int wants_huge_pages(void);

/* streams.c */

/* Whether the front end has made or read the module's id, which derives from its source's path. */
int has_used_module_id(void);
/* Whether nothing has reached the files that are open for writing. */
int outputs_are_empty(void);
/* Gives a forked front end new files under the same names. Returns 0 on failure. */
int reopen_outputs(void);

/* parking.c */

/* A stream that parks the process, if `path` is the input to park in. Otherwise null. */
FILE* open_to_park(const char* path, const char* mode);

/* memory.c */

/* Calls `visit` for each range of the process's private, writable memory. */
void for_each_writable_range(void (*visit)(char* start, char* end));
/* Replaces the placeholders in the front end's arguments by the names in this file, wherever the
 * front end has copied them. A later call replaces those names again. */
void set_source_names(const char* path);

#endif /* KILN_BACKENDS_NVCC_PRELOAD_PRELOAD_H_ */
