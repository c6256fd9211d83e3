#include "kiln/backends/nvrtc/dialect/ambiguous_math.h"
#include "kiln/backends/nvrtc/spread/kernel_groups.h"
#include "kiln/support/core_reservation.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// Enough text for several groups, with shared memory, library calls and one warning.
Source ManyKernels() {
  std::string text =
      "#include <cuda/std/limits>\n#include <cuda_fp16.h>\n__device__ inline float Half(float x) { "
      "return x / 2; }\n";
  for (int i = 0; i < 6; ++i) {
    text += Fmt(R"(extern "C" __global__ void __launch_bounds__(64) k{0}(half* x, float* y) {{
  __shared__ float tile[{1}];  // {2}
  tile[threadIdx.x] = Half(x[threadIdx.x]) + {3};{4}
  __syncthreads();
  y[threadIdx.x] = tile[63 - threadIdx.x] * {0};
}}
)",
                i, 64 + i, std::string(25'000, '.'), i % 2 == 0 ? "expf(*y)" : "sinf(*y) / y[1]",
                i == 4 ? " int unused;" : "");
  }
  return Source::Cuda(text);
}

}  // namespace

TEST_CASE("an error carries the log, with the user's own line numbers") {
  const Source source = Storing("missing", "#include <cuda_fp16.h>\nusing T = half;\n");
  for (int round = 0; round < 2; ++round) {
    const Result<Artifact> result = Compile(source);
    CHECK_HOLDS(Failure(result), "kernel.cu(4): error", "\"missing\"");
    CHECK(result.error().code == ErrorCode::kCompileFailed);
  }
}

TEST_CASE("lines may end in LF, CRLF or CR") {
  const std::string cuda =
      "// One.\n#define TWO 2\n__global__ void k(int* p) { *p = __LINE__ * TWO; }\n";
  const Source ptx = Source::Ptx(PtxOf(Source::Cuda(cuda)));
  for (const Source& clean : {Source::Cuda(cuda), ptx}) {
    for (const char* end : {"\r\n", "\r"}) {
      const Source saved = Source::Detect(ReplaceAll(clean.bytes, "\n", end), clean.name);
      CHECK(CodeOf(Must(Compile(saved))) == CodeOf(Must(Compile(clean))));
    }
    const std::string mixed = ReplaceAll(clean.bytes, "\n", "\r") + "\n";
    CHECK(CodeOf(Must(Compile(Source::Detect(mixed, clean.name)))) == CodeOf(Must(Compile(clean))));
  }
  CHECK(Compile(Source::Cuda("__global__ void k() { printf(\"\r\"); }"), {{"backend", "nvrtc"}}));
}

TEST_CASE("a path that breaks the line information in PTX is named") {
  Source source = Storing("1");
  const Scratch scratch;
  const std::string folder = scratch / "a\"b";
  Must(MakeFolders(folder));
  Must(WriteFile(folder + "/one.h", "__device__ int One() { return 1; }"));
  const Options options = {{"debug", true}, {"include_path", folder}};
  CHECK(Compile(source, options));
  CHECK_HOLDS(Failure(Compile(Storing("One()", "#include <one.h>"), options)), "debug", folder,
              "double quote");
  source.name = "two\nlines.cu";
  CHECK(Compile(source, {{"lineinfo", true}}));
  source.name = "say \"hi\".cu";
  CHECK(Compile(source));
  CHECK_HOLDS(Failure(Compile(source, {{"lineinfo", true}})), "lineinfo", source.name);
}

TEST_CASE("named headers and template kernels") {
  Source source = Source::Cuda("#include \"ops/fill.h\"");
  source.headers = {{"ops/fill.h", "template <int N> __global__ void fill(int* p) { *p = N; }"}};
  CHECK_HOLDS(Failure(Compile(source)), "no kernel", "name expression");
  source.name_expressions = {"fill<3>", "fill<4>"};
  const Artifact artifact = Must(Compile(source));
  CHECK(artifact.kernels().size() == 2);
  CHECK(artifact.FindKernel("fill<4>")->name == "_Z4fillILi4EEvPi");
}

