/* Holds a front end, cicc or cudafe++, part-way through its input.
 *
 * It reads the file KILN_PARK_FILE as usual, up to the offset KILN_PARK_AT. There this library
 * writes one byte to the socket at descriptor 3, and forks once for each byte that it then reads.
 * The child goes on from that offset in whatever the file holds by then. The parent answers with 0
 * if the child succeeded. It ends when the socket closes, or stays silent for two minutes.
 *
 * The first byte that it writes is 1 if it has used the module's id already, and otherwise 0. The
 * byte 1 from Kiln asks for a child ahead of time, which goes on only after a further byte. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload.h"

enum { kSocket = 3, kIdleMilliseconds = 120000, kForkAhead = 1, kIdleStatus = 99 };
enum { kPopulateWrite = 23 /* From Linux 5.14. */, kCollapse = 25 /* From Linux 6.1. */ };
enum { kPagesAtOnce = 512 /* As many as a huge page holds on x86-64. */ };

static const char* input_path;
static char names_path[PATH_MAX];
static int input = -1;
static off_t position;
static off_t park_at; /* 0 in a child. */

static int has_request(int milliseconds) {
  struct pollfd request = {kSocket, POLLIN, 0};
  return poll(&request, 1, milliseconds) == 1;
}

/* Negative if none comes. */
static int next_request(void) {
  unsigned char request = 0;
  return has_request(kIdleMilliseconds) && read(kSocket, &request, 1) == 1 ? request : -1;
}

/* Replaces a range of the size and alignment of a huge page by a private huge page, if most of the
 * range is in use. That is faster than copying each small page, and so is the later work in it. */
static int copy_as_huge_page(char* start, const unsigned char* is_resident) {
  int resident = 0;
  for (int i = 0; i < kPagesAtOnce; ++i) resident += is_resident[i] & 1;
  /* The kernel leaves a shared huge page alone, until a write has split it. */
  return wants_huge_pages() && resident >= kPagesAtOnce / 4 * 3 &&
         madvise(start, getpagesize(), kPopulateWrite) == 0 &&
         madvise(start, (size_t)kPagesAtOnce * getpagesize(), kCollapse) == 0;
}

/* The rest of a compile writes to half of the heap, and the faults that copy those pages take a
 * quarter of its time. A child that waits copies them first, until a request comes. */
static void copy_pages(char* start, char* end) { /* NOLINT(readability-non-const-parameter) */
  const size_t page = getpagesize();
  for (size_t count = 0; start < end && !has_request(0); start += count * page) {
    count = kPagesAtOnce - ((size_t)start / page % kPagesAtOnce);
    if (count > (size_t)(end - start) / page) count = (size_t)(end - start) / page;
    unsigned char is_resident[kPagesAtOnce];
    if (mincore(start, count * page, is_resident) != 0) return;
    if (count == kPagesAtOnce && copy_as_huge_page(start, is_resident)) continue;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
      while (last < count && (is_resident[last] & 1) != 0) ++last;
      if (last > first) madvise(start + (first * page), (last - first) * page, kPopulateWrite);
    }
  }
}

/* Returns only in a child. */
static void serve(void) {
  if (!outputs_are_empty()) _exit(1);
  for (char answer = (char)has_used_module_id(); write(kSocket, &answer, 1) == 1;) {
    const int request = next_request();
    if (request < 0) break;
    const pid_t child = fork();
    if (child == 0) {
      if (request == kForkAhead) for_each_writable_range(copy_pages);
      if (request == kForkAhead && next_request() < 0) _exit(kIdleStatus);
      close(kSocket);
      close(input);
      input = open(input_path, O_RDONLY | O_CLOEXEC);
      if (input < 0 || !reopen_outputs()) break;
      set_source_names(names_path);
      park_at = 0;
      return;
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) break;
    /* Such a child may have ended before it was asked, so its answer could pass for another's. */
    if (!WIFEXITED(status) || WEXITSTATUS(status) == kIdleStatus) break;
    answer = (char)(status != 0);
  }
  _exit(1);
}

static ssize_t read_input(void* cookie, char* buffer, size_t size) {
  (void)cookie;
  if (park_at != 0 && position == park_at) serve();
  if (park_at != 0 && (off_t)size > park_at - position) size = (size_t)(park_at - position);
  const ssize_t count = pread(input, buffer, size, position);
  /* The front end would take a failure for the end of its input. */
  if (count < 0) _exit(1);
  position += count;
  return count;
}

/* The front end looks for a byte order mark, and then goes back to the start. */
static int seek_input(void* cookie, off64_t* offset, int whence) {
  (void)cookie;
  const off_t target = *offset + (whence == SEEK_CUR ? position : 0);
  if (whence == SEEK_END || (park_at != 0 && target > park_at)) _exit(1);
  *offset = position = target;
  return 0;
}

FILE* open_to_park(const char* path, const char* mode) {
  const char* wanted = getenv("KILN_PARK_FILE");
  const char* offset = getenv("KILN_PARK_AT");
  if (input_path != NULL || wanted == NULL || offset == NULL || strcmp(path, wanted) != 0) {
    return NULL;
  }
  input_path = wanted;
  park_at = strtoll(offset, NULL, 10);
  input = open(path, O_RDONLY | O_CLOEXEC);
  if (snprintf(names_path, sizeof(names_path), "%s.names", path) > 0) set_source_names(names_path);
  return fopencookie(NULL, mode, (cookie_io_functions_t){.read = read_input, .seek = seek_input});
}
