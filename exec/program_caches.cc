#include "kiln/exec/program_caches.h"

#include "kiln/support/text.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

constexpr std::string_view kPolicyFolder = "/kiln-policy-";

// Where the program keeps its builds unless its variable says otherwise. Empty for a cache that is
// no build folder.
std::string UsualBuildFolder(const std::string& name, const Environment& environment) {
  const std::string caches = Variable(environment, "HOME") + "/.cache";
  if (name == "FLASHINFER_WORKSPACE_BASE") return caches + "/flashinfer";
  if (name == "TVM_FFI_CACHE_DIR") return caches + "/tvm-ffi";
  if (name != "TORCH_EXTENSIONS_DIR") return "";
  const std::string own = Variable(environment, "XDG_CACHE_HOME");
  return (own.empty() ? caches : own) + "/torch_extensions";
}

}  // namespace

std::optional<std::string> CacheVariableFor(const std::string& name, const Environment& environment,
                                            const std::string& stamp,
                                            const std::string& session_folder) {
  const std::string value = Variable(environment, name);
  // A process that has dropped its parent's options must not use its parent's cache.
  if (stamp.empty() && !value.starts_with(session_folder) && !IsFolderOfPolicy(value)) {
    return std::nullopt;
  }
  if (name == "USE_PYTORCH_KERNEL_CACHE") return "0";
  // python_start.py knows this value, and keeps the program from turning that cache on again.
  if (name == "JAX_ENABLE_COMPILATION_CACHE") return "off";
  std::string builds = UsualBuildFolder(name, environment);
  if (builds.empty()) return Fmt("{}/{}-{}", session_folder, Lower(name), stamp);

  // Objects hold their sources' paths, so only a folder that lasts lets later runs hit.
  if (IsFolderOfPolicy(value)) {
    builds = value.substr(0, value.rfind(kPolicyFolder));
  } else if (!value.empty()) {
    builds = name.starts_with("FLASHINFER") ? value + "/.cache/flashinfer" : value;
  }
  return Fmt("{}{}{}", builds, kPolicyFolder, stamp.empty() ? "none" : stamp);
}

bool IsFolderOfPolicy(std::string_view path) { return Contains(path, kPolicyFolder); }

}  // namespace kiln::exec
