/* Preloaded into cicc, nvcc's front end, to hold it part-way through its input.
 *
 * cicc reads the file KILN_PARK_FILE as usual, up to the offset KILN_PARK_AT. There this library
 * writes one byte to the socket at descriptor 3, and forks once for each byte that it then reads.
 * The child goes on from that offset in whatever the file holds by then. The parent answers with 0
 * if the child succeeded. It ends when the socket closes, or stays silent for two minutes.
 *
 * The byte 1 asks for a child ahead of time, which goes on only after a further byte. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kSocket = 3, kIdleMilliseconds = 120000, kForkAhead = 1, kIdleStatus = 99 };
enum { kPageSize = 4096, kPagesAtOnce = 256, kPopulateWrite = 23 /* From Linux 5.14. */ };

static const char* input_path;
static int input = -1;
static off_t position;
static off_t park_at; /* 0 in a child. */

static int HasRequest(int milliseconds) {
  struct pollfd request = {kSocket, POLLIN, 0};
  return poll(&request, 1, milliseconds) == 1;
}

/* Negative if none comes. */
static int NextRequest(void) {
  unsigned char request = 0;
  return HasRequest(kIdleMilliseconds) && read(kSocket, &request, 1) == 1 ? request : -1;
}

/* Makes this child's own copy of each page of the range that is in use, until a request comes. */
static void CopyPages(char* start, const char* end) {
  for (; start < end && !HasRequest(0); start += kPagesAtOnce * kPageSize) {
    const size_t left = (size_t)(end - start) / kPageSize;
    const size_t count = left < kPagesAtOnce ? left : kPagesAtOnce;
    unsigned char is_resident[kPagesAtOnce];
    if (mincore(start, count * kPageSize, is_resident) != 0) return;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
      while (last < count && (is_resident[last] & 1) != 0) ++last;
      if (last > first)
        madvise(start + (first * kPageSize), (last - first) * kPageSize, kPopulateWrite);
    }
  }
}

/* The rest of a compile writes to half of cicc's heap, and the faults that copy those pages take a
 * quarter of its time. A child that waits has time to copy them first. No byte changes. */
static void CopyHeap(void) {
  static char maps[1 << 16];
  const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  size_t size = 0;
  for (ssize_t count = 0; (count = read(file, maps + size, sizeof(maps) - 1 - size)) > 0;) {
    size += (size_t)count;
  }
  close(file);
  char* rest = NULL;
  for (char* line = strtok_r(maps, "\n", &rest); line != NULL; line = strtok_r(NULL, "\n", &rest)) {
    void* start = NULL;
    void* end = NULL;
    const int is_anonymous = strstr(line, " rw-p 00000000 00:00 0") != NULL;
    if (is_anonymous && sscanf(line, "%p-%p", &start, &end) == 2) CopyPages(start, end);
  }
}

/* Returns only in a child. */
static void Serve(void) {
  for (char answer = 0; write(kSocket, &answer, 1) == 1;) {
    const int request = NextRequest();
    if (request < 0) break;
    const pid_t child = fork();
    if (child == 0) {
      if (request == kForkAhead) CopyHeap();
      if (request == kForkAhead && NextRequest() < 0) _exit(kIdleStatus);
      close(kSocket);
      close(input);
      input = open(input_path, O_RDONLY | O_CLOEXEC);
      if (input < 0) break;
      park_at = 0;
      return;
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) break;
    /* Such a child may have ended before it was asked, and its answer would be taken for another's.
     */
    if (!WIFEXITED(status) || WEXITSTATUS(status) == kIdleStatus) break;
    answer = (char)(status != 0);
  }
  _exit(1);
}

static ssize_t Read(void* cookie, char* buffer, size_t size) {
  (void)cookie;
  if (park_at != 0 && position == park_at) Serve();
  if (park_at != 0 && (off_t)size > park_at - position) size = (size_t)(park_at - position);
  const ssize_t count = pread(input, buffer, size, position);
  /* cicc would take a failure for the end of its input. */
  if (count < 0) _exit(1);
  position += count;
  return count;
}

/* cicc looks for a byte order mark, and then goes back to the start. */
static int Seek(void* cookie, off64_t* offset, int whence) {
  (void)cookie;
  const off_t target = *offset + (whence == SEEK_CUR ? position : 0);
  if (whence == SEEK_END || (park_at != 0 && target > park_at)) _exit(1);
  *offset = position = target;
  return 0;
}

static FILE* Open(const char* function, const char* path, const char* mode) {
  const char* wanted = getenv("KILN_PARK_FILE");
  const char* offset = getenv("KILN_PARK_AT");
  if (input_path != NULL || wanted == NULL || offset == NULL || strcmp(path, wanted) != 0) {
    FILE* (*real)(const char*, const char*) = NULL;
    *(void**)&real = dlsym(RTLD_NEXT, function);
    return real(path, mode);
  }
  input_path = wanted;
  park_at = strtoll(offset, NULL, 10);
  input = open(path, O_RDONLY | O_CLOEXEC);
  return fopencookie(NULL, mode, (cookie_io_functions_t){.read = Read, .seek = Seek});
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FILE* fopen(const char* path, const char* mode) { return Open("fopen", path, mode); }
FILE* fopen64(const char* path, const char* mode) { return Open("fopen64", path, mode); }
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
