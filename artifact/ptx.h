// Reads the header and the kernel signatures of PTX, and edits its directives.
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
    // It has that instruction, or it calls functions and one of the module's has.
    bool uses_setmaxnreg = false;
  };

  std::string version;  // "8.0"
  Arch arch;
  std::vector<Entry> entries;
};

bool LooksLikePtx(std::string_view bytes);
// Without a byte order mark or trailing NULs.
std::string_view PtxText(std::string_view bytes);
// The offsets of parameters differ between archs. They are those on a `device` such as 90, or by
// default on the module's own target.
Result<Ptx> ReadPtx(std::string_view text, int device = 0);

// Gives the named kernels, or all if `kernels` is null, a `.maxnreg` of at most `cap`. The limit
// is never above what the kernel's own directives allow, since ptxas would then use the surplus.
// A kernel that uses setmaxnreg stays as it is: with fewer registers it would wait for more
// forever.
Result<std::string> CapRegisters(std::string_view text, uint32_t cap, const Strings* kernels);

// The warning for such a kernel.
std::string WhyCapDoesNotHold(std::string_view kernel, int64_t cap);

// Under float32's ftz, LLVM and libNVVM also flush halves, which source never does, and write
// .ftz for bfloat16, which PTX does not have. This takes it off both, outside inline assembly.
std::string KeepHalfSubnormals(std::string_view text);

// ptxas does not optimise a module whose .target line says "debug". This takes that word out.
std::string WithoutDebugTarget(std::string_view text);

// The end of the text that holds only debug information: `.file` directives, which name the
// sources by their paths, and DWARF's sections. Empty if there is none.
std::string_view DebugTail(std::string_view text);

// With another number in its `.version` line, or another arch in its `.target` line.
std::string WithVersion(std::string_view text, std::string_view version);
std::string WithTarget(std::string_view text, std::string_view arch);

// Of versions such as "8.7".
bool IsLaterVersion(std::string_view version, std::string_view than);

// The newest PTX version that a toolkit or driver such as 12080 reads.
std::string NewestPtxVersion(int cuda_version);

}  // namespace kiln
