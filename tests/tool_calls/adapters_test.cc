// From a made-up call to a Request, and from a made-up record to the answer. No tool runs here.
#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/codegen/tool_calls/tool_request.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

ToolCall CallOf(Tool tool, const std::string& line) {
  return {.tool = tool,
          .path = "/toolkit/tool",
          .arguments = Split(line, " "),
          .source = Source::Cuda("__global__ void k() {}", "k.cu")};
}

// A `stamp` stands for options that the user has set.
ParsedCall ParsedFrom(const ToolCall& call, const std::string& stamp = "", int version = 13000) {
  return {call, Must(CommandLine::Parse(call.tool, AdapterFor(call.tool)->ArgumentsOf(call))),
          version, stamp};
}

Result<Request> RequestFrom(const ParsedCall& parsed) {
  static const OptionTable table;
  return RequestOf(*AdapterFor(parsed.call.tool), parsed, Must(CallPolicy::Create(table, {})));
}

std::string DefaultOf(const Request& request, std::string_view name) {
  std::string value;
  for (const Option& option : request.layers.defaults) {
    if (option.name == name) value = Join(option.values, " ");
  }
  return value;
}

}  // namespace

TEST_CASE("a call's flags are the lowest layer of its request, which uses the caller's own tool") {
  ToolCall call = CallOf(Tool::kNvrtc, "-arch=sm_80 --fmad=false");
  call.folder = "/work";
  const Request request = Must(RequestFrom(ParsedFrom(call)));
  CHECK(DefaultOf(request, "fma") == "false");
  CHECK(DefaultOf(request, "arch") == "sm_80");
  CHECK(DefaultOf(request, "like_vendor") == "true");
  CHECK(request.layers.call.empty());
  CHECK(request.host->toolchain.path == "/toolkit/tool");
  CHECK(request.folder == "/work");
}

TEST_CASE("what Kiln cannot repeat exactly is worth its while only for an option") {
  for (const auto& [line, version] : {std::pair{"-arch=sm_90 --pch", 13000}, {"-w", 12090}}) {
    const ToolCall call = CallOf(Tool::kNvrtc, line);
    CHECK_FALSE(RequestFrom(ParsedFrom(call, "", version)).ok());
    CHECK(RequestFrom(ParsedFrom(call, "stamp", version)).ok());
  }
}

TEST_CASE("a program's input is read from the caller's folder, and never from a descriptor") {
  const Scratch folder;
  folder.Write("k.ptx", "the text");
  ToolCall call = CallOf(Tool::kPtxas, "-arch=sm_90 k.ptx -o k.cubin");
  call.folder = folder.path();
  CHECK(Must(RequestFrom(ParsedFrom(call))).sources.view()[0].bytes == "the text");
  for (const char* input : {"absent.ptx", "/dev/stdin", "/proc/self/status"}) {
    call.arguments[1] = input;
    CHECK_HOLDS(Failure(RequestFrom(ParsedFrom(call))), "its input is not a file");
  }
}

TEST_CASE("NVRTC's PTX comes beside a cubin only while it cannot have lost an option") {
  const ToolCall call = CallOf(Tool::kNvrtc, "-arch=sm_90");
  const Record record = {.contents = {.format = Format::kCubin, .image = "cubin"},
                         .ptx_of_cubin = "ptx"};
  ToolResult plain, toggled;
  Must(NvrtcAdapter().Deliver(ParsedFrom(call), record, plain));
  Must(NvrtcAdapter().Deliver(ParsedFrom(call, "stamp"), record, toggled));
  REQUIRE(plain.buffers.size() == 2);
  CHECK(plain.buffers[1].bytes == std::string("ptx\0", 4));
  REQUIRE(toggled.buffers.size() == 1);
  CHECK(toggled.buffers[0].name == "CUBIN");
}

TEST_CASE("a call crosses the socket whole, and a cut one is refused") {
  ToolCall call = CallOf(Tool::kNvcc, "-ptx k.cu");
  call.environment = {{"A", "line\nbreak"}};
  call.options = {{"fma", false}};
  const std::string bytes = EncodeToolCall(call);
  const std::optional<ToolCall> decoded = DecodeToolCall(bytes);
  REQUIRE(decoded);
  CHECK(decoded->environment == call.environment);
  CHECK(EncodeToolCall(*decoded) == bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FALSE(DecodeToolCall(bytes.substr(0, size)));
  }
}

}  // namespace kiln::test
