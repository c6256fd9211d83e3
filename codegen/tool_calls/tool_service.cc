#include "kiln/codegen/tool_calls/tool_service.h"

#include <algorithm>

#include "kiln/codegen/job/public_fields.h"
#include "kiln/codegen/paths/name_independence.h"
#include "kiln/codegen/request/option_effects.h"
#include "kiln/codegen/rules/kernels.h"
#include "kiln/codegen/tool_calls/stable_name.h"
#include "kiln/codegen/tool_calls/tool_request.h"
#include "kiln/config/values.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

using Action = ToolCall::Action;

constexpr size_t kMostEngines = 16;

// A change to any other variable, as a test runner makes for each test, keeps the warm engine.
bool MattersToEngine(std::string_view name, const Toolchain& toolchain) {
  return name.starts_with("KILN_") || name.starts_with("TVM_CUDA_") || name.starts_with("XDG_C") ||
         name.starts_with("LD_") || name.starts_with("AWS_") ||
         Contains(toolchain.passed_variables, name) ||
         IsOneOf(name, "HOME PATH TMPDIR CUDA_HOME NVCC_CCBIN SOURCE_DATE_EPOCH");
}

// Debug information holds the source's name, and symbols that a link must keep apart derive from
// it.
bool CodeHoldsName(const CallPolicy& call) {
  const auto may_hold_it = [&](const Setting& rule) {
    return call.table->Find(rule.name)->Is(kEmbedsFolder) || rule.name == option::kDefineMacro;
  };
  const Policy& policy = call.policy;
  return std::ranges::any_of(call.settings.rules, may_hold_it) || policy.Get(option::kDebug) ||
         policy.Get(option::kLineinfo) || policy.Get(option::kRelocatableDeviceCode) ||
         policy.Get(option::kLinkTimeOptimization);
}

// Whether the job failed for a reason that neither the input nor the user's settings gave.
bool IsKilnsOwnFailure(ErrorCode code, const CallPolicy& policy) {
  const auto is_users_limit = [](const Setting& setting) {
    return setting.layer != Layer::kHost &&
           IsOneOf(setting.name, "timeout memory_limit max_source_size max_nesting");
  };
  if (code == ErrorCode::kLimit) return std::ranges::none_of(policy.settings.list, is_users_limit);
  return code == ErrorCode::kUnsupported || code == ErrorCode::kCrashed ||
         code == ErrorCode::kSystem || code == ErrorCode::kNotFound;
}

// One call, from its flags to its result.
class CallRunner {
 public:
  CallRunner(ToolService& service, const ToolAdapter& adapter, const ToolCall& call, Caller caller,
             ToolResult& result)
      : service_(service),
        adapter_(adapter),
        call_(call),
        caller_(std::move(caller)),
        result_(result),
        name_(call.source.name),
        detour_{.options = call.kept_options} {}

  Status Run() {
    if (call_.action == Action::kCompile && adapter_.CompilesNothing(call_)) return {};
    if (call_.action == Action::kWarn) {
      result_.warnings = {call_.bypass_reason};
      return {};
    }
    KILN_TRY(first_engine_, service_.EngineFor(HostOf(adapter_, call_)));
    engine_ = first_engine_;
    KILN_TRY(users_policy_, engine_->Merge(LayersOf(call_)));
    DescribeOverrides();
    if (call_.action == Action::kListOverrides) {
      result_.warnings = users_policy_->settings.warnings;
      return users_policy_->HasRules() ? DescribeRules() : Status();
    }
    if (call_.action == Action::kReportBypass) {
      const bool is_kilns = !call_.source.bytes.empty() && call_.source.format == Format::kPtx &&
                            service_.products().IdentityOf(call_.source.bytes);
      return is_kilns ? Status() : GoAround(call_.bypass_reason);
    }

    Reading reading = adapter_.Read(call_, *users_policy_, engine_->setup());
    if (reading.compiles_nothing) return {};
    if (!reading.name.empty() && call_.source.name.empty()) name_ = reading.name;
    detour_ = std::move(reading.detour);
    if (!reading.line) return GoAround(reading.line.error().message);
    const Toolkit& toolkit = engine_->setup().worker_config.installation.toolkit;
    ParsedCall parsed = {call_, std::move(*reading.line), toolkit.Version(), result_.stamp,
                         Join(toolkit.Paths("libdevice"), "")};
    Result<Request> request = RequestOf(adapter_, parsed, *users_policy_);
    if (!request) return GoAround(request.error().message);
    if (!call_.is_from_hook) JoinPipeline(parsed, *request);
    KILN_TRY(engine_, service_.EngineFor(*request->host));
    Result<PreparedRequest> prepared = engine_->Prepare(std::move(*request));
    if (!prepared) return GoAround(prepared.error().message);
    prepared->command_under = [this](const CallPolicy& policy) {
      return adapter_.CommandUnder(call_, policy, first_engine_->setup());
    };
    KILN_TRY(CheckGivesCubin(parsed.line, *prepared));
    return call_.action == Action::kMakePtx ? MakePtx(parsed, std::move(*prepared))
                                            : Compile(parsed, std::move(*prepared));
  }

