/* Public: the one header that a backend plugin needs. Plain C; see docs/plugins.md.
 *
 * Structs only ever grow at the end. Read a field only if `struct_size` covers it. All text is
 * UTF-8 and ends with a NUL. Kiln copies whatever a plugin hands it before the call returns. */
#ifndef KILN_BACKENDS_PLUGIN_H_
#define KILN_BACKENDS_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when old plugins can no longer work. */
#define KILN_PLUGIN_ABI_VERSION 1

/* NOLINTBEGIN(performance-enum-size) */

/* Each is one bit, so that a set of formats is their sum. */
enum kiln_format {
  KILN_FORMAT_CUDA = 1,
  KILN_FORMAT_IR = 2, /* LLVM or NVVM IR as the user gave it: text or bitcode. */
  KILN_FORMAT_PTX = 4,
  KILN_FORMAT_LTOIR = 8,
  KILN_FORMAT_OBJECT = 16, /* A relocatable cubin. */
  KILN_FORMAT_CUBIN = 32,
  KILN_FORMAT_PREPARED_IR = 64, /* Modules that libNVVM takes, with the policy applied. */
  KILN_FORMAT_LIBRARY = 128     /* A fatbin, a host object or a static archive. */
};

enum kiln_step_status {
  KILN_STEP_DONE = 0,
  KILN_STEP_FAILED = 1,    /* The log says why. The compile ends. */
  KILN_STEP_DECLINED = 2,  /* The log says why. Another backend may try. */
  KILN_STEP_BUSY = 3,      /* Only if `may_wait` is 0: run the step again later. */
  KILN_STEP_BAD_OPTION = 4 /* As FAILED, where the policy is at fault and not the input. */
};

enum kiln_option_type {
  KILN_OPTION_BOOL = 0, /* Its value is "true" or "false". */
  KILN_OPTION_INTEGER = 1,
  KILN_OPTION_TEXT = 2,
  KILN_OPTION_LIST = 3
};

/* What a step tells Kiln through `report`. */
enum kiln_report {
  KILN_REPORT_LOG = 0,          /* Text for the compile's log. */
  KILN_REPORT_HONOURED = 1,     /* An option that took effect, with the value that it had. */
  KILN_REPORT_WARNING = 2,      /* One sentence for the user. An error under `strict`. */
  KILN_REPORT_FLAG = 3,         /* One argument of the vendor's tool, for `kiln explain`. */
  KILN_REPORT_NOTE = 4,         /* One sentence for `kiln explain`. */
  KILN_REPORT_READ = 5,         /* A file that the output depends on. Report it before reading. */
  KILN_REPORT_ABSENT = 6,       /* A path where a file was looked for in vain. */
  KILN_REPORT_UNCACHEABLE = 7,  /* Why the result must not be stored, whoever makes it. */
  KILN_REPORT_LOWERED_NAME = 8, /* The symbol of the next name expression. */
  KILN_REPORT_KERNEL = 9,       /* A kernel that must reach the final image. */
  KILN_REPORT_ARCH = 10,        /* From `open`: a supported arch, as "90". None means any. */
  KILN_REPORT_RENAMED = 11,     /* "NEW OLD": the input's name OLD finds the symbol NEW. */
  /* From a step that fails: why the input may be right all the same. Unless this backend was named
   * or has options set for it alone, those that declare KILN_BACKEND_RETRIES_FAILURES get the
   * input, and this failure is the error only if none of them takes it. */
  KILN_REPORT_DOUBT = 12,
  /* A file in `work_dir` that the step is about to use. If the worker then crashes, the job runs
   * once more with no `work_dir`. */
  KILN_REPORT_WORK_FILE = 13,
  /* "NAME\nTEXT": a file that the step made for its tool, which is written at once into the
   * reproducer. Ignored unless the option dump_dir is set. */
  KILN_REPORT_DUMP = 14,
  /* "OPTION\nITEM\nREASON": why the option had no effect, even if it was reported as honoured. An
   * ITEM that is not empty narrows this to those words of a list. Kiln words the warning. */
  KILN_REPORT_IGNORED = 15,
  /* Under reference_math: an approximate function or instruction that the input spells out. */
  KILN_REPORT_APPROXIMATION = 16,
  /* Why this worker must run no further job. */
  KILN_REPORT_WORKER_SPOILED = 17,
  /* A faster way that the step is about to take. If the worker then crashes or passes a memory
   * limit, the job runs once more with the option `shortcuts` false. */
  KILN_REPORT_SHORTCUT = 18,
  /* "NAME", or "NAME\nMILLISECONDS" with an estimate of the time that it saved: a faster way by
   * which the output was made, for the option log_file. */
  KILN_REPORT_SHORTCUT_TAKEN = 19,
  /* "KERNEL TYPES", such as "scale float*, int": the parameters' types, from a step whose output
   * does not show them. docs/runtime.md lists the words. */
  KILN_REPORT_SIGNATURE = 20,
  /* The PTX from which the step has made its cubin. Under the option `like_vendor` Kiln keeps it,
   * for a program that asks NVRTC for both. See also `kiln_step::wants_ptx`. */
  KILN_REPORT_PTX_OF_CUBIN = 21,
  /* The next file that the source includes, for a dependency file: "S" for a system header or "U"
   * for any other, and then its path. */
  KILN_REPORT_INCLUDED = 22
};

