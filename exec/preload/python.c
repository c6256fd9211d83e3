/* Runs kiln_python_start.py in every Python 3, through its C API. So the hooks depend on no
 * variable and no path, and they also start under `python -I`. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload.h"

/* Null unless the program is a Python 3, or is linked against one. */
extern void* PyModuleDef_Init(void*) __attribute__((weak, visibility("default")));

/* Each of these functions is in Python's stable ABI. */
#define PYTHON(type, name, ...) ((type (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

static int has_started;

/* `site` imports this module at start-up. Python keeps the pointer to its name, and not a copy. */
static char builtin_name[] = "sitecustomize";

/* Calls a function of the script. As in Python's API, null means that it raised an exception. */
static void* run_script(const char* function) {
  enum { kPyFileInput = 257 };
  has_started = 1;
  builtin_name[0] = '-'; /* From now on, imports find the program's own sitecustomize. */
  char path[PATH_MAX] = "";
  FILE* file = companion_path("kiln_python_start.py", path) ? fopen(path, "re") : NULL;
  char* text = NULL;
  size_t size = 0;
  const int is_read = file != NULL && getdelim(&text, &size, '\0', file) > 0;
  if (file != NULL) (void)fclose(file);
  void* code = PYTHON(void*, Py_CompileString, const char*, const char*, int)(is_read ? text : "",
                                                                              path, kPyFileInput);
  free(text);
  if (code == NULL) return NULL;
  void* module = PYTHON(void*, PyImport_ExecCodeModule, const char*, void*)("_kiln_exec", code);
  if (module == NULL) return NULL;
  return PYTHON(void*, PyObject_CallMethod, void*, const char*, const char*, ...)(module, function,
                                                                                  NULL);
}

static void* import_as_sitecustomize(void) { return run_script("start_from_site"); }

static int start_late(void* unused) {
  (void)unused;
  if (run_script("start") == NULL) PYTHON(void, PyErr_Print, void)();
  return 0;
}

void prepare_python(void) {
  if (&PyModuleDef_Init == NULL || PYTHON(int, Py_IsInitialized, void)()) return;
  PYTHON(int, PyImport_AppendInittab, const char*, void* (*)(void))
  (builtin_name, import_as_sitecustomize);
}

/* `python -S` imports no sitecustomize, and a program may load Python as a library. In both, the
 * script runs soon after the first extension module has arrived. */
void notice_python_extension(const char* path) {
  if (has_started || (&PyModuleDef_Init == NULL && strstr(path, ".cpython-3") == NULL)) return;
  int (*is_initialized)(void) = PYTHON(int, Py_IsInitialized, void);
  if (is_initialized == NULL) dlerror();
  if (is_initialized == NULL || !is_initialized()) return;
  has_started = 1;
  PYTHON(int, Py_AddPendingCall, int (*)(void*), void*)(start_late, NULL);
}
