#include "kiln/support/process.h"
#include "kiln/support/wire.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

Bundle BundleFor(const Strings& archs) {
  Source source = Case("template_names/kernel.cu");
  source.name_expressions = {"ops::fill<int, 3>"};
  return Must(SharedCompiler().CompileBundle({&source, 1}, archs, {}, {{{"fast_math", false}}}));
}

}  // namespace

TEST_CASE("a bundle keeps its images, names and policy, and gives each device its best") {
  const std::string bytes =
      BundleFor({"sm_80", "sm_90", "sm_90a", "sm_100f", "sm_100a", "compute_89"}).Serialize();
  const Bundle bundle = Must(Bundle::Parse(bytes));
  CHECK(bundle.Serialize() == bytes);
  CHECK_HOLDS(bundle.policy(), "fast_math = false");
  CHECK(bundle.images()[0].FindKernel("ops::fill<int, 3>") != nullptr);
  for (const auto& best : std::map<int, std::string>{{86, "sm_80"},
                                                     {90, "sm_90a"},
                                                     {100, "sm_100a"},
                                                     {103, "sm_100f"},
                                                     {120, "compute_89"}}) {
    CHECK(Must(bundle.Select(best.first)).arch() == best.second);
  }
  CHECK_HOLDS(Failure(bundle.Select(75)), "sm_75", "sm_80");
}

TEST_CASE("any cut or changed byte of a bundle is an error") {
  const std::string bytes = BundleFor({"sm_90"}).Serialize();
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 0x10;
    REQUIRE_FALSE(Bundle::Parse(changed));
    REQUIRE_FALSE(Bundle::Parse(bytes.substr(0, at)));
  }
}

TEST_CASE("a later version is refused by its number") {
  CHECK_HOLDS(Failure(Bundle::Parse(Seal("KILNBNDL" + Encode(uint32_t{3})))), "version 3");
}

// The file holds tests/cases/plain/kernel.ptx. It must never be made again.
TEST_CASE("a file of version 1 opens whole") {
  const Bundle bundle = Must(Bundle::FromFile("tests/artifact/version_1.kiln"));
  REQUIRE(bundle.images().size() == 1);
  const Artifact image = Must(bundle.Select(90));
  CHECK(image.arch() == "compute_80");
  CHECK(image.image() == Case("plain/kernel.ptx").bytes);
  CHECK(image.FindKernel("scale")->launch_bounds == Dim3(64));
  CHECK_HOLDS(bundle.policy(), "fast_math = true");
}

TEST_CASE("nvcc's fatbins are read, compressed or not" * doctest::skip(!IsInstalled("nvcc"))) {
  const Scratch scratch;
  for (const char* mode : {"--no-compress", "--compress-mode=size", "--compress-mode=speed"}) {
    Process nvcc = Must(Process::Spawn({{ToolPath("nvcc"), "-fatbin", "-arch=sm_90", mode,
                                         "tests/cases/plain/kernel.cu", "-o", scratch / "k.fatbin"},
                                        CurrentEnvironment()}));
    REQUIRE(nvcc.Wait().succeeded);
    const Bundle bundle = Must(Bundle::FromFile(scratch / "k.fatbin"));
    CHECK(Must(bundle.Select(90)).FindKernel("scale")->launch_bounds == Dim3(64));
    CHECK(Must(bundle.Select(120)).format() == Format::kPtx);
    // A second fatbin in the file is read too.
    const std::string bytes = Must(ReadFile(scratch / "k.fatbin"));
    std::string doubled = bytes;
    doubled.append(8, '\0').append(bytes);
    CHECK_HOLDS(Failure(Bundle::Parse(doubled)), "twice");
  }
}

}  // namespace kiln::test
