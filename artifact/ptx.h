// Reads the header and the kernel signatures of PTX, and edits their register directives.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"
#include "kiln/support/arch.h"
#include "kiln/support/text.h"

namespace kiln {

struct Ptx {
  struct Entry {
    KernelInfo info;
    uint32_t min_blocks = 1;      // .minnctapersm
    uint32_t register_limit = 0;  // .maxnreg; 0 for none.
    size_t limit_offset = 0;      // Where its number stands, or else where the body starts.
    size_t limit_size = 0;
  };

  std::string version;  // "8.0"
  Arch arch;
  std::vector<Entry> entries;
};

bool LooksLikePtx(std::string_view bytes);
// Without a byte order mark or trailing NULs.
std::string_view PtxText(std::string_view bytes);
Result<Ptx> ReadPtx(std::string_view text);

// Gives the named kernels, or all if `kernels` is null, a `.maxnreg` of at most `cap`. The limit
// is never above what the kernel's own directives allow, since ptxas would then use the surplus.
Result<std::string> CapRegisters(std::string_view text, uint32_t cap, const Strings* kernels);

// Under float32's ftz, LLVM and libNVVM also flush halves, which source never does. This takes .ftz
// off their instructions, outside inline assembly.
std::string KeepHalfSubnormals(std::string_view text);

// The newest PTX version that a toolkit or driver such as 12080 reads.
std::string NewestPtxVersion(int cuda_version);

}  // namespace kiln
