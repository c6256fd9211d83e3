/* Starts a program under qemu-user if it is for aarch64, and directly if not. qemu's -execve sends
 * each new program here, so the kernel needs no binfmt_misc entry.
 *
 *     launcher [-0 NAME] PROGRAM ARGUMENT...
 *
 * It is linked statically, since LD_PRELOAD may name a library for aarch64. It finds qemu and the
 * sysroot from its own place, since Kiln gives its tools few variables.
 */
#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_for_aarch64(const char* path) {
  Elf64_Ehdr header = {0};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  return file >= 0 && read(file, &header, sizeof(header)) == sizeof(header) &&
         memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AARCH64;
}

int main(int count, char** words) {
  const int has_name = count > 3 && strcmp(words[1], "-0") == 0;
  char** command = words + (has_name ? 3 : 1);
  char* program = command[0];
  if (program == NULL) return 2;
  char* name = has_name ? words[2] : program;

  char preload[PATH_MAX] = "", self[PATH_MAX] = "", folder[PATH_MAX] = "";
  snprintf(preload, sizeof(preload), "LD_PRELOAD=%s", getenv("LD_PRELOAD") ?: "");
  const int has_preload = getenv("LD_PRELOAD") != NULL;
  unsetenv("LD_PRELOAD");
  if (!is_for_aarch64(program)) {
    command[0] = name;
    execv(program, command);
  } else if (realpath("/proc/self/exe", self) != NULL && realpath(self, folder) != NULL) {
    char qemu[2 * PATH_MAX], sysroot[2 * PATH_MAX];
    const char* home = dirname(folder);
    snprintf(qemu, sizeof(qemu), "%s/qemu-execve-aarch64", home);
    snprintf(sysroot, sizeof(sysroot), "%s/../aarch64-conda-linux-gnu/sysroot", home);
    char* start[] = {qemu,
                     "-execve",
                     self,
                     "-L",
                     sysroot,
                     "-0",
                     name,
                     has_preload ? "-E" : "-U",
                     has_preload ? preload : "LD_PRELOAD"};
    const size_t size = sizeof(start) / sizeof(*start);
    char* all[size + count];
    memcpy((void*)all, (void*)start, sizeof(start));
    memcpy((void*)(all + size), (void*)command, (words + count + 1 - command) * sizeof(char*));
    execv(qemu, all);
  }
  perror(program);
  return 127;
}
