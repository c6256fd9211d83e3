/* Preloaded into cicc, nvcc's front end, to hold it part-way through its input.
 *
 * cicc reads the file KILN_PARK_FILE as usual, up to the offset KILN_PARK_AT. There this library
 * writes one byte to the socket at descriptor 3, and forks once for each byte that it then reads.
 * The child goes on from that offset in whatever the file holds by then. The parent answers with 0
 * if the child succeeded. It ends when the socket closes, or stays silent for two minutes. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kSocket = 3, kIdleMilliseconds = 120000 };

static const char* input_path;
static int input = -1;
static off_t position;
static off_t park_at; /* 0 in a child. */

/* Returns only in a child. */
static void Serve(void) {
  for (char answer = 0; write(kSocket, &answer, 1) == 1;) {
    struct pollfd request = {kSocket, POLLIN, 0};
    if (poll(&request, 1, kIdleMilliseconds) != 1 || read(kSocket, &answer, 1) != 1) break;
    const pid_t child = fork();
    if (child == 0) {
      close(kSocket);
      close(input);
      input = open(input_path, O_RDONLY | O_CLOEXEC);
      if (input < 0) break;
      park_at = 0;
      return;
    }
    int status = 1;
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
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
