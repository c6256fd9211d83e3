// Gives the kernels of one module different policies. The module is compiled to PTX under each
// policy, each kernel is taken from one of the results, and the whole is assembled once.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "kiln/support/result.h"
#include "kiln/support/text.h"

namespace kiln {

// Between the modules of a compile for several archs.
inline constexpr std::string_view kPtxSeparator = "\f";

// PTX from which ptxas makes, with neither flag, what it makes of `text` with `--fmad=false` unless
// `fuses`, and with `--maxrregcount=register_flag`.
Result<std::string> WithFlagsAsDirectives(std::string_view text, bool fuses,
                                          std::optional<int64_t> register_flag);

// Replaces kernels of `host` by those of `donor`, which is another compile of the same source.
// `kernels` are as `StableSymbol` gives them, and null stands for all. They bring their own copies
// of the functions that they call, and share the host's variables. The error says why that is
// unsafe.
Result<std::string> ReplaceKernels(std::string_view host, std::string_view donor,
                                   const std::set<std::string>* kernels);

}  // namespace kiln
