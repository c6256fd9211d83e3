// The environment's layers of the policy.
#pragma once

#include "kiln/config/setting.h"
#include "kiln/support/environment.h"

namespace kiln {

// `kiln exec` hands its own settings to its command in these two variables. Each holds triples of
// shell words: a name, a value, and the folder that paths in the value are relative to. The first
// has the options of --set, and the second the variables that `kiln exec` was started with.
inline constexpr const char* kSessionOptionsVariable = "KILN_EXEC_OPTIONS";
inline constexpr const char* kSessionVariablesVariable = "KILN_EXEC_VARIABLES";

// Whether the variable is one of those that `ReadVariables` may turn into an option.
bool IsPolicyVariable(std::string_view name);

// Adds the variables of a `kiln exec` above that the program has removed.
void RestoreSessionVariables(Environment& environment);
// What "~" stands for: the HOME of a `kiln exec` above, whatever the program has made of its own.
std::string HomeFolder(const Environment& environment);

// The value of kSessionVariablesVariable for a `kiln exec` that starts in `folder`.
std::string PackSessionVariables(const Environment& environment, const std::string& folder);

// Every KILN_ variable and, if asked, TVM's. An empty variable counts as unset. Paths are relative
// to `folder`, except in a variable that is still as `kiln exec` found it.
Result<RawSettings> ReadVariables(const Environment& environment, bool with_tvm,
                                  const std::string& folder = "");

}  // namespace kiln
