#include "kiln/codegen/tool_calls/tool_compiler.h"

#include <algorithm>

#include "kiln/codegen/tool_calls/command_line.h"
#include "kiln/codegen/tool_calls/engines.h"
#include "kiln/codegen/tool_calls/stable_name.h"
#include "kiln/config/values.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

Result<Toggles> ReadToggles(Engine& engine, const ToolCall& call) {
  KILN_TRY(const auto policy, engine.Merge(call.target, {.options = call.call.options}));
  Toggles toggles = {.warnings = policy->settings.warnings,
                     .strict = policy->strict,
                     .uses_cache = policy->uses_cache};
  Hasher stamp;
  stamp.Add(engine.setup().fingerprint);
  for (const Setting& setting : policy->settings.list) {
    const OptionSpec& spec = *policy->table->Find(setting.name);
    const bool matters = spec.ChangesOutput() || IsOneOf(spec.name, "toolkit plugins dump_dir");
    if (!matters || setting.layer == Layer::kHost || setting.values.empty() ||
        (setting.backend.empty() && !policy->policy.IsDecidedBy(setting))) {
      continue;
    }
    toggles.values.push_back({spec.name, ShowValue(spec, setting.values), setting.origin, {}});
    stamp.Add(Encode(setting.name, setting.values, setting.layer, setting.backend));
  }
  if (!toggles.values.empty()) toggles.stamp = stamp.digest().Hex();
  return toggles;
}

ToolResult Bypass(const Engine& engine, const CallPolicy& policy, const Toggles& toggles,
                  const ToolCall& call, const std::string& name, const std::string& reason) {
  ToolResult result;
  for (const Explanation::Value& value : toggles.values) {
    result.warnings.push_back(
        Fmt("{}={} (from {}) has no effect on a compile that goes around Kiln: {}", value.name,
            value.value, value.origin, reason));
  }
  LogLine line = {.name = name.empty() ? BackendOf(call.tool) : name,
                  .warnings = result.warnings,
                  .no_effect = result.warnings,
                  .bypass = reason};
  if (toggles.strict && !result.warnings.empty()) {
    result.error = Invalid("{}\nThat is an error under strict=true (from {})",
                           Join(std::exchange(result.warnings, {}), "\n"),
                           policy.policy.Origin(option::kStrict));
    line.ok = false;
    line.error = result.error->message;
  }
  line.EndAfter(0);
  if (auto warning = engine.Log(policy, line)) result.warnings.push_back(std::move(*warning));
  return result;
}

// Whether the user leaves the call with its own tool.
bool KeepsTool(const CallPolicy& policy, Tool tool) {
  const std::string named = policy.policy.Get(option::kBackend);
  return named.empty() || named == "auto" || named == BackendOf(tool);
}

// One call that Kiln has read to the end.
class Taker {
 public:
  Taker(const ToolCall& call, CommandLine line, Engine& engine, const CallPolicy& users_policy,
        const Toggles& toggles)
      : call_(call),
        line_(std::move(line)),
        engine_(engine),
        users_policy_(users_policy),
        toggles_(toggles),
        source_(call.source) {}

  ToolResult Run() && {
    Result<Engine::Call> prepared = Prepare();
    if (!prepared) return GoAround(prepared.error().message);
    if (const Status gives_cubin = CheckGivesCubin(*prepared); !gives_cubin) {
      return {.error = gives_cubin.error()};
    }
    const std::string real_name = source_.name;
    if (!KeepsItsName(prepared->policy->policy)) {
      source_.name = StableName(source_, call_.arguments, call_.environment);
    }
    Engine::Outcome outcome = engine_.Attempt(*prepared, {&source_, 1});
    // The code holds its source's name where it uses __FILE__, as `assert` does.
    if (source_.name != real_name && outcome.facts.ending == Ending::kDone &&
        HoldsName(outcome.facts.record->contents.image, source_.name)) {
      source_.name = real_name;
      outcome = engine_.Attempt(*prepared, {&source_, 1});
    }
    const std::string used_name = std::exchange(source_.name, real_name);

    const ErrorCode code = outcome.facts.error.code;
    if (outcome.facts.ending != Ending::kDone && IsKilnsOwnFailure(code)) {
      const std::string reason = outcome.facts.error.message;
      ToolResult result = GoAround(reason.substr(0, reason.find('\n')));
      if (code == ErrorCode::kUnsupported) return result;
      result.warnings.push_back(
          Fmt("Kiln could not run {}, so the program does that by itself", BackendOf(call_.tool)));
      return result;
    }
    const auto record = outcome.facts.record;
    if (outcome.facts.ending == Ending::kDone && NeedsItsOwnFile() &&
        std::ranges::any_of(record->contents.kernels, IsNamedAfterCopy)) {
      return GoAround("its kernels are named after its file");
    }
    Result<Artifact> artifact = engine_.Conclude(*prepared, std::move(outcome));
    if (artifact) {
      ToolResult result = Deliver(*artifact, used_name);
      // PTX that is asked for by itself carries a register cap, and reports what it cannot carry.
      if (toggles_.values.empty() &&
          (used_name == real_name || !HoldsName(record->ptx_of_cubin, used_name))) {
        result.ptx_of_cubin = record->ptx_of_cubin;
      }
      return result;
    }
    // A limit or a stop is the user's own, and the real tool would know neither.
    const bool input_failed =
        artifact.error().code == code &&
        (code == ErrorCode::kCompileFailed || code == ErrorCode::kInvalidArgument);
    if (input_failed && toggles_.values.empty()) return {};
    return {.error = Error{artifact.error().code,
                           ReplaceAll(artifact.error().message, used_name, real_name)}};
  }

