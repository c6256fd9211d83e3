// Reads kernel facts from a cubin, with no GPU and no source.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"
#include "kiln/artifact/symbol.h"
#include "kiln/support/arch.h"
#include "kiln/support/text.h"

namespace kiln {

inline constexpr uint16_t kCudaMachine = 190;  // In an ELF header.

struct Cubin {
  struct Section {
    std::string_view name;
    std::string_view bytes;  // Empty for a section that only reserves memory.
    uint64_t size = 0;
  };

  Arch arch;
  std::vector<KernelInfo> kernels;
  Strings undefined;  // Functions that neither the cubin nor the driver supplies.
  std::vector<Symbol> symbols;
  Strings kernels_with_setmaxnreg;         // Only where ptxas has kept that instruction.
  std::map<std::string, uint32_t> spills;  // A kernel's instructions that spill or refill.
  std::vector<Section> sections;           // Sorted by name.

  // Null if absent.
  const Section* Find(std::string_view name) const;
};

// The result points into `bytes`. Never reads outside them.
Result<Cubin> ReadCubin(std::string_view bytes);

// Whether the driver links this function in when it loads a module, as it does vprintf.
bool DriverSupplies(std::string_view name);

// Of any 64-bit ELF file, sorted by name.
Result<std::vector<Cubin::Section>> ReadElfSections(std::string_view bytes);

// Of the toolkit that made the cubin, such as 13000. It is 0 if the cubin does not say; those of
// CUDA 13 do.
int ToolkitVersionOf(std::string_view cubin);

}  // namespace kiln