 private:
  void ListOverrides(const CallPolicy& policy, bool with_patterns) {
    result_.overrides.clear();
    for (const auto& [setting, spec] : policy.overrides) {
      result_.overrides.push_back(
          {with_patterns ? setting.FullName() : spec->name, ShowValue(*spec, setting.values)});
    }
  }

  Status DescribeRules() {
    const LedgerFolders folders = engine_->ledger_folders();
    if (call_.is_from_hook || !call_.source.name.empty()) NoteProgramsCache(folders);
    NoteRules(*users_policy_, {}, folders);
    if (call_.source.name_expressions.empty()) return {};
    const NamedKernel kernel = NameKernel(call_.source.name_expressions[0],
                                          IdentityOf({}, {}, *users_policy_), *users_policy_);
    KILN_TRY(const CallPolicy own, users_policy_->With(RulesFor(kernel, *users_policy_)));
    ListOverrides(own, /*with_patterns=*/false);
    return {};
  }

  void DescribeOverrides() {
    ListOverrides(*users_policy_, /*with_patterns=*/true);
    result_.stamp = engine_->StampOf(*users_policy_);
    result_.uses_cache = users_policy_->uses_cache;
  }

  // The options that the request leaves to a later tool. NVRTC's PTX often goes to the driver.
  std::vector<CallPolicy::KnownSetting> Deferred(const Goal& goal) const {
    std::vector<CallPolicy::KnownSetting> deferred;
    if (call_.tool != Tool::kNvvm && (call_.tool != Tool::kNvrtc || goal.output != Format::kLtoIr))
      return {};
    std::ranges::copy_if(
        users_policy_->overrides, std::back_inserter(deferred),
        [&](const auto& known) { return IsForLaterTool(known.spec->name, *goal.output); });
    return deferred;
  }

  void JoinPipeline(ParsedCall& parsed, Request& request) const {
    const std::span<const Source> inputs = request.sources.view();
    if (inputs[0].format != Format::kCuda) {
      if (const std::optional<Digest> identity = service_.products().IdentityOf(inputs[0].bytes)) {
        parsed.identity = identity->Hex();
        request.layers.defaults.emplace_back(option::kSourceIdentity.name, parsed.identity);
      }
      if (parsed.HasOverrides()) request.settled = SettledOptions(inputs, service_.products());
    }
    for (const auto& [setting, spec] : Deferred(request.goal))
      request.settled.push_back({spec->name});
  }

  void NoteProducts(const Outcome& outcome, const CallPolicy& policy) const {
    Products& products = service_.products();
    const Job& job = outcome.job;
    Digest identity;
    for (const ToolResult::Output& output : result_.buffers) {
      if (IsOneOf(output.name, "CUBIN Cubin")) continue;
      identity = IdentityOf(job.sources, job.goal, policy);
      products.Add(output.bytes, identity);
    }
    if (caller_.is_warming) return;
    if (call_.tool == Tool::kPtxas || call_.tool == Tool::kNvjitlink) {
      products.NoteMachineCode(job.sources);
    }
    for (const auto& [setting, spec] : Deferred(job.goal)) {
      const auto is_for_it = [&rule = setting](const NamedKernel& kernel) {
        return Contains(kernel.rules, rule.kernel);
      };
      if (setting.kernel.empty() || std::ranges::any_of(outcome.kernels, is_for_it)) {
        products.Defer(ShowSetting(setting, *spec), identity);
      }
    }
  }

  // Counts the call, and reports the options that it loses.
  Status GoAround(const std::string& reason) {
    if (caller_.is_warming) return Invalid("it goes around Kiln: {}", reason);
    const Source named = {.name = name_.empty() ? adapter_.backend() : name_};
    Outcome outcome = {
        .job = {.sources = {&named, 1}},
        .facts = {.ending = Ending::kDeclined, .error = {ErrorCode::kUnsupported, reason}},
        .verdict = JudgeBypass(*users_policy_, reason, detour_.options)};
    if (call_.reports_end && !outcome.verdict.error && engine_->HasLog(*users_policy_)) {
      const std::chrono::duration<double> spent = Deadline::Clock::now() - caller_.deadline.start;
      result_.bypass = {named.name, reason, detour_.options, spent.count()};
    } else {
      engine_->Log(*users_policy_, caller_, outcome);
    }
    if (outcome.verdict.error) return outcome.verdict.ErrorWithWarnings();
    Append(result_.warnings, outcome.verdict.warnings);
    result_.arguments = detour_.arguments;
    return {};
  }

