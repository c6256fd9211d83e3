// The table of options, in the order of the reference page. To add one: a row here, its flags in
// flag_table.cc, the backends that honour it, and its rows in the contract test.
//
// KILN_OPTION(key, name, type, default, traits, help[, domain[, aliases]])
// option_table.h describes the columns.

// The route
KILN_OPTION(kArch, "arch", kArch, "", kOfRoute,
    "What to compile for; the current device's if unset. compute_90 asks for PTX.")
KILN_OPTION(kBackend, "backend", kText, "auto", kOfRoute,
    "The first step, for the inputs that it reads.")
KILN_OPTION(kAssembler, "assembler", kText, "auto", kOfRoute,
    "The last step, which makes the cubin.")
KILN_OPTION(kRelocatableDeviceCode, "relocatable_device_code", kBool, "false", kOfRoute,
    "Make a cubin for a later link.", "", "rdc")
KILN_OPTION(kLinkTimeOptimization, "link_time_optimization", kBool, "false", kOfRoute,
    "Compile to LTO IR and optimise in the link.", "", "lto")
KILN_OPTION(kStrict, "strict", kBool, "false", kOfCore,
    "Make an option that has no effect an error.")
KILN_OPTION(kLikeVendor, "like_vendor", kBool, "false", kOfCore | kInKey,
    "Take only what the vendor's tool takes, and allow an image with no kernel. kiln exec sets it.")

// Arithmetic
KILN_OPTION(kFastMath, "fast_math", kBool, "true", kArithmetic | kFromFirstStep | kOfKernel,
    "Approximate exp, log, sin and their kin, division and square root; flush subnormals.",
    "", "use_fast_math")
KILN_OPTION(kFtz, "ftz", kBool, "true", kArithmetic | kFromFirstStep | kOfKernel,
    "Flush float32 subnormals to zero. Follows fast_math.")
KILN_OPTION(kPrecDiv, "prec_div", kBool, "false", kArithmetic | kFromFirstStep | kOfKernel,
    "IEEE float32 division. On when fast_math is off.")
KILN_OPTION(kPrecSqrt, "prec_sqrt", kBool, "false", kArithmetic | kFromFirstStep | kOfKernel,
    "IEEE float32 square root. On when fast_math is off.")
KILN_OPTION(kFma, "fma", kBool, "true", kArithmetic | kFromFirstStep | kOfKernel,
    "Fuse multiplies and adds.", "", "fmad")
KILN_OPTION(kReferenceMath, "reference_math", kBool, "false", kFromFirstStep | kOfKernel,
    "Evaluate float32 transcendentals in double and round once. Turns fast_math and fma off.")

// Code generation
KILN_OPTION(kMaxRegisterCount, "max_register_count", kInteger, "", kOfKernel,
    "The most registers a kernel may use. Holds under launch bounds; never raises a count.",
    "1 255", "maxrregcount")
KILN_OPTION(kDebug, "debug", kBool, "false", kFromFirstStep | kEmbedsFolder,
    "Debug information. Turns optimisation off unless device_code_optimize is on.")
KILN_OPTION(kLineinfo, "lineinfo", kBool, "false", kFromFirstStep | kEmbedsFolder,
    "Line numbers for profilers.")
KILN_OPTION(kDeviceCodeOptimize, "device_code_optimize", kBool, "", 0,
    "Optimise. On unless debug is.")
KILN_OPTION(kOptimizationLevel, "optimization_level", kInteger, "", 0,
    "The level of the step that makes machine code.", "0 3")
KILN_OPTION(kOfastCompile, "ofast_compile", kChoice, "", 0,
    "Compile faster and get other, slower code.", "0 min mid max")
KILN_OPTION(kExtensibleWholeProgram, "extensible_whole_program", kBool, "false", 0,
    "Whole-program code that may call the device runtime.")
KILN_OPTION(kExtraDeviceVectorization, "extra_device_vectorization", kBool, "false", 0,
    "Vectorise more aggressively.")
KILN_OPTION(kGenOptLto, "gen_opt_lto", kBool, "false", 0, "Optimise before writing LTO IR.")
KILN_OPTION(kRestrict, "restrict", kBool, "false", 0,
    "Treat every pointer parameter as __restrict__.")
KILN_OPTION(kUseLibdevice, "use_libdevice", kBool, "true", 0,
    "Link libdevice into IR that calls it.")
KILN_OPTION(kNumbaDebug, "numba_debug", kBool, "false", 0,
    "Debug information in Numba's form, on toolkits that offer it.")
KILN_OPTION(kFrandomSeed, "frandom_seed", kText, "", 0, "The seed of generated symbol names.")
KILN_OPTION(kSplitCompile, "split_compile", kThreads, "", 0,
    "The vendor's threads for one compile; 0 for every core. May change the code.")
