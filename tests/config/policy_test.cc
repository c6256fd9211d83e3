#include <random>

#include "layers.h"

namespace kiln::test {
namespace {

// Sets an option in layer 0 to 4, and returns the origin that it must get.
std::string Set(Layers& layers, size_t layer, const std::string& name, const std::string& value) {
  if (layer == 0) layers.host.emplace_back(name, value);
  if (layer == 1) layers.file += Fmt("{} = \"{}\"\n", name, value);
  if (layer == 2) layers.target += Fmt(" -{}={}", name, value);
  if (layer == 3) layers.variables["KILN_" + Upper(name)] = value;
  if (layer == 4) layers.call.emplace_back(name, value);
  return Strings{"the host's defaults", Fmt("/etc/kiln.toml:{}", Lines(layers.file).size()),
                 "the target", "KILN_" + Upper(name), "the call"}[layer];
}

}  // namespace

TEST_CASE("the defaults are TVM's: fast math, flushed subnormals") {
  const Policy policy = Merged({});
  CHECK((policy.Get(option::kFastMath) && policy.Get(option::kFtz) && policy.Get(option::kFma)));
  CHECK_FALSE((policy.Get(option::kPrecDiv) || policy.Get(option::kPrecSqrt) ||
               policy.IsSet(option::kFastMath)));
}

TEST_CASE("property: the highest layer wins and is the origin; lists append in order") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 300; ++round) {
    Layers layers = {.target = "cuda"};
    std::map<std::string, std::pair<Strings, std::string>> expected;
    for (size_t layer = 0; layer < 5; ++layer) {
      const std::string number = std::to_string(24 + (random() % 200));
      const std::string flag = random() % 2 == 0 ? "true" : "false";
      for (const auto& [name, value] :
           std::map<std::string, std::string>{{"max_register_count", number},
                                              {"lineinfo", flag},
                                              {"arch", "sm_" + number},
                                              {"define_macro", "M" + number},
                                              {"diag_suppress", number}}) {
        if (random() % 2 == 0) continue;
        auto& [values, origin] = expected[name];
        if (!name.starts_with('d')) values.clear();
        values.push_back(value);
        origin = Set(layers, layer, name, value);
      }
    }
    const Policy policy = Merged(layers);
    for (const auto& [name, outcome] : expected) {
      CHECK(policy.List(name) == outcome.first);
      CHECK(policy.Origin(name) == outcome.second);
    }
  }
}

TEST_CASE("property: fast_math resets what lower layers refined, and nothing else") {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 300; ++round) {
    Layers layers = {.target = "cuda"};
    std::map<std::string, bool> expected = {
        {"ftz", true}, {"prec_div", false}, {"prec_sqrt", false}};
    for (size_t layer = 0; layer < 5; ++layer) {
      if (random() % 3 == 0) {
        const bool fast = random() % 2 == 0;
        Set(layers, layer, "fast_math", fast ? "true" : "false");
        expected = {{"ftz", fast}, {"prec_div", !fast}, {"prec_sqrt", !fast}};
      }
      for (auto& [name, value] : expected) {
        if (random() % 4 != 0) continue;
        value = random() % 2 == 0;
        Set(layers, layer, name, value ? "true" : "false");
      }
    }
    const Policy policy = Merged(layers);
    for (const auto& entry : expected)
      CHECK(BoolKey::Read(policy.List(entry.first)) == entry.second);
  }
}

TEST_CASE("an opt-out beats a lower layer's flags, and Kiln's variables beat TVM's") {
  for (const char* variable : {"KILN_NO_FAST_MATH", "TVM_CUDA_NVCC_NO_FAST_MATH"}) {
    const Policy policy = Merged(
        {.file = "extra_options = '--use_fast_math --ftz=true'", .variables = {{variable, "1"}}});
    CHECK_FALSE((policy.Get(option::kFastMath) || policy.Get(option::kFtz)));
    CHECK(policy.Origin(option::kFastMath) == variable);
    CHECK(policy.Get(option::kExtraOptions).empty());
  }
  CHECK(Merged({.variables = {{"KILN_FAST_MATH", "1"}, {"TVM_CUDA_NVCC_NO_FAST_MATH", "1"}}})
            .Get(option::kFastMath));
}

