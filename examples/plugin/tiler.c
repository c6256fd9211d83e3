/* A backend that defines TILE at the top of CUDA source, from an option of its own. Kiln routes
 * what it writes on to a compiler. docs/plugins.md goes through it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kiln/backends/plugin.h"

static int run(kiln_step* step, void* state) {
  (void)state;
  const kiln_file* input = step->inputs[0];
  const char* size = step->option(step, "tile_size", 0);
  if (size[0] == '-' || size[0] == '0') {
    step->report(step, KILN_REPORT_LOG, "tile_size must be positive");
    return KILN_STEP_BAD_OPTION;
  }
  const size_t room = input->size + strlen(size) + 32;
  char* text = malloc(room);
  if (text == NULL) return KILN_STEP_FAILED;
  const int length = snprintf(text, room, "#define TILE %s\n#line 1\n%s", size, input->data);
  step->add_output(step, text, (size_t)length);
  free(text);
  step->report(step, KILN_REPORT_HONOURED, "tile_size");
  return KILN_STEP_DONE;
}

static const kiln_option_spec tile_size = {
    .struct_size = sizeof(kiln_option_spec),
    .name = "tile_size",
    .type = KILN_OPTION_INTEGER,
    .default_value = "32",
    .help = "The value of the macro TILE.",
};
static const kiln_option_spec* const options[] = {&tile_size};

static const kiln_backend tiler = {
    .struct_size = sizeof(kiln_backend),
    .name = "tiler",
    .description = "defines TILE in CUDA source",
    .reads = KILN_FORMAT_CUDA,
    .writes = KILN_FORMAT_CUDA,
    .options = options,
    .option_count = 1,
    .run = run,
    .traits = KILN_BACKEND_SURVIVES_FAILURE | KILN_BACKEND_READS_VARIABLES_BY_STEP,
};
static const kiln_backend* const backends[] = {&tiler};

const kiln_plugin* kiln_plugin_entry(void) {
  static const kiln_plugin plugin = {sizeof(kiln_plugin), KILN_PLUGIN_ABI_VERSION, backends, 1};
  return &plugin;
}
