/* What libkiln_preload.so calls in libkiln_client.so, which it loads once a process compiles. */
#ifndef KILN_EXEC_CLIENT_INTERFACE_H_
#define KILN_EXEC_CLIENT_INTERFACE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_EXPORT __attribute__((visibility("default")))

/* The functions of each library whose answers Kiln may give, without their prefix. None takes more
 * than eight integers or pointers, and each returns a status. */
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

#define KILN_NVVM_FUNCTIONS(X, extra) \
  X(CreateProgram, extra)             \
  X(DestroyProgram, extra)            \
  X(AddModuleToProgram, extra)        \
  X(LazyAddModuleToProgram, extra)    \
  X(VerifyProgram, extra)             \
  X(CompileProgram, extra)            \
  X(GetCompiledResultSize, extra)     \
  X(GetCompiledResult, extra) X(GetProgramLogSize, extra) X(GetProgramLog, extra)

#define KILN_NVJITLINK_FUNCTIONS(X, extra) \
  X(Create, extra)                         \
  X(Destroy, extra)                        \
  X(AddData, extra)                        \
  X(AddFile, extra)                        \
  X(Complete, extra)                       \
  X(GetLinkedCubinSize, extra)             \
  X(GetLinkedCubin, extra)                 \
  X(GetLinkedPtxSize, extra)               \
  X(GetLinkedPtx, extra)                   \
  X(GetLinkedLTOIRSize, extra)             \
  X(GetLinkedLTOIR, extra)                 \
  X(GetErrorLogSize, extra) X(GetErrorLog, extra) X(GetInfoLogSize, extra) X(GetInfoLog, extra)

/* Kiln only watches these, for PTX that the driver is to compile. */
#define KILN_DRIVER_FUNCTIONS(X, extra) \
  X(GetProcAddress, extra)              \
  X(ModuleLoad, extra)                  \
  X(ModuleLoadData, extra)              \
  X(ModuleLoadDataEx, extra)            \
  X(LibraryLoadFromFile, extra)         \
  X(LibraryLoadData, extra) X(LinkAddFile, extra) X(LinkAddData, extra)

#define KILN_ENUMERATE(name, prefix) prefix##name,
/* NOLINTBEGIN(performance-enum-size) */
enum kiln_nvrtc_function { KILN_NVRTC_FUNCTIONS(KILN_ENUMERATE, kNvrtc) kMostFunctions };
enum kiln_nvvm_function { KILN_NVVM_FUNCTIONS(KILN_ENUMERATE, kNvvm) };
enum kiln_nvjitlink_function { KILN_NVJITLINK_FUNCTIONS(KILN_ENUMERATE, kLink) };
enum kiln_driver_function { KILN_DRIVER_FUNCTIONS(KILN_ENUMERATE, kDriver) };
enum kiln_api { kApiNvrtc, kApiNvvm, kApiNvjitlink, kApiDriver, kApiCount };
/* NOLINTEND(performance-enum-size) */

typedef int (*kiln_function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                             uintptr_t, uintptr_t);

/* One copy of a vendor's library in the process. A function that it lacks is null. */
struct kiln_library {
  enum kiln_api api;
  const char* path;
  kiln_function real[kMostFunctions];
};

/* One call of a function that Kiln has redirected. */
struct kiln_call {
  const struct kiln_library* library;
  int function;           /* From the enumeration of the library's API. */
  kiln_function real;     /* Of the version that the program has called. */
  uintptr_t arguments[8]; /* With those that the function does not have. */
};

/* The variables by which programs place their own caches of compiled kernels, or turn them off. */
#define KILN_CACHE_VARIABLES                                                           \
  "CUPY_CACHE_DIR", "DG_JIT_CACHE_DIR", "SGLANG_DG_CACHE_DIR", "CACHEDB",              \
      "USE_PYTORCH_KERNEL_CACHE", "FLASHINFER_WORKSPACE_BASE", "TORCH_EXTENSIONS_DIR", \
      "TVM_FFI_CACHE_DIR", "NUMBA_CACHE_DIR", "JAX_ENABLE_COMPILATION_CACHE"

KILN_EXPORT int kiln_client_answer(const struct kiln_call* call);
/* While it is on, the calling thread's compiles go straight to NVRTC. A Python hook sets it for a
 * call that it has offered to Kiln already. */
KILN_EXPORT void kiln_client_pause(int is_on);

/* Runs in nvcc or ptxas before its main function. It exits if Kiln takes the command line. */
KILN_EXPORT void kiln_client_program(int is_nvcc, const char* path, int count, char** words);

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
