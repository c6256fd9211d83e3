// What an nvcc compile depends on, from the make rule that its preprocessor writes.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/common/step.h"

namespace kiln::nvcc {

// Reports the headers of `rule` outside `temp`, and each place in the user's `folders` where a new
// file would shadow one. Reports the compile as uncacheable where that cannot be known.
void ReportDependencies(const Step& step, std::string_view rule, Strings folders,
                        const std::string& temp, int64_t started_ns);

// Reports the files that `flags` pass on to another tool as @FILE.
void ReportResponseFiles(const Step& step, const Strings& flags);

}  // namespace kiln::nvcc
