// kiln.toml: options at the top level, and [backend.NAME] tables for one backend's.
#pragma once

#include <string>
#include <string_view>

#include "kiln/config/setting.h"
#include "kiln/support/environment.h"

namespace kiln {

// `path` is for origins, and for the paths in the file.
Result<RawSettings> ParseConfigFile(std::string_view text, const std::string& path);

// Reads `named`, else the file that KILN_CONFIG names, else kiln/kiln.toml in the user's config
// folder if it is there. Never looks in the working folder. `path` receives the file's path.
Result<RawSettings> ReadConfigFile(const std::string& named, const Environment& environment,
                                   std::string& path);

}  // namespace kiln
