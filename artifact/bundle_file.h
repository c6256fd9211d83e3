// The bytes of a bundle, as docs/bundles.md describes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

using ModuleImages = std::vector<std::vector<Artifact>>;

bool LooksLikeBundle(std::string_view bytes);
Result<ModuleImages> ReadBundleFile(std::string_view bytes);
// One module is written as version 1, which every release reads.
std::string WriteBundleFile(const ModuleImages& modules);

}  // namespace kiln
