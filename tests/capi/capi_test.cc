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

}  // namespace kiln::test
