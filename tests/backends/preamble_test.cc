// A precompiled preamble must change nothing: not a byte of the cubin, not a word of the log.
#include "kiln/backends/nvrtc/preamble/preamble.h"

#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// In each, @ stands for the expression that differs between two sources.
const Strings& AwkwardSources() {
  static const Strings sources = {
      "#include <cuda_fp16.h>\nusing H = half;\n__global__ void k(H* p) { *p = @ + __LINE__; }",
      "#if 1\n#include \"a.h\"\n__global__ void k(int* p) { *p = A + @; }\n#else\n#error\n#endif\n",
      "#ifndef G\n#define G\n#include \"a.h\"\n__global__ void k(int* p) { *p = __LINE__ + @; "
      "}\n#endif\n",
      "#if 0\n#include \"absent.h\"\n#else\n#include \"a.h\"\n#endif\n__global__ void k(int* p) { "
      "*p = @; }",
      "#include \"a.h\"\n#define S R\"x(\n#include \"b.h\"\n)x\"\n__global__ void k(int* p) { *p = "
      "sizeof(S) + @; }",
      "#include \"a.h\"\nconstexpr char s[] = R\"(\n#include \"b.h\"\n)\";\n__global__ void k(int* "
      "p) { *p = sizeof(s) + @; }",
      "enum { L = __LINE__ };\n#include \"a.h\"\n__global__ void k(int* p) { *p = L * __LINE__ + "
      "@; }",
      "enum { C = __COUNTER__ };\n#include \"a.h\"\n__global__ void k(int* p) { *p = __COUNTER__ + "
      "@; }",
      "#include \"counts.h\"\n__global__ void k(int* p) { *p = kCount * 100 + __COUNTER__ + @; }",
      "#pragma pack(push, 1)\n#include \"a.h\"\nstruct S { char c; int i; };\n__global__ void "
      "k(int* p) { *p = sizeof(S) + @; }",
      "#include \"packs.h\"\nstruct S { char c; int i; };\n__global__ void k(int* p) { *p = "
      "sizeof(S) + @; }",
      "#pragma nv_diag_suppress 177\n#include \"a.h\"\n__global__ void k(int* p) { int unused; *p "
      "= @; }",
      "#include \"silences.h\"\n__global__ void k(int* p) { int unused; *p = @; }",
      "#include \"pushes.h\"\n#pragma pop_macro(\"P\")\n__global__ void k(int* p) { *p = P + @; }",
      "#include \"variables.h\"\n__global__ void k(int* p) { *p = table[*p] + count++ + @; }",
      "__device__ int first = 1;\n#include \"variables.h\"\n__global__ void k(int* p) { *p = first "
      "+ @; }",
      "#include \"warns.h\"\n#warning of the body\n__global__ void k(int* p) { int unused; *p = "
      "Warns() + @; }",
      "#define W 1\n#define W 2\n#include \"a.h\"\n\n__global__ void k(int* p) { int unused; *p = "
      "W + @; }",
      "/* a\n#include \"b.h\" */ // c \\\n#include \"absent.h\"\n#include \"a.h\"\n__global__ void "
      "k(int* p) { *p = @; }",
      "#include \\\r\n \"a.h\"\r\n__global__ void k(int* p) { *p = __LINE__ + @; }\r\n",
      "#line 70 \"gen.py\"\n#include \"a.h\"\n__global__ void k(int* p) { int unused; *p = "
      "__LINE__ + @; }",
      "#include \"a.h\"\ntemplate <class T> __device__ T F(T x) { assert(x); return x; }\n#include "
      "\"b.h\"\n__global__ void k(int* p) { *p = F(*p) + @; }",
      "#define W 1\n#include \"b.h\"\n#if B\n#endif\nint constexpr c = W;\n#define W 2\n"
      "#include \"a.h\"\n__global__ void k(int* p) { *p = W + c + @; }",
      "namespace n {\n#include \"a.h\"\n}\n__global__ void k(int* p) { *p = n::A + @; }",
      "#include \"a.h\"\n#include \"a.h\"\n__global__ void k(int* p) {\n#include \"b.h\"\n*p = B + "
      "@; }",
  };
  return sources;
}

}  // namespace

