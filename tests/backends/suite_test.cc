// What every backend must do.
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

constexpr const char* kSuiteIr = R"(
define void @scale(float %factor, float* %data, i32 %count) {
  %x = load float, float* %data
  %y = fmul float %x, %factor
  store float %y, float* %data
  ret void
}
!nvvm.annotations = !{!0, !1}
!0 = !{void (float, float*, i32)* @scale, !"kernel", i32 1}
!1 = !{void (float, float*, i32)* @scale, !"maxntidx", i32 64}
)";

void CheckBackend(const std::string& backend, const Source& source) {
  const Scratch home;
  const Compiler compiler = CompilerIn(home, {{"backend", backend}});
  const Artifact artifact = Must(compiler.Compile(source, Sm90()));
  CHECK(artifact.route()[0] == backend);
  CHECK(artifact.warnings().empty());
  CHECK(artifact.format() == Format::kCubin);
  CHECK(artifact.arch() == "sm_90");
  const KernelInfo* kernel = artifact.FindKernel("scale");
  REQUIRE(kernel != nullptr);
  CHECK(kernel->launch_bounds == Dim3(64));
  CHECK(kernel->params == std::vector<Parameter>{{0, 4}, {8, 8}, {16, 4}});

  // The same bytes again: from the cache, without it, and in the host's own process.
  const Artifact again = Must(compiler.Compile(source, Sm90()));
  CHECK(again.cache() == (backend == "driver" ? CacheStatus::kMiss : CacheStatus::kHit));
  CHECK(again.image() == artifact.image());
  const Compiler inside =
      CompilerIn(home, {{"backend", backend}, {"isolation", "none"}, {"cache", false}});
  CHECK(Must(inside.Compile(source, Sm90())).image() == artifact.image());

  Source changed = source;
  changed.bytes = "\xEF\xBB\xBF" + ReplaceAll(source.bytes, "\n", "\r\n") + '\0';
  CHECK(CodeOf(Must(compiler.Compile(changed, Sm90()))) == CodeOf(artifact));

  changed.bytes = source.bytes + "\nnonsense here\n";
  const Result<Artifact> broken = compiler.Compile(changed, Sm90());
  // Each tool has its own way to name a line.
  const std::map<Format, const char*> places = {
      {Format::kCuda, "kernel.cu(@)"}, {Format::kIr, "kernel.ll:@:"}, {Format::kPtx, "line @;"}};
  CHECK_HOLDS(
      Failure(broken), "failed on " + source.name,
      ReplaceAll(places.at(source.format), "@", std::to_string(Lines(changed.bytes).size())));
  CHECK_FALSE(
      compiler.Compile(source, Sm90(), {{{"extra_options", "--no-such-flag"}, {"strict", true}}}));
  CHECK_FALSE(compiler.Compile(source, Target({{"arch", "sm_19"}})));
  CHECK_HOLDS(Explained(compiler, source), "Route: " + backend, "flags: ");
}

}  // namespace

#define BACKEND_CASE(name, source) \
  TEST_CASE("the backend " name* doctest::skip(!IsInstalled(name))) { CheckBackend(name, source); }

BACKEND_CASE("nvrtc", Case("plain/kernel.cu"))
BACKEND_CASE("nvcc", Case("plain/kernel.cu"))
BACKEND_CASE("nvvm", Source::Ir(kSuiteIr))
BACKEND_CASE("llvm", Source::Ir(kSuiteIr))
BACKEND_CASE("ptxas", Case("plain/kernel.ptx"))
BACKEND_CASE("nvjitlink", Case("plain/kernel.ptx"))
BACKEND_CASE("driver", Case("plain/kernel.ptx"))

}  // namespace kiln::test
