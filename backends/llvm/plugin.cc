#include <llvm/Config/llvm-config.h>

#include <array>

#include "kiln/backends/llvm/backends.h"
#include "kiln/support/file.h"

namespace kiln::ir {

StepStatus WithLibdevice::Open(const Step& step) {
  for (const std::string& path : step.Tools("libdevice")) {
    KILN_TRY(libdevice_, ReadFile(path));
  }
  step.Log("LLVM " LLVM_VERSION_STRING);
  return {};
}

namespace {

constexpr kiln_backend kNvptx = Implement<Nvptx>({
    .name = "llvm",
    .description = "LLVM's NVPTX target with libdevice; takes what libNVVM cannot",
    .reads = KILN_FORMAT_IR,
    .writes = KILN_FORMAT_PTX,
    .priority = 70,
    .traits = KILN_BACKEND_IS_LIBRARY | KILN_BACKEND_SURVIVES_FAILURE,
});

constexpr kiln_backend kPreparer = Implement<Preparer>({
    .name = "llvm-prepare",
    .description = "verifies IR and applies the policy to it, for libNVVM",
    .reads = KILN_FORMAT_IR,
    .writes = KILN_FORMAT_PREPARED_IR,
    .priority = 70,
    .traits = KILN_BACKEND_IS_LIBRARY | KILN_BACKEND_SURVIVES_FAILURE,
});

constexpr std::array kBackends = {&kNvptx, &kPreparer};
constexpr kiln_plugin kPlugin = {sizeof(kiln_plugin), KILN_PLUGIN_ABI_VERSION, kBackends.data(),
                                 kBackends.size()};

}  // namespace
}  // namespace kiln::ir

const kiln_plugin* kiln_plugin_entry() { return &kiln::ir::kPlugin; }
