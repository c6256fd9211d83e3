/* A front end is told its source's name and path when it starts, and derives the module's id from
 * them near its end. So that a fork can compile a file of another name, Kiln starts the front end
 * with long placeholders, and this code writes the names over them. Kiln checks the id afterwards.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload.h"

/* A placeholder is this start, the digit 0 or 1, and tildes. parking/source_names.cc makes them. */
#define PLACEHOLDER_START "kiln-placeholder-"
enum { kPlaceholderSize = 1000, kNameCount = 2, kMostCopies = 64 };

static struct {
  char* place;
  int name;
} copies[kMostCopies];
static int copy_count = -1;
/* What each copy holds: a name, a NUL, and what is left of the placeholder's room. */
static char current[kNameCount][kPlaceholderSize];

static size_t read_file(const char* path, char* text, size_t room) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  size_t size = 0;
  for (ssize_t count = 0; (count = read(file, text + size, room - size)) > 0;) size += count;
  close(file);
  return size;
}

void for_each_writable_range(void (*visit)(char* start, char* end)) {
  static char maps[1 << 17];
  maps[read_file("/proc/self/maps", maps, sizeof(maps) - 1)] = '\0';
  char* rest = NULL;
  for (char* line = strtok_r(maps, "\n", &rest); line != NULL; line = strtok_r(NULL, "\n", &rest)) {
    void* start = NULL;
    void* end = NULL;
    const int is_anonymous = strstr(line, " rw-p 00000000 00:00 0") != NULL;
    if (is_anonymous && sscanf(line, "%p-%p", &start, &end) == 2) visit(start, end);
  }
}

static void find_copies(char* start, char* end) {
  const size_t size = strlen(PLACEHOLDER_START);
  for (; (start = memmem(start, end - start, PLACEHOLDER_START, size)) != NULL; start += size) {
    if (end - start < kPlaceholderSize || copy_count == kMostCopies) return;
    const int name = start[size] - '0';
    if (name < 0 || name >= kNameCount || start[kPlaceholderSize - 1] != '~') continue;
    copies[copy_count].place = start;
    copies[copy_count++].name = name;
  }
}

void set_source_names(const char* path) {
  char names[kNameCount][kPlaceholderSize];
  if (read_file(path, names[0], sizeof(names)) != sizeof(names)) return;
  const int is_first = copy_count < 0;
  if (is_first) {
    copy_count = 0;
    for_each_writable_range(find_copies);
  }
  for (int i = 0; i < copy_count; ++i) {
    /* Memory that the front end has freed may hold something else by now. */
    unsigned char is_mapped[2];
    char* page = copies[i].place - ((size_t)copies[i].place % getpagesize());
    if (mincore(page, copies[i].place + kPlaceholderSize - page, is_mapped) == 0 &&
        (is_first || memcmp(copies[i].place, current[copies[i].name], kPlaceholderSize) == 0)) {
      memcpy(copies[i].place, names[copies[i].name], kPlaceholderSize);
    }
  }
  memcpy(current, names, sizeof(names));
}