TEST_CASE("awkward preambles give the same cubin and log with and without precompiling") {
  const Scratch home;
  home.Write("a.h", "#pragma once\nconstexpr int A = 1;\n");
  home.Write("b.h", "enum { B = 2 };\n");
  home.Write("counts.h", "constexpr int kCount = __COUNTER__ + __COUNTER__;\n");
  home.Write("packs.h", "#pragma pack(1)\n");
  home.Write("silences.h", "#pragma nv_diag_suppress 177\n");
  home.Write("pushes.h", "#define P 1\n#pragma push_macro(\"P\")\n#undef P\n#define P 2\n");
  home.Write("variables.h",
             "__device__ int count = 3;\n__constant__ int table[2] = {4, 5};\nstatic __device__ "
             "int idle;\n");
  home.Write("warns.h",
             "#warning of the header\n__device__ inline int Warns() { int x; return 0; }\n");
  const Compiler compiler = CompilerIn(home);
  size_t precompiled = 0;
  for (const Options& options : {Options{}, Options{{"lineinfo", true}}, Options{{"rdc", true}}}) {
    for (const std::string& text : AwkwardSources()) {
      // One makes the file, and the next uses it.
      for (const char* value : {"1", "2"}) {
        const Source source = Source::Cuda(ReplaceAll(text, "@", value), home / "kernel.cu");
        CAPTURE(source.bytes);
        Options plainly = options;
        plainly.emplace_back("shortcuts", false);
        const Result<Artifact> plain = compiler.Compile(source, Sm90(), {plainly});
        const Result<Artifact> tuned = compiler.Compile(source, Sm90(), {options});
        // Only nvcc has __COUNTER__.
        if (!plain && !IsInstalled("nvcc")) {
          CHECK_HOLDS(Failure(tuned), "does not take __COUNTER__");
          continue;
        }
        CHECK(Must(tuned).log() == Must(plain).log());
        if (tuned->route()[0] == "nvcc") continue;
        CHECK(Hash(tuned->image()).Hex() == Hash(plain->image()).Hex());
        precompiled += Contains(Explained(compiler, source, options), "used a precompiled") ? 1 : 0;
      }
    }
  }
  CHECK(precompiled >= 30);
}

TEST_CASE(
    "a header that only tests for __COUNTER__, as CuPy's copy of libcu++ does, is precompiled") {
  const Scratch home;
  const std::string header = home.Write(
      "counts.h", "#ifdef __COUNTER__\n#define N __COUNTER__\n#else\n#define N __LINE__\n#endif\n");
  const Source source = Storing("N", Fmt("#include \"{}\"", header));
  CHECK_HOLDS(Explained(CompilerIn(home), source), "made a precompiled preamble");
}

TEST_CASE("variants that define different switches share a file, and each sees only its own") {
  const Scratch home;
  const std::string header = home.Write("a.h", "#define OF_HEADER\n");
  const Compiler compiler = CompilerIn(home);
  const Source source = Source::Cuda(Fmt(R"(#include "{}"
    #if defined FIRST && !defined(SECOND) && defined OF_HEADER
    __global__ void first() {{}}
    #elif defined SECOND && !defined(FIRST) && defined OF_HEADER
    __global__ void second() {{}}
    #endif
  )",
                                         header));
  const auto kernel_of = [&](const char* macro) {
    return Must(compiler.Compile(source, Sm90(), {{{"define_macro", macro}}})).kernels().at(0).name;
  };
  CHECK(kernel_of("FIRST") == "_Z5firstv");
  CHECK(kernel_of("SECOND") == "_Z6secondv");
  CHECK_HOLDS(Explained(compiler, source, {{"define_macro", "SECOND"}}), "used a precompiled");
}

TEST_CASE(
    "kernels that differ in aliases among their includes share a file, unless a header sees "
    "those") {
  const auto check = [](const std::string& header, bool is_shared) {
    CAPTURE(header);
    const Scratch home;
    const Compiler compiler = CompilerIn(home);
    const std::string path = home.Write("a.h", header);
    for (const char* type : {"char", "unsigned short", "double"}) {
      Source source = Storing("sizeof(T) * 100 + N + __LINE__",
                              Fmt("typedef {} T;\n#include \"{}\"", type, path));
      source.name = Fmt("{}.cu", type);
      const std::string said = Explained(compiler, source);
      if (std::string_view(type) == "double")
        CHECK(Contains(said, "used a precompiled") == is_shared);
      CHECK(Must(compiler.Compile(source, Sm90())).image() ==
            Must(Compile(source, {{"shortcuts", false}})).image());
    }
  };
  check("constexpr int N = 1;\n#define TWICE(T) (2 * T)\n", true);
  check("constexpr int N = sizeof(T);\n", false);
  check("#define SAY(x) #x\n#define AGAIN(x) SAY(x)\nconstexpr int N = AGAIN(T)[0];\n", false);
  check("#ifdef T\n#define N 1\n#else\n#define N 2\n#endif\n", false);
  check("#define N 1\n#define double float\n", false);
  check("namespace n { extern \"C\" { enum { M }; } }\n#define N 1\n", true);
}

