/* A backend that is built against plugin.h as it was first released. It defines two macros from the
 * environment, which it reads in both the ways that it can. */
#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(kiln_step* step, void* state) {
  (void)state;
  const char* by_step = "";
  const char* entry = NULL;
  for (size_t i = 0; (entry = step->variable(step, i)) != NULL; ++i) {
    if (strncmp(entry, "BY_STEP=", 8) == 0) by_step = entry + 8;
  }
  char text[4096];
  const int size = snprintf(text, sizeof(text), "#define BY_STEP %s\n#define BY_GETENV %s\n%s",
                            by_step, getenv("BY_GETENV"), step->inputs[0]->data);
  step->add_output(step, text, (size_t)size);
  step->report(step, KILN_REPORT_WARNING, "the plugin's own words");
  return KILN_STEP_DONE;
}

/* What follows the backend is no part of it, and Kiln would crash on reading it as later fields. */
static const struct {
  kiln_backend backend;
  size_t beyond[4];
} first = {{.struct_size = sizeof(kiln_backend),
            .name = "first",
            .reads = KILN_FORMAT_CUDA,
            .writes = KILN_FORMAT_CUDA,
            .run = run},
           {1000, 1, 1, 1}};
static const kiln_backend* const backends[] = {&first.backend};

const kiln_plugin* kiln_plugin_entry(void) {
  static const kiln_plugin plugin = {sizeof(plugin), KILN_PLUGIN_ABI_VERSION, backends, 1};
  return &plugin;
}
