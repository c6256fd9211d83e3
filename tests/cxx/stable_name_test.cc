#include "kiln/codegen/tool_calls/stable_name.h"

#include "kiln/codegen/paths/name_independence.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// The verdict is the same whether the header is in memory or on disk.
bool IsIndependent(const std::string& text, const std::string& header = "",
                   const Strings& flags = {}) {
  const Scratch folder;
  Source source = Source::Cuda(text, "/tmp/x/k.cu");
  const bool verdict = IsIndependentOfName(source, flags, {folder.Write("a.h", header)});
  source.headers = {{"a.h", header}};
  CHECK(IsIndependentOfName(source, flags, {}) == verdict);
  return verdict;
}

}  // namespace

TEST_CASE("a source that reaches its name, through any chain of macros, depends on it") {
  for (const std::string& name : Split("__FILE__ __FILE_NAME__ __BASE_FILE__ __TIMESTAMP__ assert "
                                       "__builtin_FILE __builtin_source_location source_location",
                                       " ")) {
    CAPTURE(name);
    const std::string header = Fmt("#if 0\n#define INNER 1\n#else\n#define INNER {}\n#endif", name);
    CHECK_FALSE(IsIndependent(name));
    CHECK_FALSE(IsIndependent("#define OUTER() INNER\nint n = sizeof(OUTER());", header));
    CHECK_FALSE(IsIndependent("int n = sizeof(FLAG);", header, {"-DFLAG=INNER"}));
    CHECK_FALSE(IsIndependent("int n = sizeof(FLAG);", "", {"--define-macro", "FLAG=" + name}));
    CHECK(IsIndependent("int n;  // INNER", header));
  }
  CHECK_FALSE(IsIndependent("#if __has_include(__FILE__)\n#endif"));
  CHECK_FALSE(IsIndependent("_Pragma(\"unroll sizeof(__FILE__)\")"));
  CHECK(IsIndependent("const char* s = \"__FILE__\";"));
  CHECK(IsIndependent("F(1)", "#define F(assert) assert"));
}

TEST_CASE("pasting counts where the words at hand can make the name") {
  const std::string header = "#define CAT(a, b) a##b\n#define WRAP(a) __##a##__\n";
  CHECK_FALSE(IsIndependent("CAT(__FI, LE__)", header));
  CHECK_FALSE(IsIndependent("WRAP(FILE)", header));
  CHECK_FALSE(IsIndependent("CAT(P, 1) LE__", header + "#define P1 __FI"));
  CHECK_FALSE(IsIndependent("J(__FI, LE__)", "", {"-DJ(a,b)=a##b"}));
  CHECK_FALSE(IsIndependent("_NV_CONCAT_EVAL(__FI, LE__)"));
  CHECK_FALSE(IsIndependent("__FI\\\nLE__"));
  CHECK(IsIndependent("CAT(x, y)", header));
  CHECK(IsIndependent("int WRAP(a), s, e, r, t;", header));
}

TEST_CASE("a header may use its own name, but not the main file's or its caller's") {
  CHECK(IsIndependent("int n = f();", "int f() { assert(1); return sizeof(__FILE__); }"));
  CHECK(IsIndependent("", "#if __has_builtin(__builtin_FILE)\n#define F __builtin_FILE()\n#endif"));
  CHECK_FALSE(IsIndependent("", "int n = sizeof(__BASE_FILE__);"));
  CHECK_FALSE(IsIndependent("", "#define CAT(a, b) a##b\nint n = sizeof(CAT(__BASE, _FILE__));"));
  CHECK_FALSE(IsIndependent("", "#if __has_include(__BASE_FILE__)\n#endif"));
  CHECK_FALSE(IsIndependent("int n = f();", "int f(const char* s = __builtin_FILE());"));
  CHECK_FALSE(IsIndependent("#define AT __builtin_FILE()", "int f(const char* s = AT);"));
}

TEST_CASE("a user's header counts even if it is called like a standard one") {
  const Scratch folder;
  for (const char* name : {"assert.h", "source_location"}) {
    const std::string header = folder.Write(name, "int n = sizeof(__BASE_FILE__);");
    CHECK_FALSE(IsIndependentOfName(Source::Cuda("", "/tmp/x/k.cu"), {}, {header}));
  }
}

TEST_CASE("symbols and debug information that hold the name count") {
  for (const char* flag : {"-G", "-lineinfo", "-rdc=true", "--dlink-time-opt", "-optf", "@flags"}) {
    CAPTURE(flag);
    CHECK_FALSE(IsIndependent("", "", {flag}));
  }
  CHECK(IsIndependent("", "", {"-rdc=false", "-I/source_location"}));
  const std::string text = "namespace { __global__ void k() {} }";
  CHECK(IsIndependentOfName(Source::Cuda(text, "/tmp/x/k.cu"), {}, {}));
  CHECK_FALSE(IsIndependentOfName(Source::Cuda(text, "/tmp/tmp1234.cu"), {}, {}));
  const std::string name = StableName(Source::Cuda("", "/tmp/absent/tmp1234.cu"), {}, {});
  CHECK(HoldsName("_ZN46_INTERNAL_00000000_17_kiln_temporary_cu__Z1kPi1n1vE", name));
  CHECK_FALSE(HoldsName("_Z1kPi", name));
}

TEST_CASE("the proof follows a file's edits, and fails for a file that it cannot read") {
  const Scratch folder;
  const Source source = Source::Cuda("int n = sizeof(N);");
  CHECK(IsIndependentOfName(source, {}, {folder.Write("a.h", "#define N __LINE__")}));
  CHECK_FALSE(IsIndependentOfName(source, {}, {folder.Write("a.h", "#define N __FILE__")}));
  CHECK_FALSE(IsIndependentOfName(source, {}, {folder.Write("a.h", "%:define N 1")}));
  CHECK_FALSE(IsIndependentOfName(source, {}, {folder / "absent.h"}));
  CHECK(IsIndependentOfName(source, {}, {folder.Write("cicc", "\177ELF'__BASE_FILE__")}));
}

}  // namespace kiln::test
