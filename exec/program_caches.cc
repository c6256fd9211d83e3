#include "kiln/exec/program_caches.h"

#include "kiln/support/text.h"

namespace kiln::exec {

std::optional<std::string> CacheVariableFor(const std::string& name, const std::string& value,
                                            const std::string& stamp,
                                            const std::string& session_folder) {
  // A process that has dropped its parent's options must not use its parent's cache.
  if (stamp.empty() && !value.starts_with(session_folder)) return std::nullopt;
  if (name == "USE_PYTORCH_KERNEL_CACHE") return "0";
  return Fmt("{}/{}-{}", session_folder, Lower(name), stamp);
}

}  // namespace kiln::exec
