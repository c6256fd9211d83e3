// The hooks' way in: a host's own call of a vendor's tool.
#include <nanobind/stl/optional.h>

#include "call.h"
#include "kiln/codegen/tool_calls/hook_call.h"

namespace kiln::python {
namespace {

nb::list ToList(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(ToText(text));
  return list;
}

// Answers the call under the request's layers, without the GIL.
ToolResult Answer(ToolCall tool, const nb::tuple& request) {
  CallOptions call(request);
  ToolResult result =
      call.Run([&] { return AnswerHookCall(std::move(tool), call.target, call.options); });
  if (result.ending == ToolResult::Ending::kFailed) Raise(result.error);
  return result;
}

nb::tuple Compile(ToolCall tool, const nb::list& arguments, nb::handle name, nb::handle text,
                  const std::optional<nb::dict>& environment, const nb::tuple& request) {
  for (const nb::handle word : arguments) tool.arguments.emplace_back(BytesOf(word));
  tool.source = Source::Cuda(std::string(BytesOf(text)), std::string(BytesOf(name)));
  for (const auto [variable, value] : environment.value_or(nb::dict())) {
    tool.environment.emplace(BytesOf(variable), BytesOf(value));
  }
  ToolResult result = Answer(std::move(tool), request);
  std::optional<Artifact> artifact;
  if (result.ending == ToolResult::Ending::kDone) {
    artifact.emplace(std::make_shared<const Artifact::Contents>(std::move(*result.contents)),
                     result.cache, result.warnings);
  }
  return nb::make_tuple(artifact, ToList(result.warnings));
}

nb::list Bypass(ToolCall tool, const std::string& reason, const nb::tuple& request) {
  tool.action = ToolCall::Action::kReportBypass;
  tool.bypass_reason = reason;
  return ToList(Answer(std::move(tool), request).warnings);
}

nb::tuple ListOverrides(ToolCall tool, const nb::tuple& request, const std::string& kernel) {
  if (!kernel.empty()) tool.source.name_expressions = {kernel};
  tool.action = ToolCall::Action::kListOverrides;
  const ToolResult result = Answer(std::move(tool), request);
  nb::list values;
  for (const auto& [name, value] : result.overrides) {
    values.append(nb::make_tuple(name, ToText(value)));
  }
  return nb::make_tuple(values, result.stamp, ToList(result.warnings), result.uses_cache);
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
                                 .tvm_variables = tvm_variables};
           })
      .def("compile", Compile, "arguments"_a, "source_name"_a, "source_text"_a,
           "environment"_a.none(), "request"_a)
      .def("bypass", Bypass)
      .def("overrides", ListOverrides, "request"_a, "kernel"_a = "");
}

}  // namespace kiln::python
