#include "kiln/backends/nvrtc/preamble/pch_log.h"

#include "kiln/support/text.h"

namespace kiln::nvrtc {

std::optional<SplitLog> SplitLog::At(const std::string& log, std::string_view verb,
                                     const std::string& file) {
  const size_t at = log.find(Fmt("{} precompiled header file \"{}\"\n", verb, file));
  if (at == std::string::npos) return std::nullopt;
  return SplitLog{log.substr(0, log.rfind('\n', at) + 1), log.substr(log.find('\n', at) + 1)};
}

std::string SplitLog::Joined() const {
  // NVRTC adds its hint about -diag-suppress to the first warning only.
  constexpr std::string_view kHint = "Remark: The warnings can be suppressed";
  std::string rest = body;
  if (const size_t at = rest.find(kHint); at != std::string::npos && Contains(preamble, kHint)) {
    rest.erase(at, rest.find("\n\n", at) + 2 - at);
  }
  return preamble + rest;
}

}  // namespace kiln::nvrtc
