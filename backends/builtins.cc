#include "kiln/backends/builtins.h"

namespace kiln {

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

}  // namespace kiln
