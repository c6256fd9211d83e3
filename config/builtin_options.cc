// The table of options. To add one: a row here, the backends that honour it, the contract test.
#include "kiln/config/option_table.h"

namespace kiln {
namespace {

using enum OptionType;

struct Row {
  const char* name;
  OptionType type;
  const char* fallback;
  int traits;
  const char* flags;
  const char* help;
  const char* domain = "";
  const char* aliases = "";
};

constexpr int kWrites = kTrusted | kSideEffect;
constexpr int kLimit = kTrusted | kOfCore;
constexpr int kFixed = kTrusted | kOfCore | kOfCompiler;

// clang-format off
constexpr Row kRows[] = {
  // The route
  {"arch", kArch, "", kOfRoute, "gpu-architecture arch gpu-name",
   "What to compile for; the current device's if unset. compute_90 asks for PTX."},
  {"backend", kText, "auto", kOfRoute, "", "The first step, for the inputs that it reads."},
  {"assembler", kText, "auto", kOfRoute, "", "The last step, which makes the cubin."},
  {"relocatable_device_code", kBool, "false", kOfRoute,
   "relocatable-device-code rdc device-c:true dc:true device-w:false dw:false",
   "Make a cubin for a later link.", "", "rdc"},
  {"link_time_optimization", kBool, "false", kOfRoute, "dlink-time-opt dlto lto gen-lto",
   "Compile to LTO IR and optimise in the link.", "", "lto"},
  {"strict", kBool, "false", kOfCore, "", "Make an option that has no effect an error."},

  // Arithmetic
  {"fast_math", kBool, "true", 0, "use_fast_math use-fast-math",
   "Approximate exp, log, sin and their kin, division and square root; flush subnormals.", "",
   "use_fast_math"},
  {"ftz", kBool, "true", 0, "ftz", "Flush float32 subnormals to zero. Follows fast_math."},
  {"prec_div", kBool, "false", 0, "prec-div", "IEEE float32 division. On when fast_math is off."},
  {"prec_sqrt", kBool, "false", 0, "prec-sqrt",
   "IEEE float32 square root. On when fast_math is off."},
  {"fma", kBool, "true", 0, "fmad fma", "Fuse multiplies and adds.", "", "fmad"},
  {"reference_math", kBool, "false", 0, "",
   "Evaluate float32 transcendentals in double and round once. Turns fast_math and fma off."},

  // Code generation
  {"max_register_count", kInteger, "", 0, "maxrregcount maxreg",
   "The most registers a kernel may use. Holds under launch bounds; never raises a count.",
   "1 255", "maxrregcount"},
  {"debug", kBool, "false", 0, "device-debug G",
   "Debug information. Turns optimisation off unless device_code_optimize is on."},
  {"lineinfo", kBool, "false", 0, "generate-line-info lineinfo", "Line numbers for profilers."},
  {"device_code_optimize", kBool, "", 0, "dopt", "Optimise. On unless debug is."},
  {"optimization_level", kInteger, "", 0, "opt opt-level",
   "The level of the step that makes machine code.", "0 3"},
  {"ofast_compile", kChoice, "", 0, "Ofast-compile Ofc",
   "Compile faster and get other, slower code.", "0 min mid max"},
  {"extensible_whole_program", kBool, "false", 0, "extensible-whole-program ewp",
   "Whole-program code that may call the device runtime."},
  {"extra_device_vectorization", kBool, "false", 0, "extra-device-vectorization",
   "Vectorise more aggressively."},
  {"gen_opt_lto", kBool, "false", 0, "gen-opt-lto", "Optimise before writing LTO IR."},
  {"restrict", kBool, "false", 0, "restrict", "Treat every pointer parameter as __restrict__."},
  {"use_libdevice", kBool, "true", 0, "", "Link libdevice into IR that calls it."},
  {"numba_debug", kBool, "false", 0, "numba-debug",
   "Debug information in Numba's form, on toolkits that offer it."},
  {"frandom_seed", kText, "", 0, "frandom-seed", "The seed of generated symbol names."},
  {"split_compile", kThreads, "", 0, "split-compile",
   "The vendor's threads for one compile; 0 for every core. May change the code."},
  {"ptxas_options", kFlags, "", 0, "ptxas-options Xptxas", "Flags for ptxas, wherever it runs."},
  {"extra_options", kFlags, "", 0, "",
   "Vendor flags. Those of this table become its options; the rest go to the first step."},

  // The source language
  {"name", kText, "", 0, "", "The input's name in logs and line information."},
  {"std", kChoice, "", 0, "std", "The C++ dialect.", "c++03 c++11 c++14 c++17 c++20 c++23"},
  {"define_macro", kTexts, "", 0, "define-macro D", "NAME or NAME=VALUE."},
  {"undefine_macro", kNames, "", 0, "undefine-macro U", "Macros to undefine."},
  {"include_path", kPaths, "", 0, "include-path I isystem system-include",
   "Folders of headers, searched before the toolkit's."},
  {"pre_include", kTexts, "", 0, "pre-include include", "Headers to read before the source."},
  {"no_source_include", kBool, "false", 0, "no-source-include",
   "Do not look for headers beside the source."},
  {"use_bundled_headers", kBool, "false", 0, "",
   "Use the headers inside NVRTC, on toolkits that have them."},
  {"device_as_default_execution_space", kBool, "", 0,
   "device-as-default-execution-space default-device",
   "Treat unannotated functions as __device__. If unset, on where the source needs it."},
  {"device_int128", kBool, "", 0, "device-int128",
   "Allow __int128. If unset, on where the source needs it."},
  {"device_float128", kBool, "false", 0, "device-float128", "Allow __float128."},
  {"builtin_move_forward", kBool, "true", 0, "builtin-move-forward",
   "Supply std::move and std::forward."},
  {"builtin_initializer_list", kBool, "true", 0, "builtin-initializer-list",
   "Supply std::initializer_list."},
  {"minimal", kBool, "", 0, "minimal",
   "Leave out textures and the device runtime. If unset, on where it changes nothing."},

  // Linking
  {"kernels_used", kNames, "", 0, "kernels-used", "The link may drop every other kernel."},
  {"variables_used", kNames, "", 0, "variables-used", "The link may drop every other variable."},
  {"optimize_unused_variables", kBool, "false", 0, "optimize-unused-variables",
   "The link may drop variables that no device code uses."},
  {"split_compile_extended", kThreads, "", 0, "split-compile-extended",
   "Threads for a more aggressive split of an LTO link; may change the code."},

  // Diagnostics
  {"disable_warnings", kBool, "false", 0, "disable-warnings w", "Silence the compiler's warnings."},
  {"diag_error", kNames, "", 0, "diag-error", "Numbers of diagnostics that become errors."},
  {"diag_suppress", kNames, "", 0, "diag-suppress", "Numbers of diagnostics to silence."},
  {"diag_warn", kNames, "", 0, "diag-warn", "Numbers of diagnostics that become warnings."},
  {"brief_diagnostics", kBool, "false", 0, "brief-diagnostics brief-diag",
   "Leave the source line out of diagnostics."},
  {"no_display_error_number", kBool, "false", 0,
   "no-display-error-number no-err-no display-error-number:false err-no:false",
   "Leave the number out of diagnostics."},
  {"optimization_info", kChoice, "", 0, "optimization-info opt-info",
   "Log this optimisation's decisions.", "inline"},
  {"verbose", kBool, "false", 0, "verbose resource-usage res-usage",
   "Log each kernel's registers, spills and memory."},
  {"time", kSwitchOrPath, "", kWrites, "time", "Write each phase's time to the log, or to a file."},
  {"fdevice_time_trace", kPath, "", kWrites, "fdevice-time-trace",
   "Write a Chrome trace of the compile."},
  {"fdevice_syntax_only", kBool, "false", kOfRoute, "fdevice-syntax-only",
   "Only check the source. The output is PTX with no code."},
  {"dump_dir", kPath, "", kLimit | kSideEffect, "",
   "Leave the inputs, each step's output and its exact flags here."},

  // Precompiled headers
  {"precompile_preamble", kBool, "true", 0, "",
   "Precompile a source's leading includes where that is likely to pay."},
  {"pch", kBool, "false", kSideEffect, "pch",
   "NVRTC's own automatic PCH, in place of Kiln's. It does not notice edited headers."},
  {"create_pch", kPath, "", kWrites, "create-pch", "Have NVRTC write this PCH file."},
  {"use_pch", kPath, "", kWrites, "use-pch", "Have NVRTC read this PCH file."},
  {"pch_dir", kPath, "", kWrites, "pch-dir", "The folder of NVRTC's own PCH files."},
  {"pch_verbose", kBool, "true", 0, "pch-verbose", "Log why a PCH file was not used."},
  {"pch_messages", kBool, "true", 0, "pch-messages", "Log each PCH file made or used."},
  {"instantiate_templates_in_pch", kBool, "true", 0, "instantiate-templates-in-pch",
   "Instantiate templates before a PCH file is written."},

  // The cache
  {"cache", kBool, "true", kOfCore, "", "Look results up, and store them."},
  {"no_cache", kBool, "false", kOfCore, "no-cache", "The opposite of cache."},
  {"cache_dir", kPath, "", kFixed, "", "The disk cache; kiln in the user's cache folder if unset."},
  {"cache_size", kBytes, "4 GiB", kFixed, "",
   "The disk cache's cap, precompiled preambles included; 0 turns it off."},
  {"memory_cache_size", kBytes, "256 MiB", kFixed, "", "The memory cache's cap; 0 turns it off."},
  {"cache_url", kText, "", kFixed | kSecret, "",
   "A shared cache: redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]."},
  {"cache_timeout", kSeconds, "2", kFixed, "", "The longest wait for the shared cache's server."},

  // Tools and limits
  {"toolkit", kPath, "", kFixed, "", "The CUDA toolkit, or a folder with NVIDIA's wheels."},
  {"ptxas_program", kPath, "", kFixed, "", "What the backend ptxas runs, in place of the toolkit's."},
  {"plugins", kPaths, "", kFixed, "", "Shared libraries that add backends."},
  {"worker", kPath, "", kFixed, "", "The kiln-worker program, if it is not beside the library."},
  {"workers", kInteger, "0", kFixed, "", "The most compiles at once; 0 for the usable cores.",
   "0 1024", "jobs"},
  {"isolation", kChoice, "process", kFixed, "",
   "With none, vendor libraries run in the host: no limits, no precompiled preambles.",
   "process none"},
  {"idle_timeout", kSeconds, "60", kFixed, "", "How long an idle worker stays."},
  {"timeout", kSeconds, "600", kLimit, "", "The longest that one compile may take; 0 for no limit."},
  {"memory_limit", kBytes, "8 GiB", kLimit, "",
   "The most memory that one compile may use; 0 for no limit."},
  {"max_source_size", kBytes, "256 MiB", kLimit, "", "The largest input, with its named headers."},
  {"max_nesting", kInteger, "4096", kLimit | kInKey, "",
   "The deepest nesting of brackets in an input.", "1 100000000"},
  {"max_log_size", kBytes, "1 MiB", kLimit | kInKey, "", "A longer log is cut in the middle."},
};
// clang-format on

}  // namespace

const std::vector<OptionSpec>& BuiltinOptions() {
  // Never destroyed, so that a Compiler in a static object can outlive it.
  static const auto* const specs = [] {
    auto* all = new std::vector<OptionSpec>;
    for (const Row& row : kRows) {
      all->push_back({row.name, row.type, row.fallback, static_cast<uint8_t>(row.traits), row.flags,
                      row.help, row.domain, row.aliases});
    }
    return all;
  }();
  return *specs;
}

}  // namespace kiln
