/* What libkiln_audit.so calls in libkiln_interposer.so, which it loads once a process compiles. */
#ifndef KILN_EXEC_INTERPOSER_H_
#define KILN_EXEC_INTERPOSER_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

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
  X(GetLTOIR, extra)

#define KILN_ENUMERATE(name, unused) kNvrtc##name,
/* NOLINTNEXTLINE(performance-enum-size) */
enum kiln_nvrtc_function { KILN_NVRTC_FUNCTIONS(KILN_ENUMERATE, ) kNvrtcFunctionCount };

typedef int (*kiln_nvrtc_call)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* One copy of NVRTC in the process. A function that it lacks is null. */
struct kiln_nvrtc {
  const char* path;
  kiln_nvrtc_call real[kNvrtcFunctionCount];
};

/* Stands in for one call, whose six `arguments` include those that the function does not have. */
__attribute__((visibility("default"))) int kiln_interpose_nvrtc(const struct kiln_nvrtc* library,
                                                                enum kiln_nvrtc_function function,
                                                                const uintptr_t* arguments);

/* While it is on, the calling thread's compiles go straight to NVRTC. A Python hook sets it for a
 * call that it has offered to Kiln already. */
__attribute__((visibility("default"))) void kiln_interpose_pause(int is_on);

/* Runs in nvcc before its main function. It exits if Kiln takes the command line. */
__attribute__((visibility("default"))) void kiln_interpose_nvcc(void);

#ifdef __cplusplus
}
#endif

#endif /* KILN_EXEC_INTERPOSER_H_ */
