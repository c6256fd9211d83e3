/* The front ends open their files by fopen. Here they wait for one another, and keep track of the
 * files that a fork needs anew. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

enum { kMostOutputs = 8, kPollMicroseconds = 2000 };

static struct output {
  FILE* stream;
  char path[PATH_MAX];
} outputs[kMostOutputs];
static int has_lost_track;
static int module_id_is_used;

static int ends_with(const char* text, const char* end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static struct output* find_output(const FILE* stream) {
  for (struct output* each = outputs; each < outputs + kMostOutputs; ++each) {
    if (each->stream == stream) return each;
  }
  return NULL;
}

int has_used_module_id(void) { return module_id_is_used; }

int outputs_are_empty(void) {
  for (const struct output* each = outputs; each < outputs + kMostOutputs; ++each) {
    if (each->stream != NULL && lseek(fileno(each->stream), 0, SEEK_CUR) != 0) return 0;
  }
  return !has_lost_track;
}

int reopen_outputs(void) {
  for (const struct output* each = outputs; each < outputs + kMostOutputs; ++each) {
    if (each->stream == NULL) continue;
    const int file = open(each->path, O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (file < 0 || dup2(file, fileno(each->stream)) < 0) return 0;
    close(file);
  }
  return 1;
}

/* The id is short, so one write puts all of it there. */
static void await_module_id(const char* path) {
  for (char first = 0;; usleep(kPollMicroseconds)) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    const ssize_t count = read(file, &first, 1);
    close(file);
    if (count != 0) return;
  }
}

static FILE* open_stream(__typeof__(&fopen) real, const char* path, const char* mode) {
  const int is_front_end = getenv("KILN_OVERLAP") != NULL;
  if (is_front_end && ends_with(path, ".module_id")) {
    module_id_is_used = 1;
    if (mode[0] == 'r') await_module_id(path);
  }
  FILE* stream = open_to_park(path, mode) ?: real(path, mode);
  if (mode[0] == 'r') trace_lookup(path, stream != NULL);
  if (is_front_end && mode[0] != 'r' && stream != NULL) {
    struct output* unused = find_output(NULL);
    has_lost_track = has_lost_track || unused == NULL;
    if (unused != NULL && snprintf(unused->path, PATH_MAX, "%s", path) > 0) unused->stream = stream;
  }
  return stream;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
KILN_EXPORT FILE* fopen(const char* path, const char* mode) {
  FIND_NEXT(fopen);
  return open_stream(next, path, mode);
}

KILN_EXPORT FILE* fopen64(const char* path, const char* mode) {
  FIND_NEXT(fopen64);
  return open_stream(next, path, mode);
}

/* cicc has written all of the host's stub but its last line when it closes this file, and only then
 * does its optimiser start. An empty file tells Kiln. */
KILN_EXPORT int fclose(FILE* stream) {
  FIND_NEXT(fclose);
  struct output* output = stream != NULL ? find_output(stream) : NULL;
  const int result = next(stream);
  if (output == NULL) return result;
  output->stream = NULL;
  char mark[PATH_MAX + sizeof(".closed")];
  if (ends_with(output->path, ".cudafe1.c") && fflush(NULL) == 0) {
    stpcpy(stpcpy(mark, output->path), ".closed");
    close(open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  }
  return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
