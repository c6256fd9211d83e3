/* Compiles a kernel through the C API, and launches it if there is a GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kiln/capi/kiln.h"

static void check(kiln_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", kiln_error_message(error));
  exit(1);
}

static void launch(const kiln_module* module) {
  kiln_kernel* kernel = NULL;
  check(kiln_module_get_kernel(module, "idle", &kernel));
  const int count = 3;
  const kiln_argument argument = {&count, sizeof(count)};
  const kiln_launch_config config = {.struct_size = sizeof(config), .grid = {4}};
  check(kiln_launch(kernel, &config, &argument, 1));
  puts("launched");
  kiln_kernel_free(kernel);
}

int main(void) {
  const char* source = "extern \"C\" __global__ void __launch_bounds__(32) idle(int count) {}";
  const char* const options[] = {"fast_math=false", NULL};
  const kiln_request request = {
      .struct_size = sizeof(request),
      .data = source,
      .size = strlen(source),
      .target = "cuda -arch=sm_90",
      .options = options,
  };
  kiln_compiler* compiler = NULL;
  kiln_artifact* artifact = NULL;
  check(kiln_compiler_create(NULL, &compiler));
  check(kiln_compile(compiler, &request, &artifact));
  for (size_t i = 0; kiln_artifact_warning(artifact, i) != NULL; ++i) {
    fprintf(stderr, "warning: %s\n", kiln_artifact_warning(artifact, i));
  }
  size_t size = 0;
  kiln_artifact_image(artifact, &size);
  printf("compiled a cubin of %zu bytes\n", size);

  kiln_module* module = NULL;
  kiln_error* error = kiln_module_load(artifact, &module);
  if (error == NULL) {
    launch(module);
  } else {
    printf("not run: %s\n", kiln_error_message(error));
  }
  kiln_error_free(error);
  kiln_module_free(module);
  kiln_artifact_free(artifact);
  kiln_compiler_free(compiler);
  return size > 0 ? 0 : 1;
}
