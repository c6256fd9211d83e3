// Behind kiln_kernel_test: budget MAX_REGISTERS MAX_SHARED_BYTES BUNDLE
#include <iostream>

#include "kiln/artifact/bundle.h"
#include "kiln/support/text.h"

int main(int count, char** words) {
  const kiln::Result<kiln::Bundle> bundle =
      count == 4 ? kiln::Bundle::FromFile(words[3]) : kiln::Invalid("it takes three arguments");
  if (!bundle) {
    std::cerr << "error: " << bundle.error().message << "\n";
    return 2;
  }
  const int64_t registers = kiln::ParseInteger(words[1]).value_or(0);
  const int64_t shared = kiln::ParseInteger(words[2]).value_or(0);
  std::cout << bundle->policy();
  bool all_fit = true;
  for (const kiln::Artifact& image : bundle->images()) {
    if (image.format() == kiln::Format::kPtx) {
      std::cout << "error: " << image.arch() << " has no registers yet; name an sm_ arch\n";
      all_fit = false;
    }
    for (const kiln::KernelInfo& kernel : image.kernels()) {
      const bool fits = kernel.registers <= registers && kernel.shared_bytes <= shared;
      all_fit = all_fit && fits;
      std::cout << kiln::Fmt("{}{} for {}: {} of {} registers, {} of {} shared bytes\n",
                             fits ? "" : "error: over budget: ", kernel.name, image.arch(),
                             kernel.registers, registers, kernel.shared_bytes, shared);
    }
  }
  return all_fit ? 0 : 1;
}
