/* What libkiln_preload.so calls in libkiln_client.so, which it loads once a process compiles. */
#ifndef KILN_EXEC_CLIENT_INTERFACE_H_
#define KILN_EXEC_CLIENT_INTERFACE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_EXPORT __attribute__((visibility("default")))

/* The functions of NVRTC whose answers Kiln may give. None takes more than six integers or
 * pointers, and each returns an nvrtcResult. */
#define KILN_NVRTC_FUNCTIONS(X, extra) \
  X(CreateProgram, extra)              \
  X(DestroyProgram, extra)             \
  X(AddNameExpression, extra)          \
  X(SetFlowCallback, extra)            \
  X(CompileProgram, extra)             \
  X(GetLoweredName, extra)             \
  X(GetProgramLogSize, extra)          \
  X(GetProgramLog, extra)              \
  X(GetCUBINSize, extra)               \
  X(GetCUBIN, extra)                   \
  X(GetPTXSize, extra)                 \
  X(GetPTX, extra)                     \
  X(GetLTOIRSize, extra)               \
  X(GetLTOIR, extra)                   \
  X(GetNVVMSize, extra)                \
  X(GetNVVM, extra)

#define KILN_ENUMERATE(name, unused) kNvrtc##name,
/* NOLINTNEXTLINE(performance-enum-size) */
enum kiln_nvrtc_function { KILN_NVRTC_FUNCTIONS(KILN_ENUMERATE, ) kNvrtcFunctionCount };

typedef int (*kiln_nvrtc_call)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* One copy of NVRTC in the process. A function that it lacks is null. */
struct kiln_nvrtc {
  const char* path;
  kiln_nvrtc_call real[kNvrtcFunctionCount];
};

/* The variables by which programs place their own caches of compiled kernels, or turn them off. */
#define KILN_CACHE_VARIABLES                                                           \
  "CUPY_CACHE_DIR", "DG_JIT_CACHE_DIR", "SGLANG_DG_CACHE_DIR", "CACHEDB",              \
      "USE_PYTORCH_KERNEL_CACHE", "FLASHINFER_WORKSPACE_BASE", "TORCH_EXTENSIONS_DIR", \
      "TVM_FFI_CACHE_DIR"

/* Answers one call, whose six `arguments` include those that the function does not have. */
KILN_EXPORT int kiln_client_nvrtc(const struct kiln_nvrtc* library,
                                  enum kiln_nvrtc_function function, const uintptr_t* arguments);

/* While it is on, the calling thread's compiles go straight to NVRTC. A Python hook sets it for a
 * call that it has offered to Kiln already. */
KILN_EXPORT void kiln_client_pause(int is_on);

/* Runs in nvcc before its main function. It exits if Kiln takes the command line. */
KILN_EXPORT void kiln_client_nvcc(const char* path, int count, char** words);

/* Runs when make or ninja ends. Returns 0 if it has kept objects without an option, under `strict`.
 */
KILN_EXPORT int kiln_client_check_build_folder(void);

/* Reports compiles that Kiln will not see. Returns 0 if that is an error, under `strict`. */
KILN_EXPORT int kiln_client_report_bypass(const char* name, const char* reason);

/* What one of the KILN_CACHE_VARIABLES must be under the process's policy. `value` may be null. */
KILN_EXPORT const char* kiln_client_cache_variable(const char* name, const char* value);

#ifdef __cplusplus
}
#endif

#endif /* KILN_EXEC_CLIENT_INTERFACE_H_ */
