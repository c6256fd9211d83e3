// Gives a program what nvcc would have given it, once NVRTC's errors show that it needs that.
// So source that NVRTC takes as it is meets none of this.
#pragma once

#include <optional>
#include <string>

#include "kiln/backends/nvrtc/library/library.h"

namespace kiln::nvrtc {

// `program` with the host's headers, the names that nvcc supplies unasked, unannotated functions
// and __int128. Nothing if the failure's `log` asks for nothing that the program lacks.
std::optional<Program> MoreLikeNvcc(const Step& step, const Program& program,
                                    const std::string& log);

// What the failed source seems to have that only nvcc takes, or "".
std::string NeedForNvcc(const std::string& log);

// Whether the failure is the front end's, whose dialect is narrower than nvcc's.
bool NvccMayTakeIt(const Step& step, const std::string& log);

}  // namespace kiln::nvrtc