  // A hook's host takes PTX as well, but a program would load it as the cubin that it asked for.
  Status CheckGivesCubin(const CommandLine& line, const PreparedRequest& prepared) const {
    const bool asks_for_cubin =
        line.emit == Emit::kCubin || (line.emit == Emit::kAuto && line.arch.starts_with("sm_"));
    const std::string& arch = prepared.request.goal.arch;
    if (call_.is_from_hook || !asks_for_cubin || !arch.starts_with("compute_")) return {};
    return Invalid("arch={} (from {}) gives only PTX, and the program asks for a cubin", arch,
                   prepared.policy->policy.Origin(option::kArch));
  }

  // Runs the request under a name that lets the cache hit, where that cannot change the result.
  Outcome Attempt(PreparedRequest& prepared) {
    if (prepared.request.goal.command) {
      name_ = prepared.request.sources.view()[0].name;
      return engine_->Attempt(prepared, caller_);
    }
    source_ = Source(prepared.request.sources.view()[0]);
    prepared.request.sources = SourceList::Borrow({&source_, 1});
    const std::string real_name = name_ = source_.name;
    const Policy& policy = prepared.policy->policy;
    Strings flags = adapter_.ArgumentsOf(call_);
    for (const std::string& macro : policy.Get(option::kDefineMacro)) flags.push_back("-D" + macro);
    used_name_ =
        CodeHoldsName(*prepared.policy) ? real_name : StableName(source_, flags, call_.environment);
    if (used_name_ != real_name && IsIndependentOfName(source_, flags, {})) {
      source_.name = used_name_;
      Outcome outcome = engine_->Attempt(prepared, caller_);
      source_.name = real_name;
      // While no option is set, the real tool repeats a compile that has failed.
      if (outcome.facts.ending == Ending::kDone
              ? NameLeftNoTrace(outcome.facts, flags)
              : result_.overrides.empty() && !outcome.facts.is_refused) {
        return outcome;
      }
    }
    used_name_ = real_name;
    return engine_->Attempt(prepared, caller_);
  }

  bool NameLeftNoTrace(const Facts& facts, const Strings& flags) const {
    Strings paths;
    for (const FileSet* set : facts.Files()) {
      for (const FileSet::File& file : set->files) {
        paths.push_back(file.path.starts_with('/') ? file.path : JoinPath(call_.folder, file.path));
      }
    }
    return !HoldsName(facts.record->contents.image, used_name_) &&
           !HoldsName(facts.record->ptx_of_cubin, used_name_) &&
           IsIndependentOfName(source_, flags, paths);
  }

  // A worker has descriptors of its own, so it cannot have read the caller's.
  static Status CheckFilesAreShared(const Facts& facts) {
    for (const FileSet* set : facts.Files()) {
      if (std::ranges::any_of(set->absent, IsPrivateToProcess) ||
          std::ranges::any_of(set->files, IsPrivateToProcess, &FileSet::File::path)) {
        return Invalid("it looks for a header among its own process's descriptors");
      }
    }
    return {};
  }

  Status Compile(const ParsedCall& parsed, PreparedRequest prepared) {
    const std::shared_ptr<const CallPolicy> policy = prepared.policy;
    Outcome outcome = Attempt(prepared);
    const Facts& facts = outcome.facts;
    const bool is_done = facts.ending == Ending::kDone;
    const ErrorCode code = facts.error.code;
    if (facts.ending == Ending::kDeclined) return GoAround(facts.error.message);
    if (!is_done && !facts.is_refused && IsKilnsOwnFailure(code, *policy)) {
      if (code != ErrorCode::kUnsupported) {
        result_.warnings.push_back(
            Fmt("Kiln could not run {}, so the program does that by itself", adapter_.backend()));
      }
      return GoAround(facts.error.message.substr(0, facts.error.message.find('\n')));
    }
    if (is_done) {
      result_.log = facts.record->contents.log;
      if (used_name_ != source_.name)
        result_.log = ReplaceAll(result_.log, used_name_, source_.name);
      Status exact = CheckFilesAreShared(facts);
      if (exact) exact = adapter_.Deliver(parsed, *facts.record, result_);
      if (!exact) return GoAround(exact.error().message);
    }
    if (is_done && !policy->record_file.empty() && !caller_.is_warming) {
      engine_->Record(
          *policy,
          RecordOf(adapter_, parsed, engine_->setup().host->toolchain, outcome.job.sources),
          outcome);
    }
    engine_->Log(*policy, caller_, outcome);
    if (outcome.verdict.error) {
      // A limit or a stop is the user's own, and the real tool would know neither.
      const bool input_failed =
          !is_done && (code == ErrorCode::kCompileFailed || code == ErrorCode::kInvalidArgument);
      if (input_failed && !parsed.HasOverrides() && !facts.is_refused && !caller_.is_warming)
        return {};
      return outcome.verdict.ErrorWithWarnings();
    }
    const Artifact::Contents& contents = facts.record->contents;
    if (!call_.is_from_hook) NoteProducts(outcome, *policy);
    result_.ending = ToolResult::Ending::kDone;
    result_.warnings = std::move(outcome.verdict.warnings);
    result_.names = contents.names;
    result_.cache = facts.cache;
    result_.uncacheable = facts.uncacheable;
    if (call_.is_from_hook) result_.contents.emplace(contents).log = result_.log;
    return {};
  }

