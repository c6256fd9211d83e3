/* Public: Kiln for C, and for any language that calls C.
 *
 * A function that can fail returns NULL or an error, which the caller frees. Objects may be used
 * from several threads and freed in any order; freeing NULL does nothing. A list of texts ends with
 * NULL, and may itself be NULL. Structs grow only at the end: set `struct_size` to their sizeof. */
#ifndef KILN_CAPI_KILN_H_
#define KILN_CAPI_KILN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct kiln_error kiln_error;
typedef struct kiln_compiler kiln_compiler;
typedef struct kiln_artifact kiln_artifact;
typedef struct kiln_module kiln_module;
typedef struct kiln_kernel kiln_kernel;

/* A value of kiln::ErrorCode in support/result.h: 1 is bad usage, 2 a failed compile. */
int kiln_error_code(const kiln_error* error);
const char* kiln_error_message(const kiln_error* error); /* Lives as long as the error. */
void kiln_error_free(kiln_error* error);

/* Reads kiln.toml and the environment. Each option is "name=value". */
kiln_error* kiln_compiler_create(const char* const* options, kiln_compiler** compiler);
void kiln_compiler_free(kiln_compiler* compiler);

/* Its pointers need to live only during the call that takes it. */
typedef struct kiln_request {
  size_t struct_size;
  const char* data; /* CUDA source, IR or PTX, told apart by content and name. */
  size_t size;
  const char* name;   /* For logs, or NULL. */
  const char* target; /* "cuda -arch=sm_90", or NULL for the current device. */
  const char* const* options;
  const char* const* name_expressions;
  const char* emit; /* "cubin", "ptx", "ltoir", or NULL to go by the arch. */
} kiln_request;

kiln_error* kiln_compile(const kiln_compiler* compiler, const kiln_request* request,
                         kiln_artifact** artifact);
/* What `kiln explain` prints. The caller passes `*text` to free(). */
kiln_error* kiln_explain(const kiln_compiler* compiler, const kiln_request* request, char** text);

/* What these three return lives as long as the artifact. */
const char* kiln_artifact_image(const kiln_artifact* artifact, size_t* size);
const char* kiln_artifact_log(const kiln_artifact* artifact);
/* Options that had no effect, and trouble with the cache. NULL past the last. Show these. */
const char* kiln_artifact_warning(const kiln_artifact* artifact, size_t index);
void kiln_artifact_free(kiln_artifact* artifact);

kiln_error* kiln_module_load(const kiln_artifact* artifact, kiln_module** module);
/* A bundle, cubin, PTX or fatbin. The bytes are copied. */
kiln_error* kiln_module_load_bytes(const void* data, size_t size, kiln_module** module);
/* By symbol or name expression. The kernel keeps the module's code loaded. */
kiln_error* kiln_module_get_kernel(const kiln_module* module, const char* name,
                                   kiln_kernel** kernel);
void kiln_module_free(kiln_module* module);

typedef struct kiln_launch_config {
  size_t struct_size;
  uint32_t grid[3];      /* In all three, trailing zeros in y and z stand for 1. */
  uint32_t block[3];     /* All 0 for the kernel's launch bounds. */
  uint32_t cluster[3];   /* All 0 for none, or the kernel's own. */
  uint64_t shared_bytes; /* Dynamic. */
  void* stream;          /* A CUstream or cudaStream_t. */
  int cooperative;
  int programmatic;
  const int* priority; /* NULL for the stream's. */
} kiln_launch_config;

typedef struct kiln_argument {
  const void* data; /* Points at the value. */
  size_t size;
} kiln_argument;

kiln_error* kiln_launch(const kiln_kernel* kernel, const kiln_launch_config* config,
                        const kiln_argument* arguments, size_t count);
void kiln_kernel_free(kiln_kernel* kernel);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif /* KILN_CAPI_KILN_H_ */
