#include "kiln/codegen/tool_calls/tool_request.h"

#include "kiln/backends/builtins.h"
#include "kiln/codegen/sockets/session_link.h"
#include "kiln/config/extra_options.h"
#include "kiln/config/variables.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {

Host HostOf(const ToolAdapter& adapter, const ToolCall& call, const CommandLine& line) {
  Host host = {.config = {.environment = call.environment, .tvm_variables = call.tvm_variables},
               .toolchain = {.backend = adapter.backend()}};
  Environment& environment = *host.config.environment;
  const std::optional<SessionLink> session = SessionLink::Find(environment);
  if (session && session->HasOwnVariables(environment)) {
    host.folder = call.folder;
    const std::string config = Variable(environment, "KILN_CONFIG");
    if (!config.empty() && IsFile(JoinPath(call.folder, config))) {
      environment["KILN_CONFIG"] = JoinPath(call.folder, config);
    }
  }
  // TVM has put what its other variables ask for among its flags. An empty value counts as unset.
  RestoreSessionVariables(environment);
  for (auto& [name, value] : environment) {
    if (name.starts_with("TVM_CUDA_") && !name.ends_with("_NO_FAST_MATH")) value.clear();
  }
  // The real tool has no limits.
  host.config.defaults = {{option::kTimeout.name, 0},
                          {option::kMemoryLimit.name, 0},
                          {option::kMaxSourceSize.name, 0},
                          {option::kMaxNesting.name, 100'000'000},
                          {option::kMaxLogSize.name, 0}};
  adapter.ChooseTool(call, line, host);
  return host;
}

Layers LayersOf(const ToolCall& call) {
  const bool has_settings = !call.target.empty() || !call.options.empty();
  return {call.defaults, call.target, call.options, has_settings ? call.folder : ""};
}

Result<Request> RequestOf(const ToolAdapter& adapter, const ParsedCall& parsed,
                          const CallPolicy& users_policy) {
  const ToolCall& call = parsed.call;
  const CommandLine& line = parsed.line;
  Host host = HostOf(adapter, call, line);
  if (const std::string name = WithheldVariable(host); !name.empty()) {
    return Invalid("the variable {} is set", name);
  }
  if (IsPrivateToProcess(call.path)) return Invalid("its tool is {}", call.path);
  const std::string named = users_policy.policy.Get(option::kBackend);
  const bool keeps_tool =
      line.command || named.empty() || named == "auto" || named == adapter.backend();
  // The tool's own installation may lack the other backend.
  if (!keeps_tool) host.toolchain.path.clear();

  KILN_TRY(std::vector<Source> sources, adapter.ReadSources(parsed));
  Request request = {.host = std::make_shared<const Host>(std::move(host)),
                     .sources = SourceList(std::move(sources)),
                     .layers = LayersOf(call),
                     .folder = call.folder};
  Options& defaults = request.layers.defaults;
  defaults.insert(defaults.end(), line.options.begin(), line.options.end());
  KILN_TRY(adapter.AddDefaults(parsed, defaults));
  if (!line.arch.empty()) defaults.emplace_back(option::kArch.name, line.arch);
  defaults.emplace_back(option::kLikeVendor.name, keeps_tool);
  if (line.command) {
    request.goal = {.arch = line.arch, .output = line.format_of_command, .command = line.command};
  }
  // A cubin is not asked for by name, so that a user's own virtual arch gives PTX.
  if (line.emit == Emit::kPtx) request.goal.output = Format::kPtx;
  if (line.emit == Emit::kLtoIr) {
    request.goal.output = Format::kLtoIr;
    defaults.emplace_back(option::kLinkTimeOptimization.name, true);
  }
  return request;
}

RecordedRequest RecordOf(const ToolAdapter& adapter, const ParsedCall& parsed,
                         const Toolchain& toolchain, std::span<const Source> sources) {
  const ToolCall& call = parsed.call;
  // A response file may hold paths that a replay must change.
  const Result<Strings> expanded = ExpandOptionsFiles(
      adapter.ArgumentsOf(call),
      [&](const std::string& path) { return ReadFile(JoinPath(call.folder, path)); });
  RecordedRequest request = {.tool = adapter.backend(),
                             .tool_path = JoinPath(call.folder, call.path),
                             .arguments = expanded ? *expanded : adapter.ArgumentsOf(call),
                             .is_from_hook = call.is_from_hook,
                             .wants_ptx = call.action == ToolCall::Action::kMakePtx,
                             .sources = {call.source},
                             .tvm_variables = call.tvm_variables,
                             .defaults = call.defaults,
                             .target = call.target,
                             .options = call.options,
                             .folder = call.folder};
  if (parsed.line.command && sources[0].format != Format::kCuda) {
    request.sources.assign(sources.begin(), sources.end());
  }
  if (!parsed.identity.empty()) {
    request.defaults.emplace_back(option::kSourceIdentity.name, parsed.identity);
  }
  adapter.Abridge(parsed, request);
  for (const auto& [name, value] : call.environment) {
    const bool is_in_arguments = IsOneOf(name, "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS");
    const bool is_read = Contains(toolchain.passed_variables, name) ||
                         (name == "NVCC_CCBIN" && call.tool == Tool::kNvcc);
    if (is_read && !is_in_arguments) request.variables[name] = value;
  }
  return request;
}

std::string WithheldVariable(const Host& host) {
  for (const kiln_backend* backend : BuiltinBackends()) {
    if (backend->name != host.toolchain.backend) continue;
    for (const std::string& name : Split(backend->withheld_variables, " ")) {
      if (!Contains(host.toolchain.passed_variables, name) &&
          !Variable(*host.config.environment, name).empty()) {
        return name;
      }
    }
  }
  return "";
}

}  // namespace kiln
