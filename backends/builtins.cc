#include "kiln/backends/builtins.h"

#include <algorithm>
#include <array>

namespace kiln {

constexpr std::array kOrder = {"nvrtc", "nvcc",      "nvvm",   "llvm",
                               "ptxas", "nvjitlink", "driver", "llvm-prepare"};

// Each is defined in its folder.
const kiln_backend* NvrtcBackend();
const kiln_backend* NvccBackend();
const kiln_backend* NvvmBackend();
const kiln_backend* PtxasBackend();
const kiln_backend* NvjitlinkBackend();
const kiln_backend* DriverBackend();

std::vector<const kiln_backend*> BuiltinBackends() {
  return {NvrtcBackend(), NvccBackend(),      NvvmBackend(),
          PtxasBackend(), NvjitlinkBackend(), DriverBackend()};
}

bool IsKilnBackend(std::string_view backend) { return PreferenceOf(backend) < kOrder.size(); }

size_t PreferenceOf(std::string_view backend) {
  return std::find(kOrder.begin(), kOrder.end(), backend) - kOrder.begin();
}

}  // namespace kiln