 private:
  static bool IsKilnsOwnFailure(ErrorCode code) {
    return code == ErrorCode::kUnsupported || code == ErrorCode::kCrashed ||
           code == ErrorCode::kSystem || code == ErrorCode::kNotFound;
  }

  // Debug information holds the name, and symbols that a link must keep apart derive from it.
  static bool KeepsItsName(const Policy& policy) {
    return policy.Get(option::kDebug) || policy.Get(option::kLineinfo) ||
           policy.Get(option::kRelocatableDeviceCode) || policy.Get(option::kLinkTimeOptimization);
  }

  // nvcc compiles Kiln's copy of the source, and puts that file's name into debug information and
  // into symbols that are local to the file. Only an option is worth that difference.
  bool NeedsItsOwnFile() const { return call_.tool == Tool::kNvcc && toggles_.values.empty(); }
  static bool IsNamedAfterCopy(const KernelInfo& kernel) {
    return Contains(kernel.name, "_8_input_cu_");
  }

  // A hook's host takes PTX as well, but a program would load it as the cubin that it asked for.
  Status CheckGivesCubin(const Engine::Call& prepared) const {
    const bool asks_for_cubin =
        line_.emit == Emit::kCubin || (line_.emit == Emit::kAuto && line_.arch.starts_with("sm_"));
    if (call_.is_from_hook || !asks_for_cubin || !prepared.goal.arch.starts_with("compute_")) {
      return {};
    }
    return Invalid("arch={} (from {}) gives only PTX, and the program asks for a cubin",
                   prepared.goal.arch, prepared.policy->policy.Origin(option::kArch));
  }

  ToolResult GoAround(const std::string& reason) const {
    return Bypass(engine_, users_policy_, toggles_, call_, source_.name, reason);
  }

  Status ReadInput() {
    if (call_.tool == Tool::kNvrtc) {
      // Kiln would clean these up, and so take a source that NVRTC refuses.
      const auto is_odd = [](std::string_view text) {
        return WithoutBom(text) != text || (Contains(text, "\r") && !Contains(text, "\r\n"));
      };
      if (is_odd(source_.bytes) ||
          std::ranges::any_of(source_.headers, is_odd, &Source::Header::text)) {
        return Invalid("its source has a byte order mark, or lines that end in CR");
      }
      return {};
    }
    if (source_.name.empty()) source_.name = line_.input;
    source_.format = call_.tool == Tool::kNvcc ? Format::kCuda : Format::kPtx;
    KILN_TRY(source_.bytes, ReadFile(line_.input));
    return {};
  }

  Result<std::string> ArchOrDefault() const {
    if (!line_.arch.empty()) return line_.arch;
    const int major = engine_.setup().hello.installation.toolkit.Version() / 1000;
    const bool knows_default = call_.tool != Tool::kPtxas && (major == 12 || major == 13);
    // NVRTC 12.9 calls its own default deprecated, but only if a flag names it, as Kiln's would.
    const bool changes_log = call_.tool == Tool::kNvrtc && major == 12;
    if (!knows_default || (changes_log && toggles_.values.empty())) {
      return Invalid("it names no architecture");
    }
    return Fmt("{}_{}", call_.tool == Tool::kNvrtc ? "compute" : "sm", major == 12 ? 52 : 75);
  }

