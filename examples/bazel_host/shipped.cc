#include <iostream>

#include "kernels.h"
#include "kiln/runtime/module.h"

int main() {
  const kiln::Result<kiln::Bundle> bundle = kiln::Bundle::Parse(kernels_bundle());
  if (!bundle) return 1;
  std::cout << bundle->images().size() << " images under\n" << bundle->policy();
  const kiln::Result<kiln::Module> module = kiln::Module::Load(*bundle);
  std::cout << (module ? "loaded" : "not loaded: " + module.error().message) << "\n";
}