KILN_OPTION(kPtxasOptions, "ptxas_options", kFlags, "", 0, "Flags for ptxas, wherever it runs.")
KILN_OPTION(kExtraOptions, "extra_options", kFlags, "", 0,
    "Vendor flags. Those of this table become its options; the rest go to the first step.")

// The source language
KILN_OPTION(kName, "name", kText, "", 0, "The input's name in logs and line information.")
KILN_OPTION(kStd, "std", kChoice, "", 0, "The C++ dialect.", "c++03 c++11 c++14 c++17 c++20 c++23")
KILN_OPTION(kDefineMacro, "define_macro", kTexts, "", 0, "NAME or NAME=VALUE.")
KILN_OPTION(kUndefineMacro, "undefine_macro", kNames, "", 0, "Macros to undefine.")
KILN_OPTION(kIncludePath, "include_path", kPaths, "", 0,
    "Folders of headers, searched before the toolkit's.")
KILN_OPTION(kPreInclude, "pre_include", kTexts, "", 0, "Headers to read before the source.")
KILN_OPTION(kNoSourceInclude, "no_source_include", kBool, "false", 0,
    "Do not look for headers beside the source.")
KILN_OPTION(kUseBundledHeaders, "use_bundled_headers", kBool, "false", 0,
    "Use the headers inside NVRTC, on toolkits that have them.")
KILN_OPTION(kDeviceAsDefaultExecutionSpace, "device_as_default_execution_space", kBool, "", 0,
    "Treat unannotated functions as __device__. If unset, on where the source needs it.")
KILN_OPTION(kDeviceInt128, "device_int128", kBool, "", 0,
    "Allow __int128. If unset, on where the source needs it.")
KILN_OPTION(kDeviceFloat128, "device_float128", kBool, "false", 0, "Allow __float128.")
KILN_OPTION(kBuiltinMoveForward, "builtin_move_forward", kBool, "true", 0,
    "Supply std::move and std::forward.")
KILN_OPTION(kBuiltinInitializerList, "builtin_initializer_list", kBool, "true", 0,
    "Supply std::initializer_list.")
KILN_OPTION(kMinimal, "minimal", kBool, "", 0,
    "Leave out textures and the device runtime. If unset, on where it changes nothing.")

// Linking
KILN_OPTION(kKernelsUsed, "kernels_used", kNames, "", 0, "The link may drop every other kernel.")
KILN_OPTION(kVariablesUsed, "variables_used", kNames, "", 0,
    "The link may drop every other variable.")
KILN_OPTION(kOptimizeUnusedVariables, "optimize_unused_variables", kBool, "false", 0,
    "The link may drop variables that no device code uses.")
KILN_OPTION(kSplitCompileExtended, "split_compile_extended", kThreads, "", 0,
    "Threads for a more aggressive split of an LTO link; may change the code.")

// Diagnostics
KILN_OPTION(kDisableWarnings, "disable_warnings", kBool, "false", 0,
    "Silence the compiler's warnings.")
KILN_OPTION(kDiagError, "diag_error", kNames, "", 0, "Numbers of diagnostics that become errors.")
KILN_OPTION(kDiagSuppress, "diag_suppress", kNames, "", 0, "Numbers of diagnostics to silence.")
KILN_OPTION(kDiagWarn, "diag_warn", kNames, "", 0, "Numbers of diagnostics that become warnings.")
KILN_OPTION(kBriefDiagnostics, "brief_diagnostics", kBool, "false", 0,
    "Leave the source line out of diagnostics.")
KILN_OPTION(kNoDisplayErrorNumber, "no_display_error_number", kBool, "false", 0,
    "Leave the number out of diagnostics.")
KILN_OPTION(kOptimizationInfo, "optimization_info", kChoice, "", 0,
    "Log this optimisation's decisions.", "inline")
KILN_OPTION(kVerbose, "verbose", kBool, "false", 0,
    "Log each kernel's registers, spills and memory.")
KILN_OPTION(kTime, "time", kSwitchOrPath, "", kWrites,
    "Write each phase's time to the log, or to a file.")
KILN_OPTION(kFdeviceTimeTrace, "fdevice_time_trace", kPath, "", kWrites,
    "Write a Chrome trace of the compile.")
KILN_OPTION(kFdeviceSyntaxOnly, "fdevice_syntax_only", kBool, "false", kOfRoute,
    "Only check the source. The output is PTX with no code.")
KILN_OPTION(kDumpDir, "dump_dir", kPath, "", kLimit | kSideEffect,
    "Leave the inputs, each step's output and its exact flags here.")
KILN_OPTION(kSourceIdentity, "source_identity", kText, "", kOfCore,
    "What the kernels' digests derive from, in place of the input. For a host whose input varies.")
KILN_OPTION(kLogFile, "log_file", kPath, "", kLimit,
    "Append one line of JSON for each request to this file, for kiln report.")

