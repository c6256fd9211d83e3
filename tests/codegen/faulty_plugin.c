/* A backend that misbehaves as its input says, the way vendors' libraries have been seen to. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kiln/backends/plugin.h"

static int says(const kiln_step* step, const char* word) {
  return strstr(step->inputs[0]->data, word) != NULL;
}

static void count_run(kiln_step* step) {
  const char* path = step->option(step, "tally", 0);
  FILE* file = path != NULL ? fopen(path, "a") : NULL;
  step->report(step, KILN_REPORT_HONOURED, "tally");
  if (file == NULL) return;
  fprintf(file, "%d\n", getpid());
  fclose(file);
}

static int run(kiln_step* step, void* state) {
  static char* volatile hoard;
  (void)state;
  step->report(step, KILN_REPORT_FLAG, "--as-told");
  step->temp_dir(step);
  count_run(step);
  if (says(step, "print")) puts("stray words");
  if (says(step, "slow")) usleep(100000);
  if (says(step, "trust")) step->report(step, KILN_REPORT_WORK_FILE, "file");
  if (says(step, "crash")) raise(SIGABRT);
  if (says(step, "damaged") && step->work_dir != NULL) raise(SIGBUS);
  if (says(step, "exit")) exit(3);
  while (says(step, "hang")) pause();
  while (says(step, "hog") && (hoard = malloc(1 << 20)) != NULL) {
    memset(hoard, 1, 1 << 20);
    usleep(500);
  }
  if (says(step, "leak")) {
    hoard = malloc(450 << 20);
    if (hoard != NULL) memset(hoard, 1, 450 << 20);
  }
  if (says(step, "fail")) return KILN_STEP_FAILED;
  if (says(step, "complain")) step->report(step, KILN_REPORT_LOG, "error: but carrying on\n");
  if (says(step, "lose")) step->report(step, KILN_REPORT_KERNEL, "lost");
  const char* ptx = says(step, "empty") ? "" : ".version 8.0 .target sm_90 .entry k() { ret; }";
  step->add_output(step, ptx, strlen(ptx));
  return KILN_STEP_DONE;
}

static const kiln_option_spec tally = {sizeof(tally), "tally", KILN_OPTION_TEXT, NULL,
                                       "A file that gets the process's id for each run."};
static const kiln_option_spec* const options[] = {&tally};
static const kiln_backend faulty = {
    .struct_size = sizeof(faulty),
    .name = "faulty",
    .reads = KILN_FORMAT_CUDA,
    .writes = KILN_FORMAT_PTX,
    .options = options,
    .option_count = 1,
    .run = run,
};
static const kiln_backend* const backends[] = {&faulty};

const kiln_plugin* kiln_plugin_entry(void) {
  static const kiln_plugin plugin = {sizeof(plugin), KILN_PLUGIN_ABI_VERSION, backends, 1};
  return &plugin;
}
