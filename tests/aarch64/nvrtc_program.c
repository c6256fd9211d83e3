/* Knows nothing of Kiln. Prints the PTX that NVRTC makes of a multiplication and an addition. */
#include <stdio.h>

/* As in nvrtc.h, so that this compiles with no toolkit. */
int nvrtcCreateProgram(void** program, const char* source, const char* name, int header_count,
                       const char* const* headers, const char* const* names);
int nvrtcCompileProgram(void* program, int count, const char* const* flags);
int nvrtcGetPTX(void* program, char* text);

int main(void) {
  static char ptx[1 << 16];
  const char* source = "extern \"C\" __global__ void k(float* p) { p[0] = p[1] * p[2] + p[3]; }";
  const char* flag = "-arch=compute_90";
  void* program = NULL;
  return nvrtcCreateProgram(&program, source, "k.cu", 0, NULL, NULL) != 0 ||
         nvrtcCompileProgram(program, 1, &flag) != 0 || nvrtcGetPTX(program, ptx) != 0 ||
         puts(ptx) < 0;
}
