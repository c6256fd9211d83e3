{ global: kiln_plugin_entry; local: *; };
