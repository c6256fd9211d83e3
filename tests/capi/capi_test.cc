#include "kiln/capi/kiln.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

std::string MessageOf(kiln_error* error) {
  std::string message = kiln_error_message(error);
  kiln_error_free(error);
  return message;
}

}  // namespace

TEST_CASE("the C API compiles and explains, and names what is wrong with a call") {
  const std::array<const char*, 2> no_cache = {"cache=false"}, options = {"use_libdevice=1"},
                                   names = {"fill<2>"};
  kiln_compiler* compiler = nullptr;
  REQUIRE(MessageOf(kiln_compiler_create(no_cache.data(), &compiler)) == "");
  const std::string_view source = "template <int N> __global__ void fill(int* p) { *p = N; }";
  kiln_request request = {sizeof(request), source.data(),  source.size(), nullptr,
                          "sm_90",         options.data(), names.data(),  "ptx"};

  kiln_artifact* artifact = nullptr;
  REQUIRE(MessageOf(kiln_compile(compiler, &request, &artifact)) == "");
  CHECK_HOLDS(kiln_artifact_image(artifact, nullptr), ".entry _Z4fillILi2EEvPi");
  CHECK_HOLDS(kiln_artifact_warning(artifact, 0), "use_libdevice");
  CHECK(kiln_artifact_warning(artifact, 1) == nullptr);
  kiln_artifact_free(artifact);

  char* text = nullptr;
  REQUIRE(MessageOf(kiln_explain(compiler, &request, &text)) == "");
  CHECK_HOLDS(text, "Route: nvrtc", "warning: use_libdevice");
  free(text);

  request.size -= 1;
  kiln_error* error = kiln_compile(compiler, &request, &artifact);
  CHECK((kiln_error_code(error) == 2 && artifact == nullptr));
  CHECK_HOLDS(MessageOf(error), "kernel(1): error");
  request.struct_size = 0;
  CHECK_HOLDS(MessageOf(kiln_compile(compiler, &request, &artifact)), "struct_size");
  CHECK_HOLDS(MessageOf(kiln_compile(nullptr, &request, &artifact)), "kiln_compile", "null");
  kiln_module* module = nullptr;
  CHECK_HOLDS(MessageOf(kiln_module_load_bytes("junk", 4, &module)), "no bundle");
  kiln_compiler_free(compiler);
}

TEST_CASE("the C API takes rules, and tells which have matched nothing") {
  const std::array<const char*, 2> no_cache = {"cache=false"};
  const std::array<const char*, 3> rules = {"kernel.b.fast_math=false", "kernel.c.fma=false"};
  kiln_compiler* compiler = nullptr;
  REQUIRE(MessageOf(kiln_compiler_create(no_cache.data(), &compiler)) == "");
  const std::string_view source =
      "__global__ void a(float* p) { *p = sinf(*p); } __global__ void b(float* p) { *p = cosf(*p); "
      "}";
  const kiln_request request = {sizeof(request), source.data(), source.size(), nullptr,
                                "sm_90",         rules.data(),  nullptr,       "ptx"};
  kiln_artifact* artifact = nullptr;
  REQUIRE(MessageOf(kiln_compile(compiler, &request, &artifact)) == "");
  const std::string ptx = static_cast<const char*>(kiln_artifact_image(artifact, nullptr));
  CHECK((Contains(ptx, "sin.approx") && !Contains(ptx, "cos.approx")));
  kiln_artifact_free(artifact);

  char* warnings = nullptr;
  REQUIRE(MessageOf(kiln_check_rules(&warnings)) == "");
  CHECK((Contains(warnings, "kernel.c.fma") && !Contains(warnings, "kernel.b.")));
  free(warnings);
  kiln_compiler_free(compiler);
}

TEST_CASE("the C API compiles batches, links, bundles, and describes kernels") {
  const std::array<const char*, 2> no_cache = {"cache=false"}, precise = {"fast_math=false"};
  kiln_compiler* compiler = nullptr;
  REQUIRE(MessageOf(kiln_compiler_create(no_cache.data(), &compiler)) == "");
  const std::array sources = {Case("plain/kernel.cu"), Case("link/caller.cu"),
                              Case("link/callee.cu")};
  std::array<kiln_request, 3> requests;
  std::array<const kiln_request*, 3> list;
  for (size_t i = 0; i < list.size(); ++i) {
    list[i] = &(requests[i] = {sizeof(kiln_request), sources[i].bytes.data(),
                               sources[i].bytes.size(), nullptr, "sm_90"});
  }
  requests[0].options = precise.data();

  std::array<kiln_artifact*, 2> artifacts;
  std::array<kiln_error*, 2> errors;
  REQUIRE(MessageOf(
              kiln_compile_batch(compiler, list.data(), 2, artifacts.data(), errors.data())) == "");
  CHECK_HOLDS(kiln_artifact_policy(artifacts[0]), "fast_math = false");
  CHECK((errors[0] == nullptr && artifacts[1] == nullptr));
  CHECK_HOLDS(MessageOf(errors[1]), "ratio");
  kiln_kernel_info info = {sizeof(info)};
  REQUIRE(MessageOf(kiln_artifact_get_kernel_info(artifacts[0], "scale", &info)) == "");
  CHECK(
      (info.parameter_count == 3 && info.parameters[1].offset == 8 && info.launch_bounds[0] == 64));
  CHECK(static_cast<ParameterType>(info.parameter_types[0]) == ParameterType::kFloat);

  REQUIRE(MessageOf(kiln_link(compiler, &list[1], 2, &artifacts[1])) == "");
  CHECK(std::string(kiln_artifact_kernel_name(artifacts[1], 0)) == "apply");
  kiln_bundle* bundle = nullptr;
  REQUIRE(MessageOf(kiln_bundle_create(artifacts.data(), 2, &bundle)) == "");
  size_t size = 0;
  const char* bytes = kiln_bundle_bytes(bundle, &size);
  CHECK(Must(Bundle::Parse({bytes, size})).modules().size() == 2);
  kiln_bundle_free(bundle);
  const std::array<const char*, 3> archs = {"sm_80", "compute_90"};
  REQUIRE(MessageOf(kiln_compile_bundle(compiler, list.data(), 1, archs.data(), &bundle)) == "");
  CHECK(kiln_bundle_image_count(bundle) == 2);
  kiln_bundle_free(bundle);

  requests[1].target = "sm_80";
  kiln_artifact* none = nullptr;
  CHECK_HOLDS(MessageOf(kiln_link(compiler, list.data(), 2, &none)), "request 1", "another target");
  for (kiln_artifact* artifact : artifacts) kiln_artifact_free(artifact);
  kiln_compiler_free(compiler);
}

}  // namespace kiln::test