/* What a backend declares about itself. Each is one bit of `kiln_backend::traits`. */
enum kiln_backend_trait {
  /* A failed step leaves its worker fit for more. Without this, the worker ends. */
  KILN_BACKEND_SURVIVES_FAILURE = 1,
  /* It reads variables only through its step. Without this, a stored result of its serves only
   * hosts with the same environment. */
  KILN_BACKEND_READS_VARIABLES_BY_STEP = 2,
  /* Its tool is a library in Kiln's process, which sees every variable with isolation = "none". */
  KILN_BACKEND_IS_LIBRARY = 4,
  /* It gets an input on which another backend failed with KILN_REPORT_DOUBT. */
  KILN_BACKEND_RETRIES_FAILURES = 8,
  /* Its tool crashes on some valid input. Unless it was named, the next backend then gets that. */
  KILN_BACKEND_CRASHES_ON_VALID_INPUT = 16,
  /* Its PTX does not always assemble. Unless it was named, the next backend then gets the input. */
  KILN_BACKEND_WRITES_INVALID_PTX = 32
};

/* NOLINTEND(performance-enum-size) */

typedef struct kiln_file {
  size_t struct_size;
  uint32_t format; /* One kiln_format. */
  const char* name;
  const char* data; /* A NUL follows the `size` bytes. */
  size_t size;
} kiln_file;

/* One call of a backend. The step, and every pointer that it gives, lives until the call returns.
 * Use it on the calling thread only. */
typedef struct kiln_step kiln_step;
struct kiln_step {
  size_t struct_size;

  const kiln_file* const* inputs;
  size_t input_count;
  const kiln_file* const* headers; /* Named headers, held in memory. */
  size_t header_count;
  const char* const* name_expressions;
  size_t name_expression_count;
  const char* arch;       /* "sm_90a", even where the output is PTX. */
  uint32_t output_format; /* One of those that the backend writes. */
  int is_part;            /* The output will be linked with others, so symbols must stay visible. */

  /* A folder that workers share, for files that speed later compiles up; NULL if there is none.
   * Name each file with 32 hex digits, a dot and a suffix. Files with the same digits are evicted
   * together, at any time, by their newest modification time. */
  const char* work_dir;
  int work_dir_lasts; /* It outlives the host's process. */
  int may_wait;       /* No other job needs this worker, so the step may wait for another worker. */
  const char* fingerprint; /* Changes when any installed tool or plugin does. */

