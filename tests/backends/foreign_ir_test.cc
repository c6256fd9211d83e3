// IR from producers that are older or newer than LLVM 22, and IR that PTX cannot express.
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// A kernel that makes one call, of a function that is declared to match it.
Source Calling(const std::string& result, const std::string& name, const Strings& arguments) {
  Strings types;
  for (const std::string& argument : arguments)
    types.push_back(argument.substr(0, argument.rfind(' ')));
  const bool is_void = result == "void";
  return Source::Ir(Fmt(
      "declare {0} @llvm.{1}({2})\n@tile = addrspace(3) global [128 x i8] undef, align 128\n"
      "define ptx_kernel void @k(ptr %p, {3} %x) {{\n{4}call {0} @llvm.{1}({5})\n{6}\nret void\n}}",
      result, name, Join(types, ", "), is_void ? "i32" : result, is_void ? "" : "%r = ",
      Join(arguments, ", "), is_void ? "" : Fmt("store {} %r, ptr %p", result)));
}

Source Doing(const std::string& body) {
  return Source::Ir(Fmt("define ptx_kernel void @k(ptr %p) {{\n{}\nret void\n}}", body));
}

void CheckBecomes(const Source& source, const std::string& instruction,
                  const char* arch = "sm_90") {
  CAPTURE(source.bytes);
  for (const char* each : {arch, "sm_100a"}) {
    const Options options = {{"arch", each}, {"fast_math", false}};
    CHECK_HOLDS(PtxOf(source, options), instruction);
    CHECK(Must(Compile(source, options)).kernels().size() == 1);
  }
}

}  // namespace

TEST_CASE("arithmetic with a rounding operand keeps its rounding") {
  const auto check = [](const std::string& type, const std::string& name, int rounding,
                        const std::string& instruction) {
    Strings arguments(name.starts_with("fma") ? 3 : 2, type + " %x");
    arguments.push_back(Fmt("i32 {}", rounding));
    CheckBecomes(Calling(type, "nvvm." + name, arguments), instruction);
  };
  check("float", "fadd.f32", 0, "add.rz.f32");
  check("float", "fadd.ftz.sat.f32", 1, "add.rn.ftz.sat.f32");
  check("float", "fmul.ftz.f32", 2, "mul.rp.ftz.f32");
  check("double", "fma.f64", 3, "fma.rm.f64");
  check("<2 x float>", "fmul.v2f32", 0, "mul.rz.f32");
  check("half", "fadd.ftz.sat.f16", 1, "add.rn.ftz.sat.f16");
  check("<2 x bfloat>", "fma.relu.v2bf16", 1, "fma.rn.relu.bf16x2");
  CHECK_HOLDS(
      Failure(Compile(Calling("float", "nvvm.fadd.f32", {"float %x", "float %x", "i32 4"}))),
      "llvm.nvvm.fadd.f32");
}

TEST_CASE("intrinsics that later LLVMs renamed are found") {
  const std::string tile = "ptr addrspace(3) @tile";
  CheckBecomes(Calling("i32", "umulh.i32", {"i32 %x", "i32 %x"}), "mul.");
  CheckBecomes(Calling("void", "nvvm.mbarrier.init.p3", {tile, "i32 %x"}), "mbarrier.init.shared");
  CheckBecomes(Calling("void", "nvvm.mbarrier.init.p0", {"ptr %p", "i32 %x", "i32 0"}),
               "mbarrier.init");
  CheckBecomes(Calling("void", "nvvm.st.bulk.p0", {"ptr %p", "i64 64", "i64 0"}), "st.bulk",
               "sm_100");
  CheckBecomes(Calling("void", "nvvm.tcgen05.alloc.cg1.p3", {tile, "i32 32"}), "tcgen05.alloc",
               "sm_100a");
  CheckBecomes(Calling("void", "nvvm.cp.async.bulk.tensor.reduce.tile.1d",
                       {tile, "ptr %p", "i32 %x", "i64 0", "i32 2", "i1 false"}),
               ".max.tile");
}

TEST_CASE("the old atomic intrinsics stay relaxed") {
  const std::string ptx =
      PtxOf(Calling("float", "nvvm.atomic.load.add.f32.p0", {"ptr %p", "float %x"}));
  CHECK_HOLDS(ptx, "atom.global.add.f32");
  CHECK_FALSE(Contains(ptx, "fence"));
}

TEST_CASE("a scope that the device lacks becomes a wider one") {
  CHECK_HOLDS(PtxOf(Doing(R"(fence syncscope("cluster") seq_cst)"), {{"arch", "sm_80"}}),
              "fence.sc.gpu");
  CHECK_HOLDS(PtxOf(Doing(R"(fence syncscope("agent") seq_cst)")), "fence.sc.sys");
}