TEST_CASE("nothing is moved or cut where a header leaves something open") {
  const auto check = [](const char* begin, const char* end, const std::string& text) {
    CAPTURE(begin);
    const Scratch home;
    home.Write("begin.h", begin);
    home.Write("end.h", end);
    const Source source = Source::Cuda(text, home / "kernel.cu");
    const Compiler compiler = CompilerIn(home);
    const Artifact plain = Must(compiler.Compile(source, Sm90(), {{{"shortcuts", false}}}));
    const Artifact quick = Must(compiler.Compile(source, Sm90()));
    CHECK(Hash(quick.image()).Hex() == Hash(plain.image()).Hex());
    CHECK(quick.log() == plain.log());
  };
  const std::string kernel = "__global__ void k(T* p) { *p = p[1] * p[2]; }";
  const std::string alias = "#include \"begin.h\"\ntypedef float T;\n#include \"end.h\"\n";
  const std::string inside = alias + "namespace a { namespace b { " + kernel + " } }";
  check("namespace a { typedef double T; namespace b {\n", "} }\n", inside);
  check("namespace a { typedef double T; }\nstruct S {\n", "};\n", inside);
  check("#define DROP(x)\nnamespace a { typedef double T; }\nDROP(\n", ")\n", inside);
  check("__attribute__((aligned(16)))\n", "",
        alias + "__global__ void k(int* p) { *p = __alignof__(T); }");
  check("", "_Pragma(\"push_macro(\\\"T\\\")\")\n",
        alias + "#pragma pop_macro(\"T\")\n#ifndef T\n" + kernel +
            "\n#else\n__global__ void j() {}\n#endif");
  for (const char* start : {"extern \"C\"\n", "__launch_bounds__(64)\n", "static\n"}) {
    check(start, "", "#include \"begin.h\"\n__global__ void k(int* p) { *p = 1; }");
  }
}

TEST_CASE("a preamble's file serves a later process, unless it is damaged") {
  const Scratch home;
  const auto explain = [&](const char* value) {
    return Explained(CompilerIn(home), Storing(value, "#include <cuda_fp16.h>"));
  };
  CHECK_HOLDS(explain("1"), "made a precompiled preamble");
  CHECK_HOLDS(explain("2"), "used a precompiled preamble");
  for (const std::string& name : ListFolder(home / "kiln/v1/work")) {
    if (!name.ends_with(".pch")) continue;
    std::string bytes = Must(ReadFile(home / "kiln/v1/work/" + name));
    bytes[bytes.size() / 2] ^= 1;
    home.Write("kiln/v1/work/" + name, bytes);
  }
  CHECK_HOLDS(explain("3"), "made a precompiled preamble");
}

TEST_CASE("preambles that differ late share the file of their common start") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home);
  const std::string start = "#include <cuda_fp16.h>\n";
  CHECK_HOLDS(Explained(compiler, Storing("1", start)), "made a precompiled preamble");
  CHECK_HOLDS(Explained(compiler, Storing("1", start + "using T = int;\n#include <cuda_bf16.h>")),
              "used a precompiled");
}

TEST_CASE("a preamble ends at the first function, variable or unclear text") {
  const auto count = [](const char* text) { return nvrtc::FindCuts(text).size(); };
  CHECK(count("#include <a>\nusing T = int;\n#include <b>\nint x;\n#include <c>\n") == 2);
  CHECK(count("void f();\n#include <a>\n") == 0);
  CHECK(count("// \\\n#include <a>\n") == 0);
  CHECK(count("struct S {\n#include <a>\n};\n") == 0);
}

}  // namespace kiln::test