  /* Item `index` of an option's value or default, or NULL past the end. */
  const char* (*option)(kiln_step* step, const char* name, size_t index);
  /* Whether someone set the option, to any value. */
  int (*option_is_set)(kiln_step* step, const char* name);
  /* Path `index` of a part of the toolkit, or NULL: "nvrtc", "nvrtc_builtins", "nvvm", "nvjitlink",
   * "libdevice", "cudadevrt", "ptxas", "nvcc", "include". "searched" lists where Kiln looked for a
   * toolkit, and "parking" is Kiln's own library for its nvcc backend. */
  const char* (*tool)(kiln_step* step, const char* name, size_t index);
  /* Entry `index`, as NAME=VALUE, of the host's environment; or NULL. A stored result then serves
   * only hosts with the same environment, so prefer `get_variable`. */
  const char* (*variable)(kiln_step* step, size_t index);
  /* An empty folder that is removed after the step, or NULL if none can be made. */
  const char* (*temp_dir)(kiln_step* step);

  void (*report)(kiln_step* step, uint32_t kind, const char* text);
  /* Only prepared IR may have more than one output. */
  void (*add_output)(kiln_step* step, const char* data, size_t size);

  /* The fields from here on are absent in the first release of this ABI version. */

  /* The value of one of the host's variables, or NULL. A stored result then depends on it. */
  const char* (*get_variable)(kiln_step* step, const char* name);
  /* As KILN_REPORT_READ, for a file that is open already. It is hashed through `descriptor`. */
  void (*report_open_file)(kiln_step* step, const char* path, int descriptor);
  int is_isolated; /* The step runs alone in a worker process, so it may fork. */

  /* Where Kiln stands in for a program that runs this backend's tool: the command line, to which
   * the policy has been applied, and its variables as NAME=VALUE. Each list ends in NULL, and is
   * otherwise empty. The step's one output is the file that the command makes. Any inputs after
   * the first of nvcc or ptxas are PTX, one for each module, whose kernels replace its own. */
  const char* const* command;
  const char* const* command_variables;
  /* The path of a program on the host's PATH, or the name itself if there is none. A stored result
   * then depends on that, and on nothing else of PATH. */
  const char* (*find_program)(kiln_step* step, const char* name);
  /* Rules give this module's kernels different policies, which takes its PTX. A step that goes from
   * source to machine code reports that, with a form feed between the modules of several archs. If
   * it does not, the rules hold for the whole module. */
  int wants_ptx;
};

typedef struct kiln_option_spec {
  size_t struct_size;
  const char* name;
  uint32_t type;             /* A kiln_option_type. */
  const char* default_value; /* NULL for none. */
  const char* help;
} kiln_option_spec;

/* Lives as long as the plugin is loaded. Its functions return a kiln_step_status. */
typedef struct kiln_backend {
  size_t struct_size;
  const char* name;
  const char* description;
  uint32_t reads;  /* A set of formats. */
  uint32_t writes; /* A set of formats. */
  int links;       /* It takes several inputs. */
  /* Open it when a worker starts, so that what it loads gets the same addresses every time. */
  int opens_early;
  const kiln_option_spec* const* options; /* Options of its own. */
  size_t option_count;

  /* Optional. Called once before the first `run`, with a step that has no inputs and no options.
   * Log a version, or decline and log what is not installed. Fail if the trouble may pass: what
   * other backends make in its place is then not stored. `*state` goes to `run` and `close`. */
  int (*open)(kiln_step* step, void** state);
  /* Called from several threads at once only with `isolation = "none"`. */
  int (*run)(kiln_step* step, void* state);
  void (*close)(void* state); /* Optional. */

  /* The fields from here on are optional, and count as 0 where `struct_size` does not cover them.
   */

  int priority;    /* `auto` tries higher ones first. Kiln's own backends have 10 to 100. */
  uint32_t traits; /* A set of kiln_backend_trait. */
  /* Variables that its tool would act on and does not get, separated by spaces; or NULL. Kiln warns
   * of each that is set. */
  const char* withheld_variables;
} kiln_backend;

typedef struct kiln_plugin {
  size_t struct_size;
  uint32_t abi_version; /* KILN_PLUGIN_ABI_VERSION. These two fields never move. */
  const kiln_backend* const* backends;
  size_t backend_count;
} kiln_plugin;

/* The one symbol that a plugin exports. */
__attribute__((visibility("default"))) const kiln_plugin* kiln_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif /* KILN_BACKENDS_PLUGIN_H_ */
