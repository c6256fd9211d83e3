// Unpacks the container that nvcc writes with -fatbin.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

bool LooksLikeFatbin(std::string_view bytes);

// Its cubins and PTX. A compressed entry needs the system's libzstd or liblz4.
Result<std::vector<Artifact>> ReadFatbin(std::string_view bytes);

}  // namespace kiln
