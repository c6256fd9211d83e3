// The reproducer of an NVRTC step is all that libnvrtc needs to do the same again.
#include "kiln/backends/host/toolkit.h"
#include "kiln/support/shared_library.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

// The files under `folder`, by their relative paths.
void ReadTree(const std::string& folder, const std::string& start, Strings& names, Strings& texts) {
  for (const std::string& name : ListFolder(folder)) {
    const std::string path = JoinPath(folder, name);
    if (IsFolder(path)) {
      ReadTree(path, JoinPath(start, name), names, texts);
    } else {
      names.push_back(JoinPath(start, name));
      texts.push_back(Must(ReadFile(path)));
    }
  }
}

// The cubin that libnvrtc alone makes of a dumped call.
std::string Replay(const std::string& folder) {
  const Toolkit toolkit = Toolkit::Find("", CurrentEnvironment(), {});
  for (const std::string& path : toolkit.Paths("nvrtc_builtins")) Must(SharedLibrary::Open(path));
  const SharedLibrary library = Must(SharedLibrary::Open(toolkit.Paths("nvrtc").at(0)));
  const auto call = [&]<class... Args>(const char* symbol, Args... arguments) {
    int (*function)(Args...) = nullptr;
    Must(library.Require(function, symbol));
    REQUIRE_MESSAGE(function(arguments...) == 0, std::string(symbol));
  };
  const auto lines = [&](const char* name) {
    return Split(Must(ReadFile(JoinPath(folder, name))), "\n");
  };
  Strings names, texts;
  ReadTree(folder + "/headers", "", names, texts);
  const Strings flags = lines("flags");
  void* program = nullptr;
  call("nvrtcCreateProgram", &program, Must(ReadFile(folder + "/source.cu")).c_str(),
       Must(ReadFile(folder + "/name")).c_str(), static_cast<int>(names.size()),
       Pointers(texts).data(), Pointers(names).data());
  for (const std::string& expression : lines("name_expressions")) {
    call("nvrtcAddNameExpression", program, expression.c_str());
  }
  call("nvrtcCompileProgram", program, static_cast<int>(flags.size()), Pointers(flags).data());
  size_t size = 0;
  call("nvrtcGetCUBINSize", program, &size);
  std::string cubin(size, '\0');
  call("nvrtcGetCUBIN", program, cubin.data());
  call("nvrtcDestroyProgram", &program);
  return cubin;
}

std::string CallIn(const Scratch& dump) {
  return JoinPath(dump / ListFolder(dump.path()).at(0), "1-nvrtc-call");
}

}  // namespace

TEST_CASE("a dumped call gives the same cubin without Kiln") {
  const auto check = [](const Source& source, Options options) {
    const Scratch dump;
    options.insert(options.end(), {{"backend", "nvrtc"}, {"dump_dir", dump.path()}});
    const Artifact artifact = Must(Compile(source, options));
    CHECK((Replay(CallIn(dump)) == artifact.image()));
  };
  check(Storing("1"), {});
  check(Storing("expf(out[1])"), {{"reference_math", true}});
  check(Storing("abs(1.0f * out[1]) + M_PI + sizeof(uint8_t)",
                "#include <algorithm>\n#include <cstdint>\nusing namespace std;"),
        {});
  Source generic = Source::Cuda("#include \"ops/fill.h\"");
  generic.headers = {{"ops/fill.h", "template <int N> __global__ void fill(uint* p) { *p = N; }"}};
  generic.name_expressions = {"fill<3>", "fill<4>"};
  check(generic, {});
  const Scratch sources;
  Must(WriteFile(sources / "beside.h", "#define VALUE sizeof(__FILE__)"));
  Source on_disk = Storing("VALUE", "#include \"beside.h\"");
  on_disk.name = sources / "main.cu";
  check(on_disk, {});
}

TEST_CASE("a call that never returns is in the dump") {
  // Newer NVRTCs read on after a missing header, so the macros wait for one of its names.
  std::string text = "#include <cstdint>\n#ifdef INT8_MAX\n#define M0 1\n";
  for (int i = 1; i < 60; ++i) text += Fmt("#define M{0} M{1} + M{1}\n", i, i - 1);
  text += "#endif\n";
  const Scratch dump;
  CHECK_HOLDS(
      Failure(Compile(Storing("M59", text),
                      {{"dump_dir", dump.path()}, {"memory_limit", "400 MiB"}, {"timeout", 10}})),
      "nvrtc", dump.path());
  CHECK(IsFile(CallIn(dump) + "/headers/cstdint"));
  CHECK_HOLDS(Must(ReadFile(CallIn(dump) + "/flags")), "--device-as-default-execution-space");
}

}  // namespace kiln::test
