// Stands in for libcuda.so.1 with one sm_90 device, and prints each function's first call with the
// GIL held, and its first without. The test appends a DEFINE line for each of Kiln's symbols.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int PyGILState_Check(void);

// Under SLOW_LAUNCHES, a launch fails if its first argument changes while the driver reads it.
static int Launch(void** arguments) {
  if (getenv("SLOW_LAUNCHES") == NULL) return 0;
  const uint64_t before = *(volatile uint64_t*)arguments[0];
  usleep(1000);
  return *(volatile uint64_t*)arguments[0] != before;
}

static int Answer(const char* name, void* first, void* second, void* third) {
  const int attribute = (int)(intptr_t)second;
  if (strcmp(name, "LaunchKernelEx") == 0) return Launch(third);
  if (strcmp(name, "LaunchHostFunc") == 0) ((void (*)(void*))second)(third);
  if (strcmp(name, "DriverGetVersion") == 0) *(int*)first = 13000;
  if (strcmp(name, "FuncGetAttribute") == 0) *(int*)first = 1024;
  if (strcmp(name, "DeviceGetAttribute") == 0) {
    *(int*)first = attribute == 75 ? 9 : attribute == 76 ? 0 : 1 << 17;  // The capability, a limit.
  }
  if (strstr("CtxGetCurrent MemAlloc LibraryLoadData GraphInstantiateWithFlags", name) != NULL) {
    *(uintptr_t*)first = 4096;
  }
  return 0;
}

#define DEFINE(name, suffix)                                                     \
  int cu##name##suffix(void* first, void* second, void* third) {                 \
    static int seen[2];                                                          \
    const int has_gil = PyGILState_Check();                                      \
    if (!seen[has_gil]) printf("%s %s\n", #name, has_gil ? "held" : "released"); \
    seen[has_gil] = 1;                                                           \
    return Answer(#name, first, second, third);                                  \
  }
