// What must hold of an input before a vendor sees it, and of an output before a host does.
#pragma once

#include <string>
#include <string_view>

#include "kiln/codegen/execute/trace.h"
#include "kiln/config/policy.h"

namespace kiln {

// Also drops a byte order mark and trailing NULs from text, and applies the option `name`.
Status CheckAndClean(Source& source, const Policy& policy);

// Success must mean a usable image: not empty, no kernel lost, no symbol undefined.
Result<Artifact::Contents> CheckOutput(const Unit& unit, const Trace& trace);

// NVRTC and nvcc write paths into PTX unescaped. If one may be why the log has a syntax error, a
// line that names it.
std::string BlamePaths(std::string_view log, const Job& job, const Policy& policy);

// Some tools report an error only in their log.
bool HoldsError(std::string_view log);

// Cuts the middle out of a log that is over the limit; 0 is none.
std::string Shorten(const std::string& log, size_t limit);

}  // namespace kiln