  Result<Engine::Call> Prepare() {
    KILN_TRY(ReadInput());
    if (const std::string name = WithheldVariable(call_); !name.empty()) {
      return Invalid("the variable {} is set", name);
    }
    // Kiln's own preambles would not leave the files or the log that the program expects.
    if (line_.has_automatic_pch && toggles_.values.empty()) return Invalid("it has the flag --pch");
    KILN_TRY(const std::string arch, ArchOrDefault());

    CompileOptions options = call_.call;
    options.defaults.insert(options.defaults.end(), line_.options.begin(), line_.options.end());
    options.defaults.emplace_back(option::kArch.name, arch);
    options.defaults.emplace_back(option::kLikeVendor.name, KeepsTool(users_policy_, call_.tool));
    if (call_.tool != Tool::kPtxas) {
      options.defaults.emplace_back(option::kBackend.name, BackendOf(call_.tool));
    }
    if (line_.emit == Emit::kLtoIr) {
      options.defaults.emplace_back(option::kLinkTimeOptimization.name, true);
    }
    // For a cubin it stays kAuto, so that a user's own virtual arch gives PTX.
    if (line_.emit != Emit::kCubin) options.emit = line_.emit;
    if (call_.wants_ptx) options.emit = Emit::kPtx;
    KILN_TRY(Engine::Call prepared, engine_.Prepare(call_.target, options, /*is_link=*/false));
    const Policy& policy = prepared.policy->policy;
    if (NeedsItsOwnFile() &&
        (policy.Get(option::kDebug) || policy.Get(option::kRelocatableDeviceCode) ||
         Contains(source_.bytes, "__BASE_FILE__") || Contains(source_.bytes, "__TIMESTAMP__"))) {
      return Invalid("its output depends on its file's name or date");
    }
    prepared.patience.on_wait = options.on_wait;
    return prepared;
  }

  ToolResult Deliver(const Artifact& artifact, const std::string& used_name) const {
    ToolResult result = {
        .artifact = artifact, .warnings = artifact.warnings(), .stamp = toggles_.stamp};
    if (used_name != source_.name && Contains(artifact.log(), used_name)) {
      auto contents = std::make_shared<Artifact::Contents>(artifact.contents());
      contents->log = ReplaceAll(contents->log, used_name, source_.name);
      result.artifact = Artifact(std::move(contents), artifact.cache(), artifact.warnings());
    }
    // The tool has its own words for an output that cannot be written.
    if (call_.tool != Tool::kNvrtc) {
      const Status written = WriteFile(line_.output, artifact.image());
      if (!written)
        return toggles_.values.empty() ? ToolResult() : ToolResult{.error = written.error()};
    }
    return result;
  }

  const ToolCall& call_;
  const CommandLine line_;
  Engine& engine_;
  const CallPolicy& users_policy_;  // Without the tool's flags.
  const Toggles& toggles_;
  Source source_;
};

// With an error for a `line`, the call is a bypass.
Result<ToolResult> Handle(const ToolCall& call, Result<CommandLine> line) {
  // Without the toolkit's headers there are no stand-ins, which change the sizes in ptxas's log.
  const bool logs_sizes =
      line && !call.is_from_hook &&
      std::ranges::any_of(line->ValuesOf(option::kPtxasOptions),
                          [](const std::string& flag) { return IsOneOf(flag, "-v --verbose"); });
  KILN_TRY(const std::shared_ptr<Engine> engine,
           EngineFor(call, line && !logs_sizes ? line->ValuesOf(option::kIncludePath) : Strings()));
  KILN_TRY(const auto policy, engine->Merge(call.target, {.options = call.call.options}));
  KILN_TRY(const Toggles toggles, ReadToggles(*engine, call));
  if (line && call.tool != Tool::kPtxas && !call.path.empty() && !KeepsTool(*policy, call.tool)) {
    // The tool's own installation may lack the other backend.
    ToolCall elsewhere = call;
    elsewhere.path.clear();
    return Handle(elsewhere, std::move(line));
  }
  if (line) return Taker(call, std::move(*line), *engine, *policy, toggles).Run();
  return Bypass(*engine, *policy, toggles, call, call.source.name, line.error().message);
}

ToolResult Flatten(Result<ToolResult> result) {
  return result ? std::move(*result) : ToolResult{.error = result.error()};
}

}  // namespace

ToolResult CompileToolCall(const ToolCall& call) {
  const Strings arguments = WholeArguments(call);
  Result<CommandLine> line = CommandLine::Parse(call.tool, arguments);
  // A hook's user may add any flag through the host, and must not lose their options by that.
  if (!line && call.is_from_hook) {
    const Result<Toggles> toggles = TogglesOf(call);
    if (toggles && !toggles->values.empty()) {
      line = CommandLine::Parse(call.tool, arguments, /*is_lenient=*/true);
    }
  }
  return Flatten(Handle(call, std::move(line)));
}

ToolResult BypassToolCall(const ToolCall& call, const std::string& reason) {
  return Flatten(Handle(call, Invalid("{}", reason)));
}

Result<Toggles> TogglesOf(const ToolCall& call) {
  KILN_TRY(const std::shared_ptr<Engine> engine, EngineFor(call, {}));
  return ReadToggles(*engine, call);
}

}  // namespace kiln
