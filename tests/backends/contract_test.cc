// An option takes effect or is reported: on each backend, on a miss and on a hit.
#include <random>

#include "contract_table.h"
#include "kiln/config/option_table.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// Something for each option to change.
constexpr const char* kSource = R"(
#include <math_constants.h>
#ifndef OFFSET
#define OFFSET 0
#endif
#if defined(__CUDACC_RTC_INT128__) || defined(__CUDACC_RTC_MINIMAL__)
#undef OFFSET
#define OFFSET 5
#endif
__device__ int kept;
__device__ float Twice(float x) { return x + x; }
extern "C" __global__ void other(float* a) { a[0] = a[1] * a[2] + a[3]; }
extern "C" __global__ void aliased(float* a, float* b) { b[0] = *a + 1; b[1] = *a; }
extern "C" __global__ void probe(float* a, float* b, int rounds) {
  int unused;
  float v[36];
#pragma unroll
  for (int i = 0; i < 36; ++i) v[i] = a[threadIdx.x + 32 * i];
#pragma unroll 1
  for (int r = 0; r < rounds; ++r) {
#pragma unroll
    for (int i = 0; i < 36; ++i) v[i] = v[i] * v[(i + 7) % 36];
  }
#pragma unroll
  for (int i = 0; i < 36; ++i) a[threadIdx.x + 32 * i] = v[i];
  b[0] = expf(a[0]) + sqrtf(a[1]) + a[2] / a[3];
  b[1] = Twice(a[0]) + OFFSET + __cplusplus;
})";

constexpr const char* kIr = R"(
declare float @__nv_expf(float)
declare float @llvm.sqrt.f32(float)
define void @probe(float %a, float %b, float* %out) !dbg !5 {
  %slot = alloca float
  store float %a, float* %slot
  %same = load float, float* %slot
  %e = call float @__nv_expf(float %same)
  %s = call float @llvm.sqrt.f32(float %b)
  %q = fdiv float %e, %s
  %p = fmul contract float %a, %b
  %sum = fadd contract float %p, %q
  store float %sum, float* %out, !dbg !6
  ret void
}
define float @helper(float %a) {
  ret float %a
}
!nvvm.annotations = !{!0}
!0 = !{void (float, float, float*)* @probe, !"kernel", i32 1}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "probe.py", directory: "/")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DISubroutineType(types: !{})
!5 = distinct !DISubprogram(name: "probe", file: !2, type: !4, isDefinition: true, unit: !1)
!6 = !DILocation(line: 7, scope: !5)
)";

const std::map<std::string, Source> kProbes = {
    {"unannotated", Storing("F()", "int F() { return 1; }")},
    {"int128", Storing("sizeof(__int128)")},
    {"move", Storing("std::move(*out)")},
    {"list", Storing("std::initializer_list<int>{1, 2}.size()")},
    {"texture", Storing("tex1Dfetch<int>(*(cudaTextureObject_t*)out, 0)")},
};

class Column {
 public:
  explicit Column(const std::string& backend)
      : backend_(backend),
        index_(std::ranges::find(kColumns, backend) - std::begin(kColumns)),
        compiler_(CompilerIn(home_, {{"backend", backend}})) {
    home_.Write("math_constants.h", "#define OFFSET 9\n");
    if (IsInstalled("ptxas")) {
      home_.WriteScript("ptxas", Fmt("touch $0.ran; exec {} \"$@\"", ToolPath("ptxas")));
    }
    if (IsOneOf(backend, "nvvm llvm")) {
      input_ = Source::Ir(kIr);
      emit_ = Emit::kPtx;
    } else if (IsOneOf(backend, "ptxas driver")) {
      // With nothing fused, and nothing that forbids it.
      const std::string ptx = PtxOf(input_, {{"fma", false}});
      input_ = Source::Ptx(ReplaceAll(ReplaceAll(ptx, "mul.rn.", "mul."), "add.rn.", "add."));
    } else if (backend == "nvjitlink") {
      const Artifact lto = Must(Compile(input_, {{"fast_math", false}}, Emit::kLtoIr));
      input_ = Source::Detect(lto.image(), "kernel.ltoir");
    }
  }

  char Expected(const ContractRow& row) const { return row.expected[index_]; }

  Option OptionOf(const ContractRow& row) const {
    return {row.option, *row.value == 0 ? backend_ : ReplaceAll(row.value, "@", home_.path())};
  }

  Result<Artifact> Run(Options options) const {
    if (std::ranges::count(options, "ptxas_program", &Option::name) == 0) {
      return compiler_.Compile(input_, Sm90(), {std::move(options), emit_});
    }
    options.emplace_back("backend", backend_);
    return CompilerIn(home_, std::move(options)).Compile(input_, Sm90(), {.emit = emit_});
  }

  // What the row gives as evidence for this column, or "".
  std::string EvidenceOf(const ContractRow& row) const {
    const char* group = IsOneOf(backend_, "nvrtc nvcc") ? "source" : "ir";
    for (const std::string& item : Split(row.evidence, " ")) {
      const std::string who = item.substr(0, item.find(':'));
      if (who == backend_ || who == "*" ||
          (who == group && IsOneOf(backend_, "nvrtc nvcc nvvm llvm"))) {
        return item.substr(who.size() + 1);
      }
    }
    return "";
  }

