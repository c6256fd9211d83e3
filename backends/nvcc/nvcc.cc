// CUDA source through the nvcc program: the reference for what source must compile.
#include "kiln/backends/nvcc/own_call.h"
#include "kiln/backends/nvcc/parking/parking.h"
#include "kiln/backends/nvcc/program_call.h"

namespace kiln {
namespace {

class Nvcc {
 public:
  StepStatus Open(const Step& step) {
    KILN_TRY(program_, step.Tool("nvcc"));
    step.Log(program_);
    if (!nvcc::kIsTestedProcessor) {
      step.Log("; parked front ends and overlapped steps are off, since this is not x86-64");
    }
    return {};
  }

  StepStatus Run(const Step& step) {
    return step.command().empty() ? nvcc::RunOwnCall(step, program_, shortcuts_)
                                  : nvcc::RunProgramsCall(step, shortcuts_);
  }

 private:
  std::string program_;
  nvcc::Shortcuts shortcuts_;
};

}  // namespace

const kiln_backend* NvccBackend() {
  static constexpr kiln_backend kBackend = Implement<Nvcc>({
      .name = "nvcc",
      .description = "NVIDIA's compiler driver, as a process",
      .reads = KILN_FORMAT_CUDA,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT | KILN_FORMAT_PTX | KILN_FORMAT_LTOIR,
      .priority = 90,
      .traits = KILN_BACKEND_SURVIVES_FAILURE | KILN_BACKEND_RETRIES_FAILURES,
      // Those by which nvcc 13.0, GCC 12, cicc and ptxas would get flags or files of their own.
      .withheld_variables = "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS INCLUDES SYSTEM_INCLUDES "
                            "CUDAFE_FLAGS NVVM_FLAGS OCG_FLAGS PTXAS_FLAGS CPATH "
                            "CPLUS_INCLUDE_PATH COMPILER_PATH GCC_EXEC_PREFIX EDG_BASE "
                            "NVVM_IR_VER_CHK NV_NVVM_VERSION DUMP_KNOBS_TO_FILE",
  });
  return &kBackend;
}

}  // namespace kiln