TEST_CASE("a template kernel may start with a type that NVRTC does not know") {
  const auto compile = [](const std::string& type, const char* end = "") {
    Source source =
        Source::Cuda("template <int N> __global__ void fill(" + type + "* p) { *p = N; }" + end);
    source.name_expressions = {"fill<3>"};
    return Compile(source, {{"backend", "nvrtc"}});
  };
  CHECK(Must(compile("uint")).FindKernel("fill<3>")->name == "_Z4fillILi3EEvPj");
  CHECK(Must(compile("int", " // \\")).kernels().size() == 1);
  CHECK(compile("int", "\n#define extern static"));
  const Result<Artifact> misspelt = compile("flaot");
  CHECK_HOLDS(Failure(misspelt), "flaot");
  CHECK(misspelt.error().code == ErrorCode::kCompileFailed);
  CHECK_HOLDS(Failure(compile("int", "\nstruct Open {}")), "error");
}

TEST_CASE("a register cap holds under launch bounds and in PTX, and never raises a count") {
  const auto registers = [](const Source& source, Options options) {
    return Must(Compile(source, std::move(options))).kernels()[0].registers;
  };
  const Source bounded = Case("registers/bounded.cu");
  CHECK(registers(bounded, {}) > 64);
  CHECK(registers(bounded, {{"max_register_count", 64}}) <= 64);
  CHECK(registers(Source::Ptx(PtxOf(bounded, {{"max_register_count", 64}})), {}) <= 64);
  CHECK(registers(Case("registers/full_block.cu"), {{"max_register_count", 128}}) <= 64);
}

TEST_CASE("the driver's cache is off, and -minimal is used only where it changes nothing") {
  const Source plain = Case("plain/kernel.cu");
  CHECK_HOLDS(Explained(SharedCompiler(), plain), "--no-cache", "--minimal");
  CHECK(Must(Compile(plain)).image() == Must(Compile(plain, {{"minimal", false}})).image());
  CHECK(Compile(Storing("tex1Dfetch<int>(*(unsigned long long*)out, 0)")));
}

TEST_CASE("source that NVRTC takes as it is gets none of nvcc's names") {
  const Source own =
      Storing("sizeof(int64_t) + INFINITY", "typedef long long int64_t;\nenum { INFINITY = 9 };");
  CHECK_HOLDS(PtxOf(own), ", 17;");
  CHECK_FALSE(Contains(Explained(SharedCompiler(), own), "--pre-include"));
}

TEST_CASE("nvcc's flags are translated, or named") {
  const auto with = [](const char* flags) {
    return Compile(Storing("1"), {{"extra_options", flags}});
  };
  CHECK(Must(with("-O3 --expt-relaxed-constexpr -std=c++17")).warnings().empty());
  CHECK_HOLDS(WarningsOf(Must(with("-Xcompiler -fPIC"))), "-Xcompiler -fPIC", "host");
  CHECK_HOLDS(Failure(with("--keep-everything")), "--keep-everything");
  CHECK(Must(with("-cubin -m 64 --machine=64")).warnings().empty());
  CHECK_HOLDS(WarningsOf(Must(with("-lcuda -L /lib -t4 -Xfatbin -compress-all"))), "-lcuda",
              "-L /lib", "-t4", "-Xfatbin -compress-all");
  CHECK_HOLDS(Failure(with("-Werror")), "-Werror needs a value");
  CHECK_HOLDS(Failure(with("-ptx")), "-ptx", "emit");
  CHECK_HOLDS(
      Failure(with("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90")),
      "-gencode", "bundle");
}

TEST_CASE("-Werror all-warnings makes a warning an error") {
  CHECK_HOLDS(Failure(Compile(Source::Cuda("__global__ void k() { int unused; }"),
                              {{"extra_options", "-Werror all-warnings"}})),
              "unused");
}

TEST_CASE("what only nvcc takes goes to nvcc" * doctest::skip(!IsInstalled("nvcc"))) {
  for (const char* text : {"__global__ void k() {}\nvoid launch() { k<<<1, 1>>>(); }",
                           "__global__ void k(int* p) { *p = __COUNTER__; }"}) {
    CHECK(Must(Compile(Source::Cuda(text))).route() == Strings{"nvcc"});
    CHECK_HOLDS(Failure(Compile(Source::Cuda(text), {{"backend", "nvrtc"}})), "Use nvcc");
  }
}

