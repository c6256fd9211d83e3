// One policy means one arithmetic.
#include <bit>
#include <cmath>
#include <random>

#include "gpu.h"

namespace kiln::test {
namespace {

using Floats = std::vector<float>;
constexpr size_t kCount = 65536;

struct Operation {
  std::string name;
  std::string ir;  // From %x and %y to %r.
  double (*exact)(double, double);
  int64_t most_ulps;
};

const std::vector<Operation>& Operations() {
  static const std::vector<Operation> all = {
      {"exp", "%r = call float @__nv_expf(float %x)", [](double x, double) { return std::exp(x); },
       2},
      {"log", "%r = call float @__nv_logf(float %x)", [](double x, double) { return std::log(x); },
       1},
      {"sqrt", "%r = call float @llvm.sqrt.f32(float %x)",
       [](double x, double) { return std::sqrt(x); }, 0},
      {"div", "%r = fdiv fast float %x, %y", [](double x, double y) { return x / y; }, 0},
      {"mul", "%r = fmul float %x, %y", [](double x, double y) { return x * y; }, 0},
      {"muladd", "%p = fmul contract float %x, %y\n%r = fadd contract float %p, %x",
       [](double x, double y) { return double{static_cast<float>(x * y)} + x; }, 0},
  };
  return all;
}

Source AsSource() {
  Source source = Case("math/kernel.cu");
  source.bytes += "ELEMENTWISE(op_muladd, a[i] * b[i] + a[i])\n";
  return source;
}

Source AsIr() {
  std::string text = R"(declare float @__nv_expf(float)
declare float @__nv_logf(float)
declare float @llvm.sqrt.f32(float)
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
!nvvm.annotations = !{!0, !1, !2, !3, !4, !5}
)";
  for (size_t i = 0; i < Operations().size(); ++i) {
    text += Fmt(R"(define void @op_{0}(float* %a, float* %b, float* %out) {{
%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
%start = mul i32 %block, 256
%i = add i32 %start, %thread
%pa = getelementptr float, float* %a, i32 %i
%pb = getelementptr float, float* %b, i32 %i
%po = getelementptr float, float* %out, i32 %i
%x = load float, float* %pa
%y = load float, float* %pb
{1}
store float %r, float* %po
ret void
}}
!{2} = !{{void (float*, float*, float*)* @op_{0}, !"kernel", i32 1}}
)",
                Operations()[i].name, Operations()[i].ir, i);
  }
  return Source::Ir(text);
}

// Positive and finite. A quarter are subnormal in `a`, and a quarter in [2^126, 2^128) in `b`.
std::pair<Floats, Floats> Inputs(const Operation& operation) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  const auto with_exponent = [&](uint32_t low, uint32_t high) {
    return std::bit_cast<float>(static_cast<uint32_t>(
        ((low + (random() % (high - low + 1))) << 23) | (random() & 0x7fffff) | 1));
  };
  Floats a, b;
  for (size_t i = 0; i < kCount; ++i) {
    a.push_back(i % 4 == 0 ? with_exponent(0, 0) : with_exponent(1, 254));
    b.push_back(i % 4 == 1 ? with_exponent(253, 254) : with_exponent(100, 150));
    if (operation.name == "exp") a.back() = std::uniform_real_distribution<float>(-103, 88)(random);
  }
  return {a, b};
}

Floats Run(const Module& module, const Operation& operation) {
  const auto [a, b] = Inputs(operation);
  const Memory x = Upload(a), y = Upload(b), out = Upload(a);
  Must(Must(module.GetKernel("op_" + operation.name))
           .Launch({kCount / 256, 256}, x.data(), y.data(), out.data()));
  return Download<float>(out);
}

// From the float64 result, rounded to float32.
int64_t WorstUlps(const Module& module, const Operation& operation) {
  const auto [a, b] = Inputs(operation);
  const Floats got = Run(module, operation);
  int64_t worst = 0;
  for (size_t i = 0; i < kCount; ++i) {
    const auto wanted = static_cast<float>(operation.exact(a[i], b[i]));
    worst = std::max(
        worst, std::abs(int64_t{std::bit_cast<int32_t>(got[i])} - std::bit_cast<int32_t>(wanted)));
  }
  return worst;
}

std::vector<std::pair<Source, Options>> Routes() {
  return {{AsSource(), {{"backend", "nvrtc"}}},
          {AsSource(), {{"lto", true}}},
          {AsIr(), {{"backend", "nvvm"}}},
          {AsIr(), {{"backend", "llvm"}}},
          {AsIr(), {{"lto", true}}},
          {AsIr(), {{"assembler", "nvjitlink"}}}};
}

}  // namespace

GPU_CASE("each opt-out gives the CPU's bits, after a fast compile has warmed every cache") {
  const Scratch home;
  const auto load = [&](const char* target, const Environment& variables) {
    return Must(
        Module::Load(Must(CompilerIn(home, {}, variables)
                              .Compile(Case("math/kernel.cu"), Must(Target::Parse(target))))));
  };
  const Module fast = load("cuda", {});
  for (const Module& precise :
       {load("cuda -fast_math=0", {}), load("cuda", {{"KILN_NO_FAST_MATH", "1"}}),
        load("cuda", {{"TVM_CUDA_NVCC_NO_FAST_MATH", "1"}})}) {
    for (const Operation& operation : std::span(Operations()).first(5)) {
      CAPTURE(operation.name);
      CHECK(WorstUlps(precise, operation) <= operation.most_ulps);
      CHECK(WorstUlps(fast, operation) > operation.most_ulps);
    }
  }
}

GPU_CASE("with fast_math and fma off, every route gives the same bits") {
  const Options precise = {{"fast_math", false}, {"fma", false}};
  const Module reference = Load(AsSource(), {precise[0], precise[1], {"backend", "nvcc"}});
  CHECK(WorstUlps(reference, Operations().back()) == 0);
  for (auto [source, options] : Routes()) {
    const std::string route = source.name + " " + options[0].name + "=" + options[0].values[0];
    options.insert(options.end(), precise.begin(), precise.end());
    const Module module = Load(source, options);
    for (const Operation& operation : Operations()) {
      CHECK_MESSAGE((Run(module, operation) == Run(reference, operation)),
                    Fmt("{}: {}", route, operation.name));
    }
  }
}

GPU_CASE("reference_math gives the float64 result, rounded once") {
  for (auto [source, options] : Routes()) {
    const std::string route = source.name + " " + options[0].name + "=" + options[0].values[0];
    options.emplace_back("reference_math", true);
    const Module module = Load(source, options);
    for (const Operation& operation : Operations()) {
      CHECK_MESSAGE(WorstUlps(module, operation) == 0, Fmt("{}: {}", route, operation.name));
    }
  }
}

GPU_CASE("the driver's linker links, and the result runs") {
  const Artifact linked =
      Must(Link({Case("link/caller.cu"), Case("link/callee.ll")}, {{"assembler", "driver"}}));
  CHECK(linked.route().back() == "driver");
  Floats values(65, 12);
  values[64] = 4;
  const Memory data = Upload(values);
  Must(Must(Must(Module::Load(linked)).GetKernel("apply")).Launch({.block = 64}, data.data()));
  CHECK(Download<float>(data)[63] == 3);
}

}  // namespace kiln::test