TEST_CASE("an atomic on local memory is no trap") {
  const Source source = Doing(
      "%a = alloca i32\nstore i32 40, ptr %a\n%b = atomicrmw add ptr %a, i32 2 monotonic\n"
      "%c = load i32, ptr %a\nstore i32 %c, ptr %p");
  CHECK_FALSE(Contains(PtxOf(source, {{"arch", "sm_100"}}), "trap"));
}

TEST_CASE("byval is read with and without its type, by each backend") {
  const std::string typed = Case("grid_constant/a.ll").bytes;
  for (const std::string& text : {typed, ReplaceAll(typed, "byval(%Map)", "byval")}) {
    for (const char* backend : {"nvvm", "llvm"}) {
      CHECK_HOLDS(PtxOf(Source::Ir(text), {{"backend", backend}}), "cvta.param", "[128]");
    }
  }
}

TEST_CASE("target lines may stand anywhere, and an error keeps its line") {
  const std::string text =
      "@a = global i32 0\nsource_filename = \"a;b\"\n  target\tdatalayout = \"e\"\n"
      "define ptx_kernel void @k() #0 { ret void } target triple = \"nvptx64\"\n"
      "attributes #0 = { denormal_fpenv(float: preservesign) }\n";
  for (const char* arch : {"sm_80", "sm_100"})
    CHECK(Compile(Source::Detect(text, "k"), {{"arch", arch}}));
  CHECK_HOLDS(Failure(Compile(Source::Ir(text + "nonsense"))), "kernel.ll:6");
}

TEST_CASE("each visible alias of a kernel is a kernel") {
  const Source source = Source::Ir(R"(
@first = alias void (ptr), ptr @k
@second = weak alias void (ptr), ptr @first
@annotated = alias void (ptr), ptr @f
@data = addrspace(1) global i32 1
@other = alias i32, ptr addrspace(1) @data
define ptx_kernel void @k(ptr %p) { store ptr addrspace(1) @other, ptr %p  ret void }
define internal void @f(ptr %p) { ret void }
!nvvm.annotations = !{!0}
!0 = !{ptr @annotated, !"kernel", i32 1, !"maxntidx", i32 64})");
  for (const char* arch : {"sm_90", "sm_100"}) {
    const Artifact artifact = Must(Compile(source, {{"arch", arch}}));
    REQUIRE(artifact.kernels().size() == 4);
    CHECK(artifact.FindKernel("second") != nullptr);
    CHECK(artifact.FindKernel("annotated")->launch_bounds == Dim3(64));
    CHECK(artifact.Symbol("other") == "data");
  }
}

TEST_CASE("what cannot be kept is refused by name") {
  const std::string constructor = Case("global_ctor/a.ll").bytes;
  CHECK_HOLDS(Failure(Compile(Source::Ir(constructor))), "constructor set_gain");
  CHECK_HOLDS(Failure(Compile(Source::Ir(ReplaceAll(constructor, "ctors", "dtors")))),
              "destructor set_gain");
  CHECK_HOLDS(Failure(Compile(Source::Ir("@a = global ptr @b\n@b = global ptr @a"))),
              "initial value of a");
  CHECK_HOLDS(Failure(Compile(Source::Ir("@bits = global [1 x <2 x i4>] [<2 x i4> <i4 1, i4 2>]"))),
              "bits", "whole bytes");
  CHECK_HOLDS(Failure(Compile(Source::Ir("@far = addrspace(9) global ptr null"))), "far",
              "space 9");
  CHECK_HOLDS(Failure(Compile(Doing(
                  "%x = load fp128, ptr %p\n%y = fmul fp128 %x, %x\nstore fp128 %y, ptr %p"))),
              "fmul fp128");
  CHECK_HOLDS(Failure(Compile(Doing("%x = load atomic i64, ptr %p acquire, align 4"))), "alignment",
              "load atomic i64");
  CHECK_HOLDS(Failure(Compile(Calling("void", "nvvm.tcgen05.fence.before.thread.sync", {}))),
              "tcgen05.fence.before.thread.sync");
}

TEST_CASE("ftz never makes a bfloat compare invalid, nor does it under LTO") {
  for (const bool lto : {false, true}) {
    CHECK(Compile(Case("bf16_ftz/a.ll"), {{"arch", "sm_100"}, {"lto", lto}}));
  }
}

TEST_CASE("llvm gets what libNVVM turns into bad PTX, unless libNVVM was named") {
  const Source source = Case("nvvm_bad_ptx/a.ll");
  const Artifact artifact = Must(Compile(source, {{"arch", "sm_100"}}));
  const bool is_broken = !Compile(source, {{"arch", "sm_100"}, {"backend", "nvvm"}});
  CHECK(artifact.route()[0] == (is_broken ? "llvm" : "nvvm"));
}

}  // namespace kiln::test
