// The hooks' way in: a host's own call of a vendor's tool.
#include <nanobind/stl/optional.h>

#include "call.h"
#include "kiln/codegen/tool_calls/tool_compiler.h"

namespace kiln::python {
namespace {

nb::list ToList(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(ToText(text));
  return list;
}

// `work` gets the tool's call with the request's layers, and runs without the GIL.
auto RunWith(ToolCall tool, const nb::tuple& request, auto work) {
  if (tool.environment.empty()) tool.environment = CurrentEnvironment();
  Call call(request);
  return call.Run([&] {
    tool.target = call.target;
    tool.call = call.options;
    return work(tool);
  });
}

nb::tuple Compile(ToolCall tool, const nb::list& arguments, nb::handle name, nb::handle text,
                  const std::optional<nb::dict>& environment, const nb::tuple& request) {
  for (const nb::handle word : arguments) tool.arguments.emplace_back(BytesOf(word));
  tool.source = Source::Cuda(std::string(BytesOf(text)), std::string(BytesOf(name)));
  for (const auto [variable, value] : environment.value_or(nb::dict())) {
    tool.environment.emplace(BytesOf(variable), BytesOf(value));
  }
  const ToolResult result = RunWith(std::move(tool), request, CompileToolCall);
  if (result.error) Raise(*result.error);
  return nb::make_tuple(result.artifact, ToList(result.warnings));
}

nb::list Bypass(const ToolCall& tool, const std::string& reason, const nb::tuple& request) {
  const ToolResult result =
      RunWith(tool, request, [&](const ToolCall& call) { return BypassToolCall(call, reason); });
  if (result.error) Raise(*result.error);
  return ToList(result.warnings);
}

nb::tuple ReadToggles(const ToolCall& tool, const nb::tuple& request) {
  const Toggles toggles = Unwrap(RunWith(tool, request, TogglesOf));
  nb::list values;
  for (const Explanation::Value& value : toggles.values) {
    values.append(nb::make_tuple(value.name, ToText(value.value)));
  }
  return nb::make_tuple(values, toggles.stamp, ToList(toggles.warnings), toggles.strict,
                        toggles.uses_cache);
}

}  // namespace

void BindToolCalls(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<ToolCall>(module, "Tool")
      .def("__init__",
           [](ToolCall* self, std::string_view name, std::string path, bool tvm_variables) {
             const Tool program = name == "nvcc" ? Tool::kNvcc : Tool::kPtxas;
             new (self) ToolCall{.tool = name == "nvrtc" ? Tool::kNvrtc : program,
                                 .path = std::move(path),
                                 .tvm_variables = tvm_variables,
                                 .is_from_hook = true};
           })
      .def("compile", Compile, "arguments"_a, "source_name"_a, "source_text"_a,
           "environment"_a.none(), "request"_a)
      .def("bypass", Bypass)
      .def("toggles", ReadToggles);
}

}  // namespace kiln::python