  bool Shows(const ContractRow& row, const std::string& evidence) const {
    const std::string rest = evidence.substr(1);
    if (evidence[0] == '!') return !Shows(row, rest);
    if (evidence[0] == '@') return IsFile(home_.path() + rest);
    if (evidence[0] == '#')
      return compiler_.Compile(kProbes.at(rest), Sm90(), {{OptionOf(row)}}).ok();
    const Artifact artifact = Must(Run({OptionOf(row)}));
    if (evidence[0] == '>') return artifact.route().back() == ReplaceAll(rest, "$", backend_);
    const Explanation explanation =
        Must(compiler_.Explain({&input_, 1}, Sm90(), {{OptionOf(row)}, emit_}));
    std::string all = artifact.image() + artifact.log();
    Strings flags;
    for (const Explanation::Step& step : explanation.steps) {
      all += Fmt("{}: {} -> {} {}\n", step.backend, step.input, step.output, Join(step.notes, " "));
      if (step.backend == backend_) flags = step.flags;
    }
    if (evidence[0] != '~') {
      return std::ranges::any_of(flags, [&](const std::string& flag) {
        // A short flag is the start of many others.
        return evidence.size() <= 2 ? flag == evidence : flag.starts_with(evidence);
      });
    }
    return std::ranges::any_of(Split(ReplaceAll(rest, "_", " "), "|"),
                               [&](const std::string& text) { return Contains(all, text); });
  }

  char Observe(const ContractRow& row, const Artifact& baseline, std::string& said) const {
    const Result<Artifact> result = Run({OptionOf(row)});
    said = result ? WarningsOf(*result) : result.error().message;
    if (!result) return 'x';
    const Artifact again = Must(Run({OptionOf(row)}));
    CHECK(again.warnings() == result->warnings());
    CHECK((again.cache() == CacheStatus::kHit || result->cache() == CacheStatus::kOff ||
           backend_ == "driver"));
    if (said.empty())
      return result->image() != baseline.image() || result->log() != baseline.log() ? 'C' : 'h';
    CHECK_HOLDS(said, Fmt("{}=", row.option), "(from the call) has no effect", backend_);
    CHECK_HOLDS(Failure(Run({OptionOf(row), {"strict", true}})), row.option, "strict");
    return 'r';
  }

 private:
  std::string backend_;
  size_t index_;
  Scratch home_;
  Compiler compiler_;
  Source input_ = Source::Cuda(kSource);
  Emit emit_ = Emit::kAuto;
};

void CheckColumn(const std::string& backend) {
  const Column column(backend);
  const Artifact baseline = Must(column.Run({}));
  CHECK(baseline.warnings().empty());
  for (const ContractRow& row : kContract) {
    std::string said;
    const char expected = column.Expected(row);
    const char seen = column.Observe(row, baseline, said);
    const bool agrees = seen == expected || (expected == 'h' && seen == 'C') ||
                        (expected == '?' && seen != 'x') ||
                        (expected == 'V' && (seen == 'C' || seen == 'r'));
    CHECK_MESSAGE(agrees, Fmt("{} {}={}: expected {}, saw {}. {}", backend, row.option, row.value,
                              expected, seen, said));
    if (!Contains("h?", {&expected, 1}) || seen == 'r' || seen == 'x') continue;
    const std::string evidence = column.EvidenceOf(row);
    CHECK_MESSAGE(
        (!evidence.empty() && column.Shows(row, evidence)),
        Fmt("{} {}={} lacks its evidence '{}'", backend, row.option, row.value, evidence));
  }
}

}  // namespace

TEST_CASE("the contract has every option, both values of a boolean, and every backend") {
  const auto has = [](const std::string& option, std::string_view value) {
    return std::ranges::any_of(kContract, [&](const ContractRow& row) {
      return row.option == option && (value.empty() || row.value == value);
    });
  };
  for (const OptionSpec& spec : BuiltinOptions()) {
    const bool is_tried = spec.type == OptionType::kBool
                              ? has(spec.name, "true") && has(spec.name, "false")
                              : has(spec.name, "");
    CHECK_MESSAGE(is_tried != IsOneOf(spec.name, kOfKilnItself), spec.name);
  }
  for (const BackendInfo& backend : Must(SharedCompiler().ListBackends())) {
    CHECK_MESSAGE(std::ranges::count(kColumns, backend.name) == 1, backend.name);
  }
}

#define CONTRACT_CASE(name) \
  TEST_CASE("the contract of " name* doctest::skip(!IsInstalled(name))) { CheckColumn(name); }

CONTRACT_CASE("nvrtc")
CONTRACT_CASE("nvcc")
CONTRACT_CASE("nvvm")
CONTRACT_CASE("llvm")
CONTRACT_CASE("ptxas")
CONTRACT_CASE("nvjitlink")
CONTRACT_CASE("driver")

TEST_CASE("property: among many options set at once, each is honoured or reported as it is alone") {
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
  for (const char* backend : {"nvrtc", "llvm", "ptxas"}) {
    if (!IsInstalled(backend)) continue;
    const Column column(backend);
    for (int round = 0; round < 12; ++round) {
      std::map<std::string, const ContractRow*> chosen;
      while (chosen.size() < 8) {
        const ContractRow& row = kContract[random() % std::size(kContract)];
        // These change the route, or each other's meaning.
        const bool interacts =
            Contains(row.option, "pch") ||
            IsOneOf(row.option,
                    "relocatable_device_code link_time_optimization "
                    "fdevice_syntax_only reference_math debug "
                    "extra_options ofast_compile assembler ptxas_program ptxas_options");
        if (!interacts && Contains("Chr", std::string(1, column.Expected(row))))
          chosen[row.option] = &row;
      }
      Options options;
      for (const auto& [name, row] : chosen) options.push_back(column.OptionOf(*row));
      const std::string said = "\n" + WarningsOf(Must(column.Run(options)));
      for (const auto& entry : chosen) {
        CHECK_MESSAGE(
            Contains(said, Fmt("\n{}=", entry.first)) == (column.Expected(*entry.second) == 'r'),
            Fmt("{} {}:{}", backend, entry.first, said));
      }
    }
  }
}

}  // namespace kiln::test