TEST_CASE("any value of TVM's opt-out counts, as it does to TVM") {
  for (const char* value : {"0", "false", "please", " "}) {
    CHECK_FALSE(
        Merged({.variables = {{"TVM_CUDA_NVCC_NO_FAST_MATH", value}}}).Get(option::kFastMath));
  }
  CHECK(Merged({.variables = {{"TVM_CUDA_NVCC_NO_FAST_MATH", ""}}}).Get(option::kFastMath));
}

TEST_CASE("a TVM target carries options under feature.kiln") {
  CHECK_FALSE(Merged({.target = R"({"kind": "cuda", "feature.kiln.fast_math": false})"})
                  .Get(option::kFastMath));
  CHECK_FALSE(Merged({.target = "cuda -feature.kiln.fma=0 -feature.other=1"}).Get(option::kFma));
  CHECK_HOLDS(Refusal({.target = "cuda -feature.kiln.model=1"}), "unknown option model");
  CHECK_HOLDS(Refusal({.target = "cuda -feature.kiln.log_file=/x"}), "a target cannot set");
}

TEST_CASE("reference_math turns fast math and fusing off") {
  const Policy policy = Merged({.file = "fast_math = true", .call = {{"reference_math", true}}});
  CHECK_FALSE(
      (policy.Get(option::kFastMath) || policy.Get(option::kFma) || policy.Get(option::kFtz)));
  CHECK_HOLDS(Refusal({.file = "reference_math = true", .call = {{"fast_math", true}}}),
              "kiln.toml:1", "the call");
}

TEST_CASE("extra options that the table knows become options") {
  const Policy policy =
      Merged({.variables = {
                  {"KILN_EXTRA_OPTIONS",
                   "-D N=4 -DM -I'/a b' --fmad=false -maxrregcount 40 -Xptxas -O2,-v --odd=1"}}});
  CHECK(policy.Get(option::kDefineMacro) == Strings{"N=4", "M"});
  CHECK(policy.Get(option::kIncludePath) == Strings{"/a b"});
  CHECK(policy.Get(option::kPtxasOptions) == Strings{"-O2", "-v"});
  CHECK(policy.Get(option::kExtraOptions) == Strings{"--odd=1"});
  CHECK(policy.Get(option::kMaxRegisterCount) == 40);
  CHECK(policy.Origin(option::kFma) == "KILN_EXTRA_OPTIONS");
}

TEST_CASE("an undefine removes the definitions before it, and no later one") {
  const auto defined = [](const Layers& layers) {
    return Merged(layers).Get(option::kDefineMacro);
  };
  CHECK(defined({.call = {{"extra_options", "-DN=1 -DF(x)=x -DM -UN -UF -DN=2"}}}) ==
        Strings{"M", "N=2"});
  CHECK(defined({.file = "undefine_macro = 'N'", .call = {{"define_macro", "N=2"}}}) ==
        Strings{"N=2"});
  CHECK(defined({.file = "define_macro = 'N=2'", .call = {{"undefine_macro", "N"}}}).empty());
  CHECK(defined({.call = {{"define_macro", "N"}, {"extra_options", "-UN"}}}).empty());
  CHECK(defined({.call = {{"undefine_macro", "N"}, {"extra_options", "-DN"}}}) == Strings{"N"});
}

