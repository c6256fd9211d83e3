// Every option against every backend, from what the vendors' tools document and do. It is written
// by hand, so that it can disagree with the implementation.
#pragma once

namespace kiln::test {

// The columns, with what each is given and asked for:
//   nvrtc, nvcc       source to a cubin
//   nvvm, llvm        IR to PTX
//   ptxas, driver     PTX to a cubin
//   nvjitlink         LTO IR to a cubin, in a real LTO link
inline constexpr const char* kColumns[] = {"nvrtc", "nvcc",      "nvvm",  "llvm",
                                           "ptxas", "nvjitlink", "driver"};

// A letter a column:
//   C  honoured, and the image or the log changes     r  reported as having no effect
//   h  honoured, and its evidence holds               x  refused
//   ?  h or r, by the toolkit's version               V  C or r, by the toolkit's version
// In a value, @ is a scratch folder.
//
// Evidence is a list of WHO:WHAT, of which the first that names the column counts. WHO is a
// backend, `source`, `ir` or `*`. WHAT is one of these, or with a leading ! its opposite:
//   -FLAG or CU_FLAG  one of the step's flags starts so
//   ~TEXT             the image, the log or the explanation holds it; _ is a space, and | means or
//   @/FILE            that file was written
//   #PROBE            that source of the test's compiles
//   >BACKEND          the route ends in it; $ is the column's own
struct ContractRow {
  const char* option;
  const char* value;
  const char* expected;
  const char* evidence = "";
};

// clang-format off
inline constexpr ContractRow kContract[] = {
  {"arch",                              "sm_90a",        "CCCCCCh", "driver:CU_JIT_TARGET=65626"},
  {"assembler",                         "auto",          "hhhhhhh", "*:>$"},
  {"assembler",                         "ptxas",         "hhrrhrr", "*:>ptxas"},
  {"backend",                           "",              "hhhhhhh", "*:>$"},
  {"relocatable_device_code",           "true",          "CChhCxx", "ir:~.visible_.func"},
  {"relocatable_device_code",           "false",         "hhhhhrh",
   "source:!--relocatable-device-code ptxas:!--compile-only ir:!~.weak driver:~->_cubin"},
  {"link_time_optimization",            "true",          "CChrrhr", "nvvm:-gen-lto nvjitlink:-lto"},
  {"link_time_optimization",            "false",         "hhhhhrh",
   "source:!--dlink-time-opt nvvm:!-gen-lto *:!~LTO_IR"},

  {"fast_math",                         "true",          "hhhhrrr",
   "source:--use_fast_math ir:~div.approx|div.full"},
  {"fast_math",                         "false",         "CCCCrrr"},
  {"ftz",                               "true",          "hhhhrhr",
   "source:!--ftz=false nvvm:-ftz=1 llvm:~.ftz nvjitlink:-ftz=1"},
  {"ftz",                               "false",         "CCCCrCr"},
  {"prec_div",                          "true",          "CCCCrCr"},
  {"prec_div",                          "false",         "hhhhrhr",
   "source:!--prec-div=true llvm:!~div.rn *:-prec-div=0"},
  {"prec_sqrt",                         "true",          "CCCCrrr"},
  {"prec_sqrt",                         "false",         "hhhhrrr",
   "source:!--prec-sqrt=true ir:~sqrt.approx"},
  {"fma",                               "true",          "hhhhhhr",
   "source:!--fmad=false ptxas:!--fmad=false llvm:-fp-contract=fast *:-fma=1"},
  {"fma",                               "false",         "CCCCCCr"},
  {"reference_math",                    "true",          "CxCCrrr"},
  {"reference_math",                    "false",         "hhhhrrr",
   "nvrtc:!--pre-include nvcc:--use_fast_math ir:!~.f64"},

  {"max_register_count",                "32",            "CCCCCCC"},
  {"debug",                             "true",          "CCChCCC", "llvm:-O0"},
  {"debug",                             "false",         "hhhhhhh",
   "nvvm:!-g llvm:-O3 nvjitlink:!-g driver:!CU_JIT_GENERATE_DEBUG *:!--device-debug"},
  {"lineinfo",                          "true",          "CChhChh",
   "ir:~probe.py nvjitlink:-lineinfo driver:CU_JIT_GENERATE_LINE_INFO=1"},
  {"lineinfo",                          "false",         "hhCChhh",
   "ir:!~probe.py nvjitlink:!-lineinfo driver:!CU_JIT_GENERATE_LINE *:!--generate-line-info"},
  {"device_code_optimize",              "true",          "hhhhhhr",
   "source:--dopt=on nvvm:!-opt=0 llvm:-O3 ptxas:!--opt-level=0 nvjitlink:!-O0"},
  {"device_code_optimize",              "false",         "rrCCCCr"},
  {"optimization_level",                "0",             "CCrrCCC"},
  {"ofast_compile",                     "max",           "CCrrCrr"},
  {"extensible_whole_program",          "true",          "hCrrCrr", "*:--extensible-whole-program"},
  {"extensible_whole_program",          "false",         "hhrrhrr",
   "*:!--extensible-whole-program"},
  {"extra_device_vectorization",        "true",          "hhrrrrr",
   "*:--extra-device-vectorization"},
  {"extra_device_vectorization",        "false",         "hhrrrrr",
   "*:!--extra-device-vectorization"},
  {"gen_opt_lto",                       "true",          "rrrrrrr"},
  {"gen_opt_lto",                       "false",         "rrrrrrr"},
  {"restrict",                          "true",          "VCrrrrr"},
  {"restrict",                          "false",         "hhrrrrr", "*:!--restrict"},
  {"use_libdevice",                     "true",          "rrhhrrr", "ir:!~.extern_.func"},
  {"use_libdevice",                     "false",         "rrCCrrr"},
  {"numba_debug",                       "true",          "?r?rrrr",
   "nvrtc:--numba-debug nvvm:-numba-debug"},
  {"numba_debug",                       "false",         "hrhrrrr",
   "nvrtc:!--numba-debug nvvm:!-numba-debug"},
  {"frandom_seed",                      "7",             "hhrrrrr", "*:--frandom-seed=7"},
  {"split_compile",                     "2",             "hhrrhhr",
   "nvjitlink:-split-compile=2 *:--split-compile=2"},
  {"ptxas_options",                     "-O1",           "CCrrCCr"},
  {"ptxas_program",                     "@/ptxas",       "rrrrhrr", "*:@/ptxas.ran"},
  {"extra_options",                     "--unheard-of",  "xxxrxxr"},

  {"name",                              "other",         "hhhhhhh", "*:~:_other_("},
  {"std",                               "c++20",         "CCrrrrr"},
  {"define_macro",                      "OFFSET=3",      "CCrrrrr"},
  {"undefine_macro",                    "OFFSET",        "hhrrrrr", "*:-UOFFSET"},
  {"include_path",                      "@",             "CCrrrrr"},
  {"pre_include",                       "@/math_constants.h", "CCrrrrr"},
  {"no_source_include",                 "true",          "hhrrrrr",
   "nvrtc:--no-source-include nvcc:!~beside_the_source"},
  {"no_source_include",                 "false",         "hhrrrrr",
   "nvrtc:!--no-source-include nvcc:~beside_the_source"},
  {"use_bundled_headers",               "true",          "?rrrrrr", "*:--use-bundled-headers="},
  {"use_bundled_headers",               "false",         "hrrrrrr", "*:!--use-bundled-headers"},
  {"device_as_default_execution_space", "true",          "hrrrrrr",
   "*:--device-as-default-execution-space"},
  {"device_as_default_execution_space", "false",         "hhrrrrr", "*:!#unannotated"},
  {"device_int128",                     "true",          "Chrrrrr", "nvcc:#int128"},
  {"device_int128",                     "false",         "hrrrrrr", "*:!#int128"},
  {"device_float128",                   "true",          "xrrrrrr"},
  {"device_float128",                   "false",         "hrrrrrr", "*:!--device-float128"},
  {"builtin_move_forward",              "true",          "hhrrrrr",
   "nvrtc:--builtin-move-forward=true nvcc:#move"},
  {"builtin_move_forward",              "false",         "hrrrrrr",
   "*:--builtin-move-forward=false"},
  {"builtin_initializer_list",          "true",          "hhrrrrr",
   "nvrtc:--builtin-initializer-list=true nvcc:#list"},
  {"builtin_initializer_list",          "false",         "hrrrrrr",
   "*:--builtin-initializer-list=false"},
  {"minimal",                           "true",          "Crrrrrr"},
  {"minimal",                           "false",         "hhrrrrr",
   "nvrtc:!--minimal nvcc:#texture"},

  {"kernels_used",                      "probe",         "rrrrrCr"},
  {"variables_used",                    "kept",          "rrrrrhr", "*:-variables-used=kept"},
  {"optimize_unused_variables",         "true",          "rrrrrhr", "*:-optimize-unused-variables"},
  {"optimize_unused_variables",         "false",         "rrrrrhr",
   "*:!-optimize-unused-variables"},
  {"split_compile_extended",            "2",             "rrrrrhr", "*:-split-compile-extended=2"},

  {"disable_warnings",                  "true",          "CCrrhhr",
   "ptxas:--disable-warnings nvjitlink:-Xptxas=--disable-warnings"},
  {"disable_warnings",                  "false",         "hhrrhhr",
   "source:~never_referenced ptxas:!--disable-warnings nvjitlink:!-Xptxas=--disable-warnings"},
  {"diag_error",                        "177",           "xxrrrrr"},
  {"diag_suppress",                     "177",           "CCrrrrr"},
  {"diag_warn",                         "177",           "hhrrrrr", "*:--diag-warn=177"},
  {"brief_diagnostics",                 "true",          "CCrrrrr"},
  {"brief_diagnostics",                 "false",         "hhrrrrr", "*:~int_unused;"},
  {"no_display_error_number",           "true",          "CCrrrrr"},
  {"no_display_error_number",           "false",         "hhrrrrr", "*:~#177-D"},
  {"optimization_info",                 "inline",        "CCrrrrr"},
  {"verbose",                           "true",          "CCrrCCC"},
  {"verbose",                           "false",         "hhrrhhh",
   "driver:!CU_JIT_LOG_VERBOSE *:!~registers"},
  {"time",                              "true",          "CrrrrCr"},
  {"time",                              "false",         "hhrrrhr", "nvjitlink:!-time *:!--time"},
  {"time",                              "@/time.csv",    "hhrrrrr", "*:@/time.csv"},
  {"fdevice_time_trace",                "@/trace",       "hhrrrrr", "*:@/trace.json"},
  {"fdevice_syntax_only",               "true",          "Cxrrrrr"},
  {"fdevice_syntax_only",               "false",         "hrrrrrr", "*:!--fdevice-syntax-only"},

  {"precompile_preamble",               "true",          "hhrrrrr", "nvrtc:~a_precompiled nvcc:~parked_nvcc|a_parked"},
  {"precompile_preamble",               "false",         "hhrrrrr", "nvrtc:!~a_precompiled nvcc:!~parked_nvcc|a_parked"},
  {"pch",                               "true",          "hrrrrrr", "*:--pch"},
  {"pch",                               "false",         "hrrrrrr", "*:!--pch"},
  {"create_pch",                        "@/made.pch",    "hrrrrrr", "*:@/made.pch"},
  {"use_pch",                           "@/made.pch",    "hrrrrrr", "*:--use-pch="},
  {"pch_dir",                           "@",             "hrrrrrr", "*:--pch-dir="},
  {"pch_verbose",                       "true",          "hrrrrrr", "*:--pch-verbose=true"},
  {"pch_verbose",                       "false",         "hrrrrrr", "*:--pch-verbose=false"},
  {"pch_messages",                      "true",          "hrrrrrr", "*:--pch-messages=true"},
  {"pch_messages",                      "false",         "hrrrrrr", "*:--pch-messages=false"},
  {"instantiate_templates_in_pch",      "true",          "hrrrrrr",
   "*:--instantiate-templates-in-pch=true"},
  {"instantiate_templates_in_pch",      "false",         "hrrrrrr",
   "*:--instantiate-templates-in-pch=false"},
};
// clang-format on

// Kiln itself acts on these, whatever the backend. tests/codegen shows their effects.
inline constexpr const char* kOfKilnItself =
    "like_vendor log_file source_identity "
    "strict shortcuts dump_dir cache no_cache cache_dir cache_size memory_cache_size cache_url "
    "cache_timeout cache_layers cache_ignores_paths on_miss record_file "
    "toolkit plugins worker workers isolation idle_timeout timeout memory_limit "
    "max_source_size max_nesting max_log_size";

}  // namespace kiln::test
