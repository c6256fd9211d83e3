// Damaged inputs crash the vendors' libraries. They must never end the host.
#include <random>

#include "kiln/support/process.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

void CheckDamagedCopies(const Source& source) {
  std::mt19937 random(6);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Source> copies(100, source);
  for (Source& copy : copies) {
    if (random() % 5 == 0) copy.bytes.resize(1 + (random() % copy.bytes.size()));
    for (auto count = 1 + (random() % 6); count > 0; --count) {
      copy.bytes[random() % copy.bytes.size()] = static_cast<char>(1 + (random() % 255));
    }
  }
  const CompileOptions call = {{{"timeout", 20}, {"memory_limit", "2 GiB"}}};
  std::map<std::string, int> outcomes;
  for (const Result<Artifact>& result : SharedCompiler().CompileMany(copies, Sm90(), call)) {
    CHECK((result ? !result->kernels().empty() : !result.error().message.empty()));
    ++outcomes[result ? "compiled"
                      : (result.error().code == ErrorCode::kCrashed ? "crashed" : "refused")];
  }
  MESSAGE(Fmt("{}: {} compiled, {} refused, {} crashed a worker", source.name, outcomes["compiled"],
              outcomes["refused"], outcomes["crashed"]));
  CHECK(outcomes["refused"] > 0);
  CHECK(SharedCompiler().Compile(source, Sm90(), call));
}

Source Built(const char* name, Emit emit) {
  return Source::Detect(Must(Compile(Case("math/kernel.cu"), {{"rdc", true}}, emit)).image(), name);
}

}  // namespace

TEST_CASE("damaged source") { CheckDamagedCopies(Case("plain/kernel.cu")); }
TEST_CASE("damaged IR") { CheckDamagedCopies(Case("math/typed.ll")); }
TEST_CASE("damaged PTX") { CheckDamagedCopies(Case("plain/kernel.ptx")); }
TEST_CASE("damaged LTO IR") { CheckDamagedCopies(Built("kernel.ltoir", Emit::kLtoIr)); }
TEST_CASE("damaged cubins") { CheckDamagedCopies(Built("kernel.cubin", Emit::kCubin)); }

TEST_CASE("damaged device libraries" * doctest::skip(!IsInstalled("nvcc"))) {
  const Source source = Case("math/kernel.cu");
  CheckDamagedCopies(MadeByNvcc(source, "k.fatbin", {"-fatbin", "-rdc=true", "-arch=sm_90"}));
  CheckDamagedCopies(MadeByNvcc(source, "lto.fatbin",
                                {"-fatbin", "-rdc=true", "-gencode=arch=compute_90,code=lto_90"}));
  CheckDamagedCopies(MadeByNvcc(source, "k.o", {"-dc", "-arch=sm_90"}));
  CheckDamagedCopies(MadeByNvcc(source, "libk.a", {"-lib", "-rdc=true", "-arch=sm_90"}));
}

TEST_CASE("damaged bitcode" * doctest::skip(ProgramPath("llvm-as-22").empty())) {
  const Scratch scratch;
  REQUIRE(Must(Process::Spawn({{ProgramPath("llvm-as-22"), "tests/cases/math/typed.ll", "-o",
                                scratch / "k.bc"}}))
              .Wait()
              .succeeded);
  CheckDamagedCopies(Must(Source::FromFile(scratch / "k.bc")));
}

}  // namespace kiln::test
