// Ordered atomics of IR, the device runtime and device libraries, on a device.
#include "gpu.h"

namespace kiln::test {
namespace {

Kernel Linked(const std::vector<Source>& sources, const char* name, Options options = {}) {
  return Must(Must(Module::Load(Must(Link(sources, std::move(options))))).GetKernel(name));
}

}  // namespace

GPU_CASE("a lock written in IR protects a counter under contention") {
  const Source lock = Case("atomic_ordering/a.ll");
  const Source of_a_byte =
      Source::Ir(ReplaceAll(ReplaceAll(ReplaceAll(ReplaceAll(lock.bytes, "i32* %lock", "i8* %lock"),
                                                  "lock, i32 0", "lock, i8 0"),
                                       "i32 1 acquire", "i8 1 acquire"),
                            "{ i32, i1 }", "{ i8, i1 }"));
  for (const char* backend : {"nvvm", "llvm"}) {
    for (Source source : {lock, of_a_byte}) {
      if (source.bytes != lock.bytes)
        source.bytes = ReplaceAll(source.bytes, "(i32*, i32*)", "(i8*, i32*)");
      const Kernel kernel = Must(Load(source, {{"backend", backend}}).GetKernel("locked_add"));
      const Memory flag = Upload(std::vector{0}), count = Upload(std::vector{0});
      Must(kernel.Launch({.grid = 2000, .block = 1}, flag.data(), count.data()));
      CHECK(Download<int>(count)[0] == 2000);
    }
  }
}

GPU_CASE("atomics that PTX has no instruction for give right values") {
  const Source source = Source::Ir(R"(define ptx_kernel void @k(ptr %p) {
  %byte = getelementptr i8, ptr %p, i64 1
  %a = atomicrmw add ptr %byte, i8 1 acq_rel
  %short = getelementptr i8, ptr %p, i64 2
  %b = atomicrmw sub ptr %short, i16 2 seq_cst
  %float = getelementptr i8, ptr %p, i64 4
  %c = atomicrmw fsub ptr %float, float 1.0 release
  %long = getelementptr i8, ptr %p, i64 8
  %d = atomicrmw sub ptr %long, i64 1 acquire
  %wide = getelementptr i8, ptr %p, i64 16
  %e = atomicrmw add ptr %wide, i128 9223372036854775808 acq_rel
  ret void
})");
  const Memory data = Upload(std::vector<uint32_t>(8, 0));
  Must(Must(Load(source).GetKernel("k")).Launch({.grid = 8, .block = 32}, data.data()));
  CHECK(Download<uint32_t>(data) ==
        std::vector<uint32_t>{0xfe000000, 0xc3800000, 0xffffff00, 0xffffffff, 0, 0, 128, 0});
}

GPU_CASE("a kernel launches a kernel") {
  const Source source = Case("device_runtime/a.cu");
  for (const char* option : {"rdc", "lto", "extensible_whole_program"}) {
    const Memory rows = Upload(std::vector(12, 5));
    Must(Linked({source}, "root", {{option, true}}).Launch({.block = 3}, rows.data(), 4));
    CHECK(Download<int>(rows) == std::vector(12, 6));
  }
}

GPU_CASE("IR passes a grid-wide barrier") {
  const Source source = Source::Ir(R"(declare i64 @cudaCGGetIntrinsicHandle(i32)
declare i32 @cudaCGSynchronize(i64, i32)
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
define ptx_kernel void @k(i32* %count, i32* %seen) {
  %old = atomicrmw add i32* %count, i32 1 monotonic
  %grid = call i64 @cudaCGGetIntrinsicHandle(i32 1)
  %code = call i32 @cudaCGSynchronize(i64 %grid, i32 0)
  %all = load volatile i32, i32* %count
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %place = getelementptr i32, i32* %seen, i32 %block
  store i32 %all, i32* %place
  ret void
})");
  const Memory count = Upload(std::vector{0}), seen = Upload(std::vector(100, 0));
  Must(Linked({source}, "k")
           .Launch({.grid = 100, .block = 64, .cooperative = true}, count.data(), seen.data()));
  CHECK(Download<int>(seen) == std::vector(100, 6400));
}

GPU_CASE("functions from an archive and from an LTO fatbin give right values") {
  const Source soften = Case("device_library/soften.cu");
  const Source archive = MadeByNvcc(soften, "libpart.a", {"-lib", "-rdc=true", "-arch=sm_90"});
  const Source fatbin = MadeByNvcc(
      soften, "part.fatbin", {"-fatbin", "-rdc=true", "-gencode=arch=compute_90,code=lto_90"});
  for (const auto& [library, assembler] :
       {std::pair(archive, "auto"), std::pair(archive, "driver"), std::pair(fatbin, "auto")}) {
    const Memory x = Upload(std::vector{1.0F, -3.0F});
    Must(Linked({Case("device_library/caller.cu"), library}, "apply",
                {{"assembler", assembler}, {"fast_math", false}})
             .Launch({.block = 2}, x.data()));
    CHECK(Download<float>(x) == std::vector{0.5F, -0.75F});
  }
}

GPU_CASE("merged sources keep their own variables and functions") {
  const auto counting = [](const char* name, int first) {
    return Source::Cuda(Fmt(R"(static __device__ int count = {1};
static __device__ __noinline__ int next() {{ return count++ + {1}; }}
extern "C" __global__ void {0}(int* p) {{ *p = *p * 100 + next(); }})",
                            name, first),
                        Fmt("{}.cu", name));
  };
  const Module module = Must(Module::Load(Must(Link({counting("a", 1), counting("b", 5)}))));
  const Memory out = Upload(std::vector{0});
  for (const char* name : {"a", "b", "a"})
    Must(Must(module.GetKernel(name)).Launch({.block = 1}, out.data()));
  CHECK(Download<int>(out)[0] == 21003);
}

}  // namespace kiln::test
