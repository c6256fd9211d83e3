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
//   h  honoured                                       x  refused
//   ?  h or r, by the toolkit's version               V  C or r, by the toolkit's version
// In a value, @ is a scratch folder.
struct ContractRow {
  const char* option;
  const char* value;
  const char* expected;
};

// clang-format off
inline constexpr ContractRow kContract[] = {
  {"arch",                              "sm_90a",        "CCCCCCh"},
  {"assembler",                         "auto",          "hhhhhhh"},
  {"backend",                           "",              "hhhhhhh"},
  {"relocatable_device_code",           "true",          "CChhCxx"},
  {"relocatable_device_code",           "false",         "hhhhhrh"},
  {"link_time_optimization",            "true",          "CChrrhr"},
  {"link_time_optimization",            "false",         "hhhhhrh"},

  {"fast_math",                         "true",          "hhhhrrr"},
  {"fast_math",                         "false",         "CCCCrrr"},
  {"ftz",                               "true",          "hhhhrhr"},
  {"ftz",                               "false",         "CCCCrCr"},
  {"prec_div",                          "true",          "CCCCrCr"},
  {"prec_div",                          "false",         "hhhhrhr"},
  {"prec_sqrt",                         "true",          "CCCCrrr"},
  {"prec_sqrt",                         "false",         "hhhhrrr"},
  {"fma",                               "true",          "hhhhhhr"},
  {"fma",                               "false",         "CCCCCCr"},
  {"reference_math",                    "true",          "CxCCrrr"},
  {"reference_math",                    "false",         "hhhhrrr"},

  {"max_register_count",                "32",            "CCCCCCC"},
  {"debug",                             "true",          "CCChCCC"},
  {"debug",                             "false",         "hhhhhhh"},
  {"lineinfo",                          "true",          "CChhChh"},
  {"lineinfo",                          "false",         "hhhhhhh"},
  {"device_code_optimize",              "true",          "hhhhhhr"},
  {"device_code_optimize",              "false",         "rrCCCCr"},
  {"optimization_level",                "0",             "CCrrCCC"},
  {"ofast_compile",                     "max",           "CCrrCrr"},
  {"extensible_whole_program",          "true",          "hCrrCrr"},
  {"extensible_whole_program",          "false",         "hhrrhrr"},
  {"extra_device_vectorization",        "true",          "hhrrrrr"},
  {"extra_device_vectorization",        "false",         "hhrrrrr"},
  {"gen_opt_lto",                       "true",          "rrrrrrr"},
  {"gen_opt_lto",                       "false",         "rrrrrrr"},
  {"restrict",                          "true",          "VCrrrrr"},
  {"restrict",                          "false",         "hhrrrrr"},
  {"use_libdevice",                     "true",          "rrhhrrr"},
  {"use_libdevice",                     "false",         "rrCCrrr"},
  {"numba_debug",                       "true",          "?r?rrrr"},
  {"numba_debug",                       "false",         "hrhrrrr"},
  {"frandom_seed",                      "7",             "hhrrrrr"},
  {"split_compile",                     "2",             "hhrrhhr"},
  {"ptxas_options",                     "-O1",           "CCrrCCr"},
  {"extra_options",                     "--unheard-of",  "xxxrxxr"},

  {"name",                              "other",         "hhhhhhh"},
  {"std",                               "c++20",         "CCrrrrr"},
  {"define_macro",                      "OFFSET=3",      "CCrrrrr"},
  {"undefine_macro",                    "OFFSET",        "hhrrrrr"},
  {"include_path",                      "@",             "CCrrrrr"},
  {"pre_include",                       "@/math_constants.h", "CCrrrrr"},
  {"no_source_include",                 "true",          "hhrrrrr"},
  {"no_source_include",                 "false",         "hhrrrrr"},
  {"use_bundled_headers",               "true",          "?rrrrrr"},
  {"use_bundled_headers",               "false",         "hrrrrrr"},
  {"device_as_default_execution_space", "true",          "hrrrrrr"},
  {"device_as_default_execution_space", "false",         "hhrrrrr"},
  {"device_int128",                     "true",          "Chrrrrr"},
  {"device_int128",                     "false",         "hrrrrrr"},
  {"device_float128",                   "true",          "xrrrrrr"},
  {"device_float128",                   "false",         "hrrrrrr"},
  {"builtin_move_forward",              "true",          "hhrrrrr"},
  {"builtin_move_forward",              "false",         "hrrrrrr"},
  {"builtin_initializer_list",          "true",          "hhrrrrr"},
  {"builtin_initializer_list",          "false",         "hrrrrrr"},
  {"minimal",                           "true",          "Crrrrrr"},
  {"minimal",                           "false",         "hhrrrrr"},

  {"kernels_used",                      "probe",         "rrrrrCr"},
  {"variables_used",                    "kept",          "rrrrrhr"},
  {"optimize_unused_variables",         "true",          "rrrrrhr"},
  {"optimize_unused_variables",         "false",         "rrrrrhr"},
  {"split_compile_extended",            "2",             "rrrrrhr"},

  {"disable_warnings",                  "true",          "CCrrhhr"},
  {"disable_warnings",                  "false",         "hhrrhhr"},
  {"diag_error",                        "177",           "xxrrrrr"},
  {"diag_suppress",                     "177",           "CCrrrrr"},
  {"diag_warn",                         "177",           "hhrrrrr"},
  {"brief_diagnostics",                 "true",          "CCrrrrr"},
  {"brief_diagnostics",                 "false",         "hhrrrrr"},
  {"no_display_error_number",           "true",          "CCrrrrr"},
  {"no_display_error_number",           "false",         "hhrrrrr"},
  {"optimization_info",                 "inline",        "CCrrrrr"},
  {"verbose",                           "true",          "CCrrCCC"},
  {"verbose",                           "false",         "hhrrhhh"},
  {"time",                              "true",          "CrrrrCr"},
  {"time",                              "false",         "hhrrrhr"},
  {"time",                              "@/time.csv",    "hhrrrrr"},
  {"fdevice_time_trace",                "@/trace",       "hhrrrrr"},
  {"fdevice_syntax_only",               "true",          "Cxrrrrr"},
  {"fdevice_syntax_only",               "false",         "hrrrrrr"},

  {"precompile_preamble",               "true",          "hrrrrrr"},
  {"precompile_preamble",               "false",         "hrrrrrr"},
  {"pch",                               "true",          "hrrrrrr"},
  {"pch",                               "false",         "hrrrrrr"},
  {"create_pch",                        "@/made.pch",    "hrrrrrr"},
  {"use_pch",                           "@/made.pch",    "hrrrrrr"},
  {"pch_dir",                           "@",             "hrrrrrr"},
  {"pch_verbose",                       "true",          "hrrrrrr"},
  {"pch_verbose",                       "false",         "hrrrrrr"},
  {"pch_messages",                      "true",          "hrrrrrr"},
  {"pch_messages",                      "false",         "hrrrrrr"},
  {"instantiate_templates_in_pch",      "true",          "hrrrrrr"},
  {"instantiate_templates_in_pch",      "false",         "hrrrrrr"},
};
// clang-format on

// Kiln itself acts on these, whatever the backend. tests/codegen shows their effects.
inline constexpr const char* kOfKilnItself =
    "strict dump_dir cache no_cache cache_dir cache_size memory_cache_size cache_url cache_timeout "
    "toolkit ptxas_program plugins worker workers isolation idle_timeout timeout memory_limit "
    "max_source_size max_nesting max_log_size";

}  // namespace kiln::test
