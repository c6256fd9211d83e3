// Device code that nvcc takes compiles on the NVRTC route, and means the same there.
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// The files state what they expect in static_asserts, which both compilers then check.
std::vector<Source> DeviceCode() {
  const std::string folder = "tests/backends/device_code";
  std::vector<Source> sources;
  for (const std::string& name : ListFolder(folder))
    sources.push_back(Must(Source::FromFile(JoinPath(folder, name))));
  REQUIRE(sources.size() >= 20);
  return sources;
}

std::vector<Result<Artifact>> CompileAll(const char* backend, const char* flags) {
  return SharedCompiler().CompileMany(DeviceCode(), Sm90(),
                                      {{{"backend", backend}, {"extra_options", flags}}});
}

}  // namespace

TEST_CASE("NVRTC takes each file with no flag and no warning") {
  for (const Result<Artifact>& result : CompileAll("nvrtc", "")) {
    CHECK((result ? "" : result.error().message) == "");
    // CUDA 12.9's CUB uses what it has itself deprecated.
    for (const std::string& line : Split(result ? result->log() : "", "\n")) {
      CHECK_MESSAGE((!Contains(line, "warning #") || Contains(line, "/include/cub/")), line);
    }
  }
}

TEST_CASE("each file gives nvcc's kernels" * doctest::skip(!IsInstalled("nvcc"))) {
  const std::vector<Result<Artifact>> ours = CompileAll("nvrtc", "");
  const std::vector<Result<Artifact>> theirs = CompileAll("nvcc", "--expt-relaxed-constexpr");
  const std::vector<Source> sources = DeviceCode();
  for (size_t i = 0; i < ours.size(); ++i) {
    CAPTURE(sources[i].name);
    const Artifact reference = Must(theirs[i]);
    if (!ours[i]) continue;  // The test above shows why.
    // The names are mangled, so they also compare the types.
    for (const KernelInfo& kernel : ours[i]->kernels()) {
      REQUIRE_MESSAGE(reference.FindKernel(kernel.name) != nullptr, kernel.name);
      CHECK(*reference.FindKernel(kernel.name) == kernel);
      CHECK(CodeOf(reference)[kernel.name] == CodeOf(*ours[i])[kernel.name]);
    }
  }
}

}  // namespace kiln::test
