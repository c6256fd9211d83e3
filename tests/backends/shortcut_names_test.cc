// Checks the shortcuts' lists of names against every name that the toolkit in use really has.
#include <set>

#include "kiln/backends/host/toolkit.h"
#include "kiln/backends/nvrtc/minimal.h"
#include "kiln/backends/nvrtc/stand_ins/libcudacxx.h"
#include "kiln/backends/nvrtc/stand_ins/uses.h"
#include "kiln/support/this_process.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

using Names = std::set<std::string>;

// Those that cannot stand in a directive or a using-declaration.
constexpr std::string_view kUnusable =
    "and and_eq bitand bitor compl not not_eq or or_eq xor xor_eq defined operator template enum "
    "typename decltype namespace __VA_ARGS__ __VA_OPT__ _Pragma __has_include";

Names WordsOf(std::string_view text) {
  Names words;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && IsWordCharacter(text[at]) && text[at] != '$') ++at;
    const std::string_view word = text.substr(start, at - start);
    if (!word.empty() && !IsDigit(word[0]) && !IsOneOf(word, kUnusable)) words.emplace(word);
  }
  return words;
}

// The lines of `probe.cu` on which the compiler reports an error.
std::set<int64_t> FailingLines(const std::string& preamble, const std::string& probes,
                               Options options) {
  options.insert(options.end(), {{"backend", "nvrtc"},
                                 {"shortcuts", false},
                                 {"brief_diagnostics", true},
                                 {"max_log_size", 0},
                                 {"extra_options", "-Xcudafe=--error_limit=1000000"}});
  const Source source = Source::Cuda(preamble + "#line 1\n" + probes + "int 1;\n", "probe.cu");
  std::set<int64_t> lines;
  for (const std::string& line : Split(Failure(Compile(source, options)), "\n")) {
    const Strings parts = Split(line, "()");
    if (parts.size() > 2 && parts[0] == "probe.cu" && Contains(parts[2], "error")) {
      lines.insert(*ParseInteger(parts[1]));
    }
  }
  return lines;
}

// Those of the `candidates` that are a macro or a global name after the preamble.
Names Visible(const std::string& preamble, const Names& candidates, const Options& options = {}) {
  std::string macro_probes, name_probes;
  for (const std::string& name : candidates) {
    macro_probes += Fmt("#ifdef {}\nint 1;\n#endif\n", name);
    name_probes += Fmt("#undef {0}\nnamespace probe_{0} {{ using ::{0}; }};\n", name);
  }
  const std::set<int64_t> macros = FailingLines(preamble, macro_probes, options);
  const std::set<int64_t> undeclared = FailingLines(preamble, name_probes, options);
  Names visible;
  int64_t i = 0;
  for (const std::string& name : candidates) {
    if (macros.contains((3 * i) + 2) || !undeclared.contains((2 * i) + 2)) visible.insert(name);
    ++i;
  }
  return visible;
}

}  // namespace

TEST_CASE("every name that --minimal adds or removes keeps a source from getting the flag") {
  Names candidates;
  for (const std::string& run :
       Split(Must(ReadFile(ToolPath("nvrtc_builtins"))), std::string_view("\0", 1))) {
    if (Contains(run, "#define")) candidates.merge(WordsOf(run));
  }
  const Names all = Visible("", candidates, {{"minimal", false}});
  const Names few = Visible("", candidates, {{"minimal", true}});
  Strings changed;
  std::ranges::set_symmetric_difference(all, few, std::back_inserter(changed));
  CHECK(Contains(changed, "tex2D"));
  std::erase_if(changed, nvrtc::MinimalAffects);
  CHECK(Join(changed, " ") == "");
}

TEST_CASE("every name of the real libcu++ keeps a source from getting the stand-ins") {
  FileHashes hashes;
  const Toolkit toolkit = Toolkit::Find("", CurrentEnvironment(), {});
  const auto library = nvrtc::Libcudacxx::Read(toolkit.Paths("include"), hashes);
  REQUIRE_MESSAGE(library.release, "an unknown libcu++: ", library.digest.Hex());
  const Names candidates = WordsOf(library.text);
  std::string floats;
  for (const std::string& header : Split(library.release->float_headers, " ")) {
    floats += Fmt("#include <{}>\n", header);
  }
  for (const char* dialect : {"c++17", "c++20"}) {
    const Options options = {{"std", dialect}, {"device_int128", true}};
    const Names built_in = Visible("", candidates, options);
    const Names of_floats = Visible(floats, candidates, options);
    const Names real = Visible(
        "#include <cuda/std/cstdint>\n#include <cuda/std/limits>\n#include "
        "<cuda/std/type_traits>\n",
        candidates, options);
    CHECK((real.contains("INT_MAX") && std::ranges::includes(real, of_floats)));
    Strings missed;
    for (const std::string& name : real) {
      const std::string use = Fmt("#include <cuda/std/cstdint>\nint {};", name);
      const bool is_covered =
          built_in.contains(name) ||
          !nvrtc::CheckUsesOfLibcudacxx(Must(nvrtc::Survey::Of(use, {})), "") ||
          (of_floats.contains(name) && nvrtc::FloatHeadersHave(name)) ||
          IsOneOf(name, "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t");
      if (!is_covered) missed.push_back(name);
    }
    CHECK(Join(missed, " ") == "");
  }
}

}  // namespace kiln::test