  Status MakePtx(const ParsedCall& parsed, PreparedRequest prepared) {
    // A header or an option may have changed since the compile.
    const Facts cubin = Attempt(prepared).facts;
    if (cubin.ending != Ending::kDone ||
        (cubin.record->contents.image != call_.cubin && !caller_.is_warming)) {
      return Invalid(
          "the PTX of this cubin can no longer be made; fetch it before its headers or options "
          "change");
    }
    prepared.request.goal.output = Format::kPtx;
    KILN_TRY(Compile(parsed, std::move(prepared)));
    // A name in an unnamed namespace differs from one compile to the next.
    const std::vector<LoweredName>& cubins_names = cubin.record->contents.names;
    for (ToolResult::Output& ptx : result_.buffers) {
      for (size_t i = 0; i < std::min(result_.names.size(), cubins_names.size()); ++i) {
        ptx.bytes = ReplaceAll(ptx.bytes, result_.names[i].symbol, cubins_names[i].symbol);
      }
    }
    return {};
  }

  ToolService& service_;
  const ToolAdapter& adapter_;
  const ToolCall& call_;
  const Caller caller_;
  ToolResult& result_;
  std::string name_;  // Of the source, for the log.
  Reading::Detour detour_;

  // A policy points into the option table of its engine, so the first engine stays too.
  std::shared_ptr<Engine> first_engine_, engine_;
  std::shared_ptr<const CallPolicy> users_policy_;  // Without the tool's flags.
  Source source_;
  std::string used_name_;
};

}  // namespace

ToolResult ToolService::Answer(const ToolCall& call, Caller caller) {
  ToolResult result;
  const ToolAdapter* adapter = AdapterFor(call.tool);
  caller.process = call.process;
  caller.thread = call.thread;
  caller.deadline.start =
      Deadline::Clock::now() - std::chrono::duration_cast<Deadline::Clock::duration>(
                                   std::chrono::duration<double>(call.seconds));
  const Status status = adapter != nullptr
                            ? CallRunner(*this, *adapter, call, std::move(caller), result).Run()
                            : Invalid("Kiln has no adapter for this tool");
  if (!status) {
    result.ending = ToolResult::Ending::kFailed;
    result.error = status.error();
  }
  if (result.ending != ToolResult::Ending::kDone) {
    result.files = result.buffers = {};
    result.log.clear();
  }
  return result;
}

Result<std::shared_ptr<Engine>> ToolService::EngineFor(const Host& host) {
  Hasher hasher;
  hasher.Add(Encode(host.toolchain, host.folder, host.config.tvm_variables, host.config.defaults,
                    host.config.options, WithheldVariable(host)));
  for (const auto& [name, value] : *host.config.environment) {
    if (MattersToEngine(name, host.toolchain)) hasher.Add(name).Add(value);
  }
  const Digest identity = hasher.digest();

  const std::scoped_lock lock(mutex_);
  const auto known =
      std::ranges::find(recent_first_, identity, [](auto& each) { return each.first; });
  if (known != recent_first_.end()) {
    recent_first_.splice(recent_first_.begin(), recent_first_, known);
  } else {
    KILN_TRY(Setup setup, Setup::Read(host));
    KILN_TRY(std::unique_ptr<Engine> engine, Engine::Create(std::move(setup)));
    recent_first_.emplace_front(identity, std::move(engine));
    if (recent_first_.size() > kMostEngines) recent_first_.pop_back();
  }
  return recent_first_.front().second;
}

}  // namespace kiln
