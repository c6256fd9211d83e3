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
typedef struct kiln_bundle kiln_bundle;
typedef struct kiln_variable kiln_variable;
typedef struct kiln_prepared_launch kiln_prepared_launch;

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
  const char* data; /* Source, IR, PTX or compiled code, told apart by content and name. */
  size_t size;
  const char* name;   /* For logs, or NULL. */
  const char* target; /* "cuda -arch=sm_90", or NULL for the current device. */
  const char* const* options;
  const char* const* name_expressions;
  const char* emit; /* "cubin", "ptx", "ltoir", or NULL to go by the arch. */
} kiln_request;

kiln_error* kiln_compile(const kiln_compiler* compiler, const kiln_request* request,
                         kiln_artifact** artifact);
/* Call it when the program has compiled all that it will. `*warnings` gets a line for each rule
 * that has matched no kernel in this process, and goes to free(). Under `strict`, that is an error.
 */
kiln_error* kiln_check_rules(char** warnings);
/* What `kiln explain` prints. The caller passes `*text` to free(). */
kiln_error* kiln_explain(const kiln_compiler* compiler, const kiln_request* request, char** text);

/* In the next three calls, the first request's target and `emit` hold for all. The others leave
 * them NULL or repeat them. */

/* Compiles side by side, each request with its own options. For each one it sets either the item of
 * `artifacts` or that of `errors`, and the other to NULL. Its own error is of the call as a whole.
 */
kiln_error* kiln_compile_batch(const kiln_compiler* compiler, const kiln_request* const* requests,
                               size_t count, kiln_artifact** artifacts, kiln_error** errors);
/* One image from them all, under the first request's options. */
kiln_error* kiln_link(const kiln_compiler* compiler, const kiln_request* const* requests,
                      size_t count, kiln_artifact** artifact);
/* As `kiln bundle`: a module for each request, under the first one's options, with an image for
 * each of the `archs` or else for the target's. The images carry the warnings. */
kiln_error* kiln_compile_bundle(const kiln_compiler* compiler, const kiln_request* const* requests,
                                size_t count, const char* const* archs, kiln_bundle** bundle);

/* Reads a cubin, PTX or LTO IR from anywhere. The bytes are copied. */
kiln_error* kiln_artifact_parse(const void* data, size_t size, kiln_artifact** artifact);
/* The texts that these return live as long as the artifact. */
const char* kiln_artifact_arch(const kiln_artifact* artifact);
const char* kiln_artifact_policy(const kiln_artifact* artifact); /* "name = value" lines. */
const char* kiln_artifact_kernel_name(const kiln_artifact* artifact,
                                      size_t index); /* NULL past the last. */
const char* kiln_artifact_image(const kiln_artifact* artifact, size_t* size);
const char* kiln_artifact_log(const kiln_artifact* artifact);
/* Options that had no effect, and trouble with the cache. NULL past the last. Show these. */
const char* kiln_artifact_warning(const kiln_artifact* artifact, size_t index);
void kiln_artifact_free(kiln_artifact* artifact);

typedef struct kiln_parameter {
  uint32_t offset;
  uint32_t size;
} kiln_parameter;

/* Its pointers live as long as the artifact or the kernel that it describes. */
typedef struct kiln_kernel_info {
  size_t struct_size;
  const char* name;
  size_t parameter_count;
  const kiln_parameter* parameters;
  const uint8_t* parameter_types; /* Values of kiln::ParameterType in artifact/artifact.h. */
  uint32_t registers;
  uint32_t shared_bytes; /* Static. */
  uint32_t local_bytes;
  uint32_t launch_bounds[3]; /* All 0 for none. */
  uint32_t cluster[3];       /* All 0 for none. */
  int grid_counts_clusters;
} kiln_kernel_info;

kiln_error* kiln_artifact_get_kernel_info(const kiln_artifact* artifact, const char* name,
                                          kiln_kernel_info* info);
kiln_error* kiln_kernel_get_info(const kiln_kernel* kernel, kiln_kernel_info* info);

/* A module for each artifact, byte for byte. A kernel that is there twice for a device is an error.
 */
kiln_error* kiln_bundle_create(const kiln_artifact* const* artifacts, size_t count,
                               kiln_bundle** bundle);
/* A bundle, cubin, PTX or fatbin. The bytes are copied. */
kiln_error* kiln_bundle_parse(const void* data, size_t size, kiln_bundle** bundle);
/* Its file, to save or to pass to kiln_module_load_bytes. It lives as long as the bundle. */
const char* kiln_bundle_bytes(const kiln_bundle* bundle, size_t* size);
size_t kiln_bundle_image_count(const kiln_bundle* bundle);
kiln_error* kiln_bundle_get_image(const kiln_bundle* bundle, size_t index,
                                  kiln_artifact** artifact);
void kiln_bundle_free(kiln_bundle* bundle);

kiln_error* kiln_module_load(const kiln_artifact* artifact, kiln_module** module);
/* A bundle, cubin, PTX or fatbin. The bytes are copied. */
kiln_error* kiln_module_load_bytes(const void* data, size_t size, kiln_module** module);
/* By symbol, name expression or C++ name. The kernel keeps the module's code loaded. */
kiln_error* kiln_module_get_kernel(const kiln_module* module, const char* name,
                                   kiln_kernel** kernel);
void kiln_module_free(kiln_module* module);

/* A __device__ or __constant__ variable, which keeps its module loaded. The second call looks only
 * in the kernel's own module of a bundle. */
kiln_error* kiln_module_get_variable(const kiln_module* module, const char* name,
                                     kiln_variable** variable);
kiln_error* kiln_kernel_get_variable(const kiln_kernel* kernel, const char* name,
                                     kiln_variable** variable);
void* kiln_variable_address(const kiln_variable* variable, size_t* size); /* On the device. */
/* These wait for the work on the default stream. */
kiln_error* kiln_variable_write(const kiln_variable* variable, const void* from, size_t size);
kiln_error* kiln_variable_read(const kiln_variable* variable, void* to, size_t size);
void kiln_variable_free(kiln_variable* variable);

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

/* Checks a launch once, and copies its arguments. The result keeps its module loaded. */
kiln_error* kiln_prepare(const kiln_kernel* kernel, const kiln_launch_config* config,
                         const kiln_argument* arguments, size_t count,
                         kiln_prepared_launch** prepared);
/* Replaces one argument for later launches. It must not run beside one of them. */
kiln_error* kiln_prepared_set(kiln_prepared_launch* prepared, size_t index, kiln_argument argument);
kiln_error* kiln_prepared_run(const kiln_prepared_launch* prepared); /* On the config's stream. */
kiln_error* kiln_prepared_run_on(const kiln_prepared_launch* prepared, void* stream);
void kiln_prepared_free(kiln_prepared_launch* prepared);

/* Waits for the stream's work. A fault in a kernel shows here. */
kiln_error* kiln_synchronize(void* stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif /* KILN_CAPI_KILN_H_ */
