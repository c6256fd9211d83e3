// The kernels that `kiln bisect` chooses among, and the config files that it writes for them.
#pragma once

#include <vector>

#include "kiln/codegen/log/request_log.h"
#include "kiln/config/setting.h"

namespace kiln::cli {

inline constexpr std::string_view kRulesHeading = "# Written by kiln bisect";

struct Suspect {
  // It matches this kernel alone.
  std::string Pattern() const;

  NamedKernel kernel;
  // Its source is not the same in each run, so it stands for every kernel of its name.
  bool digest_varies = false;
};

// Every kernel in the logs of some runs, in the order in which they were first compiled.
std::vector<Suspect> SuspectsIn(const std::vector<std::vector<LogLine>>& logs);

// The suspect's name if that matches no other, since a name survives an edit of the source.
std::string ShortestPattern(const Suspect& suspect, const std::vector<Suspect>& all);

// A table with these settings for each pattern.
std::string RulesText(const Strings& patterns, const std::vector<Setting>& settings);

// The line by which a config file keeps the settings of the one at `path`; nothing for "".
std::string ExtendsLine(const std::string& path);

}  // namespace kiln::cli