TEST_CASE("nvcc decides whether what NVRTC fails on is wrong" *
          doctest::skip(!IsInstalled("nvcc"))) {
  const Source gnu = Storing("({ int x = out[1] ?: 2; x * x; })");
  CHECK(Must(Compile(gnu)).route() == Strings{"nvcc"});
  CHECK_HOLDS(Explained(SharedCompiler(), gnu), "it takes what nvrtc failed on");
  CHECK_HOLDS(Failure(Compile(gnu, {{"backend", "nvrtc"}})), "nvrtc failed");
  CHECK_HOLDS(Failure(Compile(Storing("({ missing; })"))), "nvrtc failed");
  const Scratch home;
  const Compiler own = CompilerIn(home, {}, {{"KILN_NVRTC_EXTRA_OPTIONS", "-DBAD"}});
  CHECK_HOLDS(Failure(own.Compile(Storing("1", "#ifdef BAD\n#error bad\n#endif"), Sm90())), "bad");
  CHECK_HOLDS(Failure(Compile(Storing("sizeof(__int128)"), {{"device_int128", false}})),
              "nvrtc failed");
}

TEST_CASE("settling an ambiguous abs leaves the user's own abs alone") {
  const std::string start = R"(#include <algorithm>
#include <cmath>
using namespace std;
namespace my {
struct V { __device__ operator float() const { return -1; } };
__device__ int abs(V) { return 4711; }
}
)";
  const Options nvrtc = {{"backend", "nvrtc"}};
  CHECK_HOLDS(PtxOf(Storing("(out[1] = abs(1.0f * out[2]),\tabs(my::V()))", start), nvrtc),
              "4711;");
  const Source in_template =
      Storing("(out[1] = F(1.0f), F(my::V()))",
              start + "template <class T> __device__ int F(T x) { return abs(x); }");
  // Qualifying the call in the template would hide the user's abs from its other instance.
  const std::string log =
      "kernel.cu(8): error: more than one instance of overloaded function \"abs\" "
      "matches the argument list:\n  function \"cuda::std::abs(float)\"\n  " +
      std::string(Lines(in_template.bytes)[7]) +
      std::string(2 + Lines(in_template.bytes)[7].find("abs"), ' ') + "^\n";
  const nvrtc::Program program = {.name = "kernel.cu", .source = in_template.bytes};
  CHECK_HOLDS(nvrtc::WithoutAmbiguousMath(program, log), "::abs(x)");
  CHECK(nvrtc::WithoutAmbiguousMath(program, log + "  detected during instantiation of F\n") ==
        program.source);
  if (IsInstalled("nvcc")) CHECK_HOLDS(PtxOf(in_template), "4711;");
}

TEST_CASE("assert follows NDEBUG at each include") {
  const auto asserts = [](const char* preamble) {
    return Contains(PtxOf(Storing("(assert(out), 1)", preamble)), "__assertfail");
  };
  CHECK_FALSE(asserts("#include <cassert>\n#define NDEBUG\n#include <cassert>"));
  CHECK(asserts("#define NDEBUG\n#include <cassert>\n#undef NDEBUG\n#include <assert.h>"));
}

TEST_CASE("<cmath> classifies and compares as the host's does") {
  const auto value = [](const char* expression) {
    return PtxOf(Storing(Fmt("({}) ? 4711 : 0", expression), "#include <cfloat>\n#include <cmath>"),
                 {{"backend", "nvrtc"}, {"fast_math", false}});
  };
  CHECK_HOLDS(
      value("std::fpclassify(FLT_MIN / 2) == FP_SUBNORMAL && std::isnormal(FLT_MIN / 2.0) && "
            "std::fpclassify(-0.0) == FP_ZERO && std::fpclassify(NAN) == FP_NAN && "
            "std::fpclassify(-HUGE_VAL) == FP_INFINITE && std::isnormal(3) && "
            "std::isgreater(2, 1.5f) && !std::islessgreater(1.0, 1)"),
      "4711;");
}