TEST_CASE("an options file is read as nvcc reads it, however it was saved") {
  const Scratch home;
  const std::string inner = home.Write("inner.rsp", "--fmad=false");
  const std::string ptxas = home.Write("ptxas.rsp", "-O1\n-maxrregcount 40\n");
  const std::string outer = home.Write(
      "outer.rsp",
      Fmt("\xEF\xBB\xBF-DA=\"x y\" -DC='c'\r\n-optf {} \\\r\n -Xptxas -optf={}\r\n", inner, ptxas));
  const Policy policy = Merged({.call = {{"extra_options", "--options-file=" + outer}}});
  CHECK(policy.Get(option::kDefineMacro) == Strings{"A=x y", "C='c'"});
  CHECK_FALSE(policy.Get(option::kFma));
  CHECK(policy.Get(option::kPtxasOptions) == Strings{"-O1"});
  CHECK(policy.Get(option::kMaxRegisterCount) == 40);
  CHECK(policy.Get(option::kExtraOptions).empty());

  const auto refusal = [&](const std::string& text) {
    return Refusal({.call = {{"extra_options", "-optf " + home.Write("bad.rsp", text)}}});
  };
  CHECK_HOLDS(refusal("-optf " + home / "bad.rsp"), "names itself");
  CHECK_HOLDS(refusal("-optf " + home / "absent.rsp"), "absent.rsp", "No such file");
  CHECK_HOLDS(refusal(std::string("\xFF\xFE-\0", 4)), "bad.rsp", "UTF-16");
  CHECK_HOLDS(refusal("-DA=\"open"), "never closed");
  CHECK_HOLDS(Refusal({.target = "cuda -extra_options=-optf=" + inner}), "a target cannot set");
}

TEST_CASE("a backend's table holds only on its routes") {
  const Layers layers = {.file = "backend = 'nvcc'\n[backend.nvcc]\nlineinfo = true"};
  CHECK_FALSE(Must(layers.Merge({"nvrtc"})).Get(option::kLineinfo));
  CHECK(Must(layers.Merge({"nvcc"})).Get(option::kLineinfo));
}

TEST_CASE("a wrong name gets the nearest; a host's attributes pass") {
  CHECK_HOLDS(Refusal({.file = "\nfastmath = 0"}), "kiln.toml:2", "fast_math");
  CHECK_HOLDS(Refusal({.target = "cuda -fast_mth=0"}), "fast_mth", "fast_math");
  CHECK_HOLDS(Refusal({.target = "cuda -no_fast_math"}), "fast_math=false");
  CHECK_HOLDS(Refusal({.call = {{"max_register_count", 999}}}), "999", "1 to 255");
  Strings warnings;
  Must(Layers{.target = "cuda -keys=cuda,gpu -max_num_threads=1024"}.Merge({}, &warnings));
  CHECK(warnings.empty());
  Must(Layers{.variables = {{"KILN_LINE_INFO", "1"}}}.Merge({}, &warnings));
  CHECK_HOLDS(Join(warnings, ""), "KILN_LINE_INFO", "KILN_LINEINFO");
}

TEST_CASE("a target cannot load code, pick a place or lift a limit") {
  for (const char* attribute : {"-plugins=/x.so", "-cache_dir=/x", "-toolkit=/x", "-worker=/x",
                                "-dump_dir=/x", "-timeout=0", "-extra_options='-ccbin /x'",
                                "-extra_options=--pch-dir=/x", "-ptxas_options=-o/x"}) {
    CHECK_HOLDS(Refusal({.target = Fmt("cuda {}", attribute)}), "a target cannot set");
  }
}

TEST_CASE("the table has each of cuda.core's compile and link options") {
  for (const std::string& name : Split(
           "name arch debug lineinfo device_code_optimize ftz prec_sqrt prec_div fma use_fast_math "
           "max_register_count ptxas_options time split_compile link_time_optimization gen_opt_lto "
           "no_cache relocatable_device_code extensible_whole_program extra_device_vectorization "
           "builtin_move_forward builtin_initializer_list define_macro undefine_macro include_path "
           "pre_include no_source_include std optimization_info diag_error diag_suppress diag_warn "
           "brief_diagnostics disable_warnings no_display_error_number restrict "
           "device_as_default_execution_space device_int128 device_float128 fdevice_syntax_only "
           "fdevice_time_trace frandom_seed minimal ofast_compile pch create_pch use_pch pch_dir "
           "pch_verbose pch_messages instantiate_templates_in_pch use_libdevice numba_debug "
           "use_bundled_headers verbose optimization_level kernels_used variables_used "
           "optimize_unused_variables split_compile_extended",
           " ")) {
    CHECK_MESSAGE(OptionTable().Find(name) != nullptr, name);
  }
}

}  // namespace kiln::test
