/* The programs around nvcc in a build: those that keep its objects could defeat an option. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "preload.h"

static int is_one_of(const char* path, const char* first, const char* second) {
  const char* name = basename(path);
  return strcmp(name, first) == 0 || strcmp(name, second) == 0;
}

static int names_nvcc(const char* word) { return word != NULL && is_one_of(word, "nvcc", "nvcc"); }

int is_cache_before_nvcc(const char* path, char* const words[], char* const environment[]) {
  return path != NULL && is_one_of(path, "ccache", "sccache") && words != NULL &&
         words[0] != NULL && names_nvcc(words[1]) && may_have_options(environment);
}

/* make has returned to its first folder by the time that it exits. */
static char build_folder[PATH_MAX];

static void follow_folder(const char* folder) {
  char joined[2 * PATH_MAX];
  const char* base = *folder == '/' ? "" : build_folder;
  if (snprintf(joined, sizeof(joined), "%s/%s", base, folder) < 0 ||
      realpath(joined, build_folder) == NULL) {
    *build_folder = '\0';
  }
}

static void check_build_folder(void) {
  if (chdir(build_folder) != 0) return;
  __typeof__(&kiln_client_check_build_folder) check = CLIENT(kiln_client_check_build_folder);
  if (check != NULL && !check()) _exit(1);
}

static void watch_build(int count, char** words) {
  /* make runs itself for each part of a build. */
  if (find_variable(environ, "MAKELEVEL") != NULL || !may_have_options(environ)) return;
  if (getcwd(build_folder, sizeof(build_folder)) == NULL) return;
  for (int i = 1; i < count; ++i) {
    if (is_one_of(words[i - 1], "-C", "--directory")) follow_folder(words[i]);
    if (strncmp(words[i], "-C", 2) == 0 && words[i][2] != '\0') follow_folder(words[i] + 2);
    if (strncmp(words[i], "--directory=", 12) == 0) follow_folder(words[i] + 12);
    if (is_one_of(words[i], "--version", "--help") || is_one_of(words[i], "-t", "-n")) return;
  }
  (void)atexit(check_build_folder);
}

void notice_build_tool(int count, char** words) {
  char program[PATH_MAX];
  const ssize_t size = readlink("/proc/self/exe", program, sizeof(program) - 1);
  if (size <= 0 || count < 1) return;
  program[size] = '\0';
  if (is_one_of(program, "ninja", "ninja-build") || is_one_of(program, "make", "gmake")) {
    watch_build(count, words);
  }
  /* ccache may also be reached by a link that is called nvcc, or stand before a wrapper of it. */
  for (int i = 0; i < count && is_one_of(program, "ccache", "ccache"); ++i) {
    const char* extension = strrchr(words[i], '.') ?: "";
    const int is_cuda = strstr(basename(words[i]), "nvcc") != NULL || strcmp(extension, ".cu") == 0;
    if (is_cuda && may_have_options(environ)) setenv("CCACHE_DISABLE", "1", 1);
  }
  /* A ptxas that nvcc starts belongs to a call that Kiln has been offered already. */
  const int is_ptxas = is_one_of(program, "ptxas", "ptxas-blackwell") && count > 2 &&
                       find_variable(environ, "_THERE_") == NULL;
  if (!names_nvcc(program) && !is_ptxas) return;
  __typeof__(&kiln_client_program) answer = CLIENT(kiln_client_program);
  /* nvcc finds its toolkit by the path that it was started by. */
  const char* path = (const char*)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
  if (answer != NULL) {
    answer(!is_ptxas, names_nvcc(path) && strchr(path, '/') != NULL ? path : program, count, words);
  } else if (!kiln_exec_report_bypass(basename(program), "Kiln's client cannot be loaded")) {
    _exit(1);
  }
}

void notice_prebuilt_module(const char* path) {
  const int is_prebuilt = strstr(path, "/flashinfer_jit_cache") != NULL ||
                          strstr(path, "/flashinfer/data/aot/") != NULL;
  if (is_prebuilt && !kiln_exec_report_bypass(path, "FlashInfer loads a prebuilt module")) _exit(1);
}