TEST_CASE("reference_math reaches a function under each of its names") {
  for (const char* call :
       {"expf(x)", "exp(x)", "std::exp(x)", "cuda::std::exp(x)", "__nv_expf(x)", "powf(x, x)",
        "pow(x, 3)", "rsqrt(x)", "erfinv(x)", "exp10(x)", "sinpi(x)", "(sincos(x, p, p + 1), 0)",
        "std::atan2(x, p[1])", "normcdf(x)"}) {
    const char* header = Contains(call, "cuda::") ? "<cuda/std/cmath>" : "<cmath>";
    const Source source = Source::Cuda(
        Fmt("#include {}\n__global__ void k(float x, float* p) {{ p[2] = {}; }}", header, call));
    const std::string ptx = PtxOf(source, {{"reference_math", true}});
    CHECK_MESSAGE(Contains(ptx, "cvt.rn.f32.f64"), std::string(call));
  }
}

TEST_CASE("a source of many kernels is spread, and keeps its code and its warnings" *
          doctest::skip(!IsInstalled("ptxas"))) {
  const Source source = ManyKernels();
  const Scratch home;
  for (const Options& options :
       {Options{}, Options{{"fast_math", false}, {"device_as_default_execution_space", true}}}) {
    CHECK_HOLDS(Explained(SharedCompiler(), source, options), "groups of kernels");
    const Artifact spread = Must(Compile(source, options));
    const Artifact whole =
        Must(CompilerIn(home, {{"shortcuts", false}}).Compile(source, Sm90(), {options}));
    CHECK(spread.kernels() == whole.kernels());
    CHECK(CodeOf(spread) == CodeOf(whole));
    CHECK(spread.log() == whole.log());
    CHECK_HOLDS(spread.log(), "kernel.cu(30)", "unused");
  }
}

TEST_CASE("a core is reserved by one at a time, until its holder ends") {
  // Other tests' compiles reserve cores too, so this one has names of its own.
  const std::string family = NameOf(TemporaryName("test"));
  std::optional<CoreReservation> first(std::in_place, 1, family);
  CHECK(first->size() == 1);
  const size_t rest = CoreReservation(1024, family).size();
  first.reset();
  const CoreReservation all(1024, family);
  CHECK(all.size() == rest + 1);
  CHECK(CoreReservation(1024, family).size() == 0);
}

TEST_CASE("kernels that could share a call or a variable stay together") {
  const std::string text = ManyKernels().bytes;
  const auto refusal = [](const std::string& source) {
    const auto groups = nvrtc::GroupKernels(source, Must(nvrtc::Survey::Of(source, {})));
    return groups ? "" : groups.error().message;
  };
  CHECK(refusal(text) == "");
  CHECK_HOLDS(refusal("__noinline__ __device__ void f() {}\n" + text), "__noinline__");
  CHECK_HOLDS(refusal(text + "__device__ int late;"), "after the kernels");
  CHECK_HOLDS(refusal(text + "LAST_KERNEL(k)"), "LAST_KERNEL stands");
  CHECK_HOLDS(refusal("#define END }\n" + text), "the macro END");
  CHECK_HOLDS(refusal("__device__ void f() { __shared__ int s; }\n" + text), "__shared__");
  CHECK_HOLDS(refusal("__device__ float f() { return Half(1); }\n" + text), "calls the helper");
  CHECK_HOLDS(refusal("#define ADDRESS &k1\n" + text), "names the kernel k1");
  const auto with_kernel = [&](const char* body) {
    return refusal(Fmt("{}__global__ void last(int* p) {{ {} }}", text, body));
  };
  CHECK(with_kernel("if (*p) *p = 2 * abs(*p); else abs(*p);") == "");
  CHECK_HOLDS(with_kernel("float* f(int);"), "declares a type or a function");
  CHECK_HOLDS(with_kernel("typedef int T; extern __shared__ T s[];"), "declares a type");
  CHECK_HOLDS(with_kernel("*p = __TIME__[7];"), "__TIME__");
  CHECK_HOLDS(with_kernel(R"(asm("mov.u32 %0, %=;" : "=r"(*p));)"), "%=");
  CHECK_HOLDS(refusal(text + "__global__ void __launch_bounds__(32) b();\n__global__ void a() {}\n"
                             "__global__ void b() {}"),
              "a declaration of b stands between");
  CHECK_FALSE(Contains(Explained(SharedCompiler(), Source::Cuda("__device__ int count;\n" + text)),
                       "joined by ptxas"));
}

}  // namespace kiln::test
