// Reads kernel facts from a cubin, with no GPU and no source.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"
#include "kiln/support/arch.h"
#include "kiln/support/text.h"

namespace kiln {

struct Cubin {
  struct Section {
    std::string_view name;
    std::string_view bytes;  // Empty for a section that only reserves memory.
    uint64_t size = 0;
  };

  Arch arch;
  std::vector<KernelInfo> kernels;
  Strings undefined;  // Functions that neither the cubin nor the driver supplies.
  std::vector<Section> sections;

  // Null if absent.
  const Section* Find(std::string_view name) const;
};

// The result points into `bytes`. Never reads outside them.
Result<Cubin> ReadCubin(std::string_view bytes);

}  // namespace kiln
