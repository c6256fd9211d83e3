// Device code that nvcc takes compiles on the NVRTC route, and means the same there.
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

struct Outcome {
  std::string name;
  Result<Artifact> artifact;
};

// The files state what they expect in static_asserts, which both compilers then check.
std::vector<Outcome> CompileAll(const char* backend, const char* flags) {
  std::vector<Outcome> outcomes;
  for (const auto& [folder, standard] : {std::pair("tests/backends/device_code", ""),
                                         {"tests/backends/device_code/cpp20", "-std=c++20"}}) {
    std::vector<Source> sources;
    for (const std::string& name : ListFolder(folder)) {
      if (name.ends_with(".cu")) sources.push_back(Must(Source::FromFile(JoinPath(folder, name))));
    }
    REQUIRE_FALSE(sources.empty());
    const std::vector<Result<Artifact>> results = SharedCompiler().CompileMany(
        sources, Sm90(),
        {{{"backend", backend}, {"extra_options", Fmt("{} {}", flags, standard)}}});
    for (size_t i = 0; i < sources.size(); ++i) outcomes.push_back({sources[i].name, results[i]});
  }
  REQUIRE(outcomes.size() >= 20);
  return outcomes;
}

}  // namespace

TEST_CASE("NVRTC takes each file with no flag and no warning") {
  for (const auto& [name, result] : CompileAll("nvrtc", "")) {
    CHECK((result ? "" : result.error().message) == "");
    // CUDA 12.9's CUB uses what it has itself deprecated.
    for (const std::string& line : Split(result ? result->log() : "", "\n")) {
      CHECK_MESSAGE((!Contains(line, "warning #") || Contains(line, "/include/cub/")), line);
    }
  }
}

TEST_CASE("each file gives nvcc's kernels" * doctest::skip(!IsInstalled("nvcc"))) {
  const std::vector<Outcome> ours = CompileAll("nvrtc", "");
  const std::vector<Outcome> theirs = CompileAll("nvcc", "--expt-relaxed-constexpr");
  for (size_t i = 0; i < ours.size(); ++i) {
    CAPTURE(ours[i].name);
    const Artifact reference = Must(theirs[i].artifact);
    const Result<Artifact>& result = ours[i].artifact;
    if (!result) continue;  // The test above shows why.
    // The names are mangled, so they also compare the types.
    for (const KernelInfo& kernel : result->kernels()) {
      REQUIRE_MESSAGE(reference.FindKernel(kernel.name) != nullptr, kernel.name);
      CHECK(*reference.FindKernel(kernel.name) == kernel);
      CHECK(CodeOf(reference)[kernel.name] == CodeOf(*result)[kernel.name]);
    }
  }
}

}  // namespace kiln::test
