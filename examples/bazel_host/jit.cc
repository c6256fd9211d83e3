#include <fmt/format.h>

#include "kiln/codegen/compiler.h"

namespace {

kiln::Status Run() {
  KILN_TRY(const auto compiler, kiln::Compiler::Create());
  KILN_TRY(const auto target, kiln::Target::Parse("cuda -arch=sm_90"));
  for (const kiln::Source& source :
       {kiln::Source::Cuda("__global__ void k() {}"),
        kiln::Source::Ir("define ptx_kernel void @k(ptr %p) { ret void }")}) {
    KILN_TRY(const auto artifact, compiler.Compile(source, target));
    fmt::print("compiled {} with {}\n", source.name, artifact.route()[0]);
  }
  return {};
}

}  // namespace

int main() {
  const kiln::Status status = Run();
  if (!status) fmt::print(stderr, "error: {}\n", status.error().message);
  return status ? 0 : 1;
}