// Precompiled headers
KILN_OPTION(kPrecompilePreamble, "precompile_preamble", kBool, "true", 0,
    "Read a source's leading includes once for many compiles, where that is likely to pay.")
KILN_OPTION(kPch, "pch", kBool, "false", kSideEffect,
    "NVRTC's own automatic PCH, in place of Kiln's. It does not notice edited headers.")
KILN_OPTION(kCreatePch, "create_pch", kPath, "", kWrites, "Have NVRTC write this PCH file.")
KILN_OPTION(kUsePch, "use_pch", kPath, "", kWrites, "Have NVRTC read this PCH file.")
KILN_OPTION(kPchDir, "pch_dir", kPath, "", kWrites, "The folder of NVRTC's own PCH files.")
KILN_OPTION(kPchVerbose, "pch_verbose", kBool, "true", 0, "Log why a PCH file was not used.")
KILN_OPTION(kPchMessages, "pch_messages", kBool, "true", 0, "Log each PCH file made or used.")
KILN_OPTION(kInstantiateTemplatesInPch, "instantiate_templates_in_pch", kBool, "true", 0,
    "Instantiate templates before a PCH file is written.")

// The cache
KILN_OPTION(kShortcuts, "shortcuts", kBool, "true", kOfCore | kInKey,
    "Take the faster ways that give the same code. With false, each step is a plain call of its tool.")
KILN_OPTION(kCache, "cache", kBool, "true", kOfCore, "Look results up, and store them.")
KILN_OPTION(kNoCache, "no_cache", kBool, "false", kOfCore, "The opposite of cache.")
KILN_OPTION(kOnMiss, "on_miss", kChoice, "compile", kLimit,
    "What a request that is not in the cache does.", "compile warn error")
KILN_OPTION(kCacheIgnoresPaths, "cache_ignores_paths", kBool, "false", kLimit,
    "Also serve a result whose messages or line table name the folders where it was compiled.")
KILN_OPTION(kRecordFile, "record_file", kPath, "", kLimit,
    "Append each distinct request to this recording, for kiln warm.")
KILN_OPTION(kCacheDir, "cache_dir", kPath, "", kFixed,
    "The disk cache; kiln in the user's cache folder if unset.")
KILN_OPTION(kCacheLayers, "cache_layers", kPaths, "", kFixed,
    "Further cache folders, which are only read, as from an image or a volume.")
KILN_OPTION(kCacheSize, "cache_size", kBytes, "4 GiB", kFixed,
    "The disk cache's cap, precompiled preambles included; 0 turns it off.")
KILN_OPTION(kMemoryCacheSize, "memory_cache_size", kBytes, "256 MiB", kFixed,
    "The memory cache's cap; 0 turns it off.")
KILN_OPTION(kCacheUrl, "cache_url", kText, "", kFixed | kSecret,
    "A shared cache: a URL that starts with redis://, http://, https:// or s3://.")
KILN_OPTION(kCacheTimeout, "cache_timeout", kSeconds, "2", kFixed,
    "The longest wait for the shared cache's server.")

// Tools and limits
KILN_OPTION(kToolkit, "toolkit", kPath, "", kFixed,
    "The CUDA toolkit, or a folder with NVIDIA's wheels.")
KILN_OPTION(kPtxasProgram, "ptxas_program", kPath, "", kTrusted | kOfCompiler,
    "What the backend ptxas runs, in place of the toolkit's.")
KILN_OPTION(kPlugins, "plugins", kPaths, "", kFixed, "Shared libraries that add backends.")
KILN_OPTION(kWorker, "worker", kPath, "", kFixed,
    "The kiln-worker program, if it is not beside the library.")
KILN_OPTION(kWorkers, "workers", kInteger, "0", kFixed,
    "The most compiles at once; 0 for the usable cores.", "0 1024", "jobs")
KILN_OPTION(kIsolation, "isolation", kChoice, "process", kFixed,
    "With none, vendor libraries run in the host: no limits, no precompiled preambles.",
    "process none")
KILN_OPTION(kIdleTimeout, "idle_timeout", kSeconds, "60", kFixed, "How long an idle worker stays.")
KILN_OPTION(kTimeout, "timeout", kSeconds, "600", kLimit | kNeedsWorkers,
    "The longest that a compile may take, waiting included; 0 for no limit.")
KILN_OPTION(kMemoryLimit, "memory_limit", kBytes, "8 GiB", kLimit | kNeedsWorkers,
    "The most memory that one compile may use; 0 for no limit.")
KILN_OPTION(kMaxSourceSize, "max_source_size", kBytes, "256 MiB", kLimit,
    "The largest input, with its named headers.")
KILN_OPTION(kMaxNesting, "max_nesting", kInteger, "4096", kLimit | kInKey,
    "The deepest nesting of brackets in an input.", "1 100000000")
KILN_OPTION(kMaxLogSize, "max_log_size", kBytes, "1 MiB", kLimit | kInKey,
    "A longer log is cut in the middle.")
