#include "kiln/backends/plugin.h"

const kiln_plugin* kiln_plugin_entry(void) {
  static const kiln_plugin plugin = {sizeof(kiln_plugin), KILN_PLUGIN_ABI_VERSION + 1, NULL, 0};
  return &plugin;
}
