// Config as people save and type it.
#include "layers.h"

namespace kiln::test {

TEST_CASE("a file may have a BOM, CRLF, any case and dashes") {
  const Policy policy = Merged({.file = "\xEF\xBB\xBF"
                                        "Fast-Math = \"OFF\"\r\nARCH = 9.0\r\nstd = 17\r\n"});
  CHECK_FALSE(policy.Get(option::kFastMath));
  CHECK(policy.Get(option::kArch) == "sm_90");
  CHECK(policy.Get(option::kStd) == "c++17");
  CHECK(policy.Origin(option::kStd) == "/etc/kiln.toml:3");
}

TEST_CASE("a broken file gets its name, line and cause") {
  CHECK_HOLDS(Refusal({.file = "ftz = true\nfma = maybe"}), "/etc/kiln.toml:2");
  CHECK_HOLDS(Refusal({.file = "\n\nfma = 'maybe'"}), "kiln.toml:3", "maybe", "true or false");
  for (const char* text : {"fma = False", "fma = no", "arch = sm_90"}) {
    CHECK_HOLDS(Refusal({.file = text}), "kiln.toml:1", "need \"quotes\"");
  }
  CHECK_HOLDS(Refusal({.file = R"(include_path = "a\users")"}), "kiln.toml:1", "single quotes");
  CHECK_HOLDS(Refusal({.file = "[options]\nfma = true"}), "kiln.toml:1", "[options]");
  CHECK_HOLDS(Refusal({.file = "fma = [true, false]"}), "one value");
  CHECK_HOLDS(Refusal({.file = "\xFF\xFE"
                               "f"}),
              "UTF-16");
}

TEST_CASE("booleans, sizes and times have their common spellings") {
  for (const char* text : {"1", "true", "True", "ON", "yes", "y", " enabled ", "\"1\""}) {
    CHECK(Merged({.variables = {{"KILN_LINEINFO", text}}}).Get(option::kLineinfo));
  }
  for (const char* text : {"0", "FALSE", "off", "No", "n", "", "  "}) {
    CHECK(Merged({.variables = {{"KILN_NO_FAST_MATH", text}}}).Get(option::kFastMath));
  }
  CHECK(Merged({.call = {{"cache_size", "1.5 GB"}}}).Get(option::kCacheSize) == 3LL << 29);
  CHECK(Merged({.call = {{"timeout", "2min"}}}).Get(option::kTimeout) == 120'000);
  CHECK_HOLDS(Refusal({.variables = {{"KILN_TIMEOUT", "-1"}}}), "KILN_TIMEOUT", "seconds");
}

TEST_CASE("paths keep their spaces, commas and accents; a file's are relative to it") {
  const auto paths = [](const Layers& layers) { return Merged(layers).Get(option::kIncludePath); };
  CHECK(paths({.file = "include_path = 'my, café'"}) == Strings{"/etc/my, café"});
  CHECK(paths({.file = "include_path = ['a b', '~/c']"}) == Strings{"/etc/a b", "/home/user/c"});
  CHECK(paths({.variables = {{"KILN_INCLUDE_PATH", "/a b:/c,d"}}}) == Strings{"/a b", "/c,d"});
  CHECK(paths({.variables = {{"KILN_INCLUDE_PATH", "\"/a b\" /é"}}}) == Strings{"/a b", "/é"});
  CHECK(paths({.call = {{"extra_options", "-I \"/a, b\""}}}) == Strings{"/a, b"});
}

TEST_CASE("one string may hold a list") {
  const auto list = [](const char* given, const char* text, const char* name) {
    return Merged({.call = {{given, text}}}).List(name);
  };
  CHECK(list("define_macro", "A=1 B=2", "define_macro") == Strings{"A=1", "B=2"});
  CHECK(list("define_macro", "T=unsigned int", "define_macro") == Strings{"T=unsigned int"});
  CHECK(list("extra_options", "-DA=1,B=2 -DP=1,2", "define_macro") ==
        Strings{"A=1", "B=2", "P=1,2"});
  CHECK(list("extra_options", "-Xptxas -maxrregcount,32", "max_register_count") == Strings{"32"});
  CHECK(list("include_path", "/a:/b", "include_path") == Strings{"/a", "/b"});
  CHECK(list("include_path", R"("/a b":"/c d")", "include_path") == Strings{"/a b", "/c d"});
  CHECK(Must(Layers{.file = "backend = 'nvcc'\n[ backend.nvcc ]\nrestrict = 1"}.Merge({"nvcc"}))
            .Get(option::kRestrict));
}

TEST_CASE("an arch may be spelled as CMake and Python do") {
  const auto arch = [](const char* text) {
    return Merged({.call = {{"arch", text}}}).Get(option::kArch);
  };
  CHECK(arch("90a-real") == "sm_90a");
  CHECK(arch("90-virtual") == "compute_90");
  CHECK(arch("(10, 0)") == "sm_100");
  CHECK(arch("SM 86") == "sm_86");
  CHECK_HOLDS(Refusal({.call = {{"arch", "80, 90"}}}), "80, 90");
}

TEST_CASE("nvcc's flags for one image are an arch") {
  const auto arch = [](const char* flags) {
    return Merged({.call = {{"extra_options", flags}}}).Get(option::kArch);
  };
  CHECK(arch("-gencode arch=compute_90a,code=sm_90a") == "sm_90a");
  CHECK(arch("--generate-code=arch=compute_80,code=[compute_80]") == "compute_80");
  CHECK(arch("-code=sm_86 -arch=compute_86") == "sm_86");
  CHECK(arch("-gencode arch=compute_80,code=sm_90").empty());
  CHECK(arch("-arch=sm_90 -gencode arch=compute_80,code=sm_80") == "sm_90");
  CHECK(arch("-gencode=arch=compute_90,code=[sm_90,compute_90]").empty());
}

TEST_CASE("a target is TVM's string, JSON or a bare arch") {
  for (const char* text : {"cuda -arch=sm_90", "CUDA --arch sm90", "nvptx -mcpu=sm_90", "sm_90",
                           R"({"kind": "cuda", "arch": "sm_90", "keys": ["cuda", "gpu"]})"}) {
    CHECK(Merged({.target = text}).Get(option::kArch) == "sm_90");
  }
  CHECK_FALSE(Merged({.target = R"({"fast_math": false})"}).Get(option::kFastMath));
  CHECK_HOLDS(Refusal({.target = "llvm -mcpu=znver3"}), "llvm", "cuda");
  CHECK_HOLDS(Refusal({.target = "{\"arch\": "}), "JSON");
  CHECK_HOLDS(
      Refusal({.target = "{\"a\":" + std::string(9999, '[') + std::string(9999, ']') + "}"}),
      "deeper");
}

TEST_CASE("the file is the named one or the user's, never one in the working folder") {
  const Scratch home;
  std::string path;
  home.Write(".config/kiln/kiln.toml", "ftz = false");
  CHECK(Must(ReadConfigFile("", {{"HOME", home.path()}}, path)).size() == 1);
  home.Write("pre.h", "");
  home.Write("a.toml", "pre_include = ['pre.h', 'other.h']");
  Settings settings;
  Must(settings.Add(
      Must(ReadConfigFile("", {{"HOME", home.path()}, {"kiln_config", "'~/a.toml'"}}, path)),
      OptionTable()));
  CHECK(settings.list.at(0).values == Strings{home / "pre.h", "other.h"});
  const std::string before = CurrentFolder();
  Must(ChangeFolder(home / ".config/kiln"));
  CHECK(Must(ReadConfigFile("", {}, path)).empty());
  Must(ChangeFolder(before));
  CHECK_HOLDS(Failure(ReadConfigFile("", {{"KILN_CONFIG", "/absent.toml"}}, path)), "/absent.toml",
              "KILN_CONFIG");
}

}  // namespace kiln::test
