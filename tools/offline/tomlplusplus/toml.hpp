// The registry's module offers TOML++ under this name alone.
#include <toml++/toml.h>
