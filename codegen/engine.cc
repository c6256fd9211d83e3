#include "kiln/codegen/engine.h"

#include <algorithm>

#include "kiln/codegen/cache/http_store.h"
#include "kiln/codegen/execute/local_runner.h"
#include "kiln/codegen/request/key.h"
#include "kiln/codegen/request/log_line.h"
#include "kiln/codegen/rules/apply.h"
#include "kiln/codegen/rules/kernels.h"
#include "kiln/codegen/workers/shared_pool.h"
#include "kiln/config/flags.h"
#include "kiln/support/arch.h"
#include "kiln/support/driver.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

constexpr size_t kMostPolicies = 256;

std::chrono::milliseconds Duration(const Policy& policy, NumberKey key) {
  return std::chrono::milliseconds(policy.Get(key).value_or(0));
}

std::unique_ptr<JobRunner> MakeExecutor(const Setup& setup) {
  if (!setup.worker_config.installation.is_isolated) {
    return std::make_unique<LocalRunner>(setup.worker_config.installation);
  }
  if (!setup.session) return std::make_unique<PooledRunner>(setup.PoolConfig());
  return std::make_unique<SharedPoolRunner>(*setup.session, setup.PoolConfig());
}

Result<std::string> DeviceArch() {
  const Result<const cu::Driver*> driver = cu::Driver::Get();
  const Result<int> capability =
      driver ? (*driver)->Capability((*driver)->CurrentDevice()) : driver.error();
  if (capability) return Fmt("sm_{}", *capability);
  return Invalid(
      "no arch is given, and there is no device to take it from: {}. Name one, as in "
      "--arch sm_90 or the target 'cuda -arch=sm_90'",
      capability.error().message);
}

std::optional<Format> OutputOf(Emit emit) {
  if (emit == Emit::kAuto) return std::nullopt;
  if (emit == Emit::kCubin) return Format::kCubin;
  return emit == Emit::kPtx ? Format::kPtx : Format::kLtoIr;
}

Status CheckSizes(std::span<const Source> sources, const CallPolicy& policy) {
  if (sources.empty()) return Invalid("there is nothing to compile");
  for (const Source& source : sources) {
    uint64_t size = source.bytes.size();
    for (const Source::Header& header : source.headers) size += header.text.size();
    if (policy.max_source_size > 0 && size > policy.max_source_size) {
      return Fail(ErrorCode::kLimit, "{} has {}, more than max_source_size={}", source.name,
                  ByteCount(size), ByteCount(policy.max_source_size));
    }
  }
  return {};
}

// Without isolation, the vendors' libraries resolve paths in the thread's working folder.
Status EnterFolder(const std::string& folder, const Scheduler::Slot& slot) {
  if (slot.owns_folder) return ChangeFolder(folder.empty() ? "/" : folder);
  if (CurrentFolder() == folder) return {};
  return Fail(ErrorCode::kUnsupported,
              "the working folder has changed since the call in {}, and this sandbox cannot give a "
              "thread its own; use isolation=process",
              folder);
}

Digest DigestOfLayers(const Layers& layers) {
  Hasher hasher;
  if (!layers.folder.empty()) hasher.Add(layers.folder);
  for (const Options* layer : {&layers.defaults, &layers.target, &layers.call}) {
    hasher.Add(layer->size());
    for (const Option& option : *layer) {
      hasher.Add(option.name)
          .Add(option.origin)
          .Add((option.values.size() * 2) + (option.is_list ? 1 : 0));
      for (const std::string& value : option.values) hasher.Add(value);
    }
  }
  return hasher.digest();
}

RecordedRequest RecordOf(const Request& request, const Setup& setup) {
  const CompilerConfig& config = setup.host->config;
  const std::span<const Source> sources = request.sources.view();
  return {.arch = request.goal.arch,
          .arch_is_of_device = request.goal.arch_is_of_device,
          .output = request.goal.output,
          .is_link = request.goal.is_link,
          .toolkit = setup.worker_config.installation.toolkit.root,
          .compiler_defaults = config.defaults,
          .compiler_options = config.options,
          .sources = {sources.begin(), sources.end()},
          .tvm_variables = config.tvm_variables,
          .defaults = request.layers.defaults,
          .target = request.layers.target,
          .options = request.layers.call,
          .folder = request.folder};
}

HostFacts FactsOf(const Setup& setup) {
  const Installation& installation = setup.worker_config.installation;
  const Toolchain& toolchain = setup.host->toolchain;
  HostFacts facts = {
      .toolkit = installation.toolkit.root,
      .toolkit_version = installation.toolkit.Version(),
      .has_ir_plugin = !installation.ir_plugin.empty(),
      // A program that brings its own tool has not asked Kiln to find one.
      .empty_homes = toolchain.backend.empty() ? installation.toolkit.empty_homes : Strings(),
      .overrides_isolation =
          installation.is_isolated && setup.fixed.Get(option::kIsolation) == "none"};
  for (const auto& [name, value] : setup.environment) {
    if (!value.empty() && !Contains(toolchain.passed_variables, name)) {
      facts.variables.emplace(name, value);
    }
  }
  return facts;
}

}  // namespace

Engine::Engine(Setup setup)
    : setup_(std::move(setup)),
      host_facts_(FactsOf(setup_)),
      executor_(MakeExecutor(setup_)),
      runner_(OpenStores(), *executor_),
      scheduler_(setup_.workers) {}

Result<std::unique_ptr<Engine>> Engine::Create(Setup setup) {
  auto engine = std::make_unique<Engine>(std::move(setup));
  if (!engine->setup_.worker_config.installation.plugins.empty()) {
    // From the cache, so that a hit starts no worker and loads no plugin.
    KILN_TRY(const std::vector<BackendFacts> backends,
             engine->Backends(/*from_cache=*/engine->setup_.fixed.Get(option::kCache)));
    for (const BackendFacts& backend : backends) {
      for (const OptionSpec& spec : backend.declaration.options)
        KILN_TRY(engine->setup_.table.Add(spec));
    }
  }
  KILN_TRY(engine->Merge({}));
  return engine;
}

Result<std::unique_ptr<Store>> Engine::OpenRemote() const {
  const Policy& fixed = setup_.fixed;
  if (!fixed.IsSet(option::kCacheUrl)) return std::unique_ptr<Store>();
  if (IsHttpOrS3Url(fixed.Get(option::kCacheUrl))) {
    return OpenHttpStore(fixed.Get(option::kCacheUrl), setup_.environment,
                         Duration(fixed, option::kCacheTimeout));
  }
  if (&OpenRemoteStore == nullptr) {
    return Error{ErrorCode::kUnsupported, "this program is linked without @kiln//:redis"};
  }
  return OpenRemoteStore(fixed.Get(option::kCacheUrl), Duration(fixed, option::kCacheTimeout));
}

CachingRunner::Config Engine::OpenStores() {
  const Policy& fixed = setup_.fixed;
  const int64_t capacity = fixed.Get(option::kCacheSize).value_or(0);
  if (capacity > 0 && !setup_.cache_dir.empty()) {
    disk_ = std::make_unique<DiskStore>(
        setup_.cache_dir, capacity,
        fixed.IsSet(option::kCacheDir) ? DiskStore::Use::kShared : DiskStore::Use::kPrivate);
  }
  std::vector<Store*> layers;
  for (const std::string& given : fixed.Get(option::kCacheLayers)) {
    const std::string folder = JoinPath(CurrentFolder(), given);
    layers.push_back(&layers_.emplace_back(folder, 0, DiskStore::Use::kReadOnly));
    if (!IsFolder(folder)) host_facts_.absent_layers.push_back(folder);
  }
  if (Result<std::unique_ptr<Store>> remote = OpenRemote()) {
    remote_ = std::move(*remote);
  } else {
    host_facts_.remote_cache = remote.error();
  }
  return {static_cast<uint64_t>(fixed.Get(option::kMemoryCacheSize).value_or(0)), disk_.get(),
          remote_.get(), std::move(layers), setup_.worker_config.installation.variables};
}

Result<std::vector<BackendFacts>> Engine::Backends(bool from_cache) {
  Job job = {.deadline = {Duration(setup_.fixed, option::kTimeout), Deadline::Clock::now()}};
  // The list names the tools by their paths.
  const KeyPart place({{"place", {setup_.tools.place.Hex()}}}, {});
  if (from_cache) AddKey(setup_.tools, place, /*embeds_folder=*/false, job);
  const Facts facts = runner_.Run(std::move(job));
  if (facts.ending != Ending::kDone) return facts.error;
  return facts.record->backends;
}

std::string Engine::StampOf(const CallPolicy& policy) const {
  if (policy.overrides.empty()) return "";
  // A program's own cache lists no files, so it can tell two folders apart only by their paths.
  Hasher hasher;
  hasher.Add(setup_.tools.digest).Add(policy.key.digest).Add(policy.key.place).Add(policy.arch);
  Strings flags = policy.policy.Get(option::kPtxasOptions);
  Append(flags, policy.policy.Get(option::kExtraOptions));
  if (policy.HasRules()) {
    // Whether a rule wins depends on the layers.
    for (const auto& [setting, spec] : policy.overrides) {
      hasher.Add(setting.FullName()).Add(Encode(setting.values, setting.layer));
      if (!setting.kernel.empty() && spec->type == OptionType::kFlags)
        Append(flags, setting.values);
    }
  }
  for (const std::string& path : FilesNamedBy(flags)) {
    if (const Result<Digest> content = HashFile(path)) hasher.Add(*content);
  }
  return hasher.digest().Hex();
}

Request Engine::RequestFor(SourceList sources, const Target& target, const CompileOptions& call,
                           bool is_link) const {
  return {.host = setup_.host,
          .sources = std::move(sources),
          .goal = {.output = OutputOf(call.emit), .is_link = is_link},
          .layers = {call.defaults, target.attributes(), call.options}};
}

Result<std::shared_ptr<const CallPolicy>> Engine::Merge(const Layers& layers) {
  const Digest digest = DigestOfLayers(layers);
  std::shared_ptr<const CallPolicy> known;
  if (const std::scoped_lock lock(mutex_); policies_.contains(digest)) known = policies_[digest];
  if (known != nullptr && known->settings.OptionsFilesAreCurrent()) return known;

  Settings settings;
  for (const RawSettings& raw : {setup_.raw, AtLayer(layers.defaults, Layer::kHost),
                                 AtLayer(layers.target, Layer::kTarget, layers.folder),
                                 AtLayer(layers.call, Layer::kCall, layers.folder)}) {
    KILN_TRY(settings.Add(raw, setup_.table, setup_.home));
  }
  KILN_TRY(CallPolicy merged, CallPolicy::Create(setup_.table, std::move(settings)));
  for (const OptionSpec& spec : BuiltinOptions()) {
    if (spec.Is(kOfCompiler) && merged.policy.List(spec.name) != setup_.fixed.List(spec.name)) {
      return Invalid("{} (from {}) is fixed when a Compiler is created; set it there", spec.name,
                     merged.policy.Origin(spec.name));
    }
  }
  const std::scoped_lock lock(mutex_);
  if (policies_.size() >= kMostPolicies) policies_.clear();
  return policies_[digest] = std::make_shared<const CallPolicy>(std::move(merged));
}

Result<PreparedRequest> Engine::Prepare(Request request) {
  PreparedRequest prepared = {.request = std::move(request)};
  KILN_TRY(prepared.policy, Merge(prepared.request.layers));
  const CallPolicy& policy = *prepared.policy;
  if ((policy.embeds_folder || policy.HasRules() || prepared.request.goal.command) &&
      prepared.request.folder.empty()) {
    prepared.request.folder = CurrentFolder();
  }
  Goal& goal = prepared.request.goal;
  if (!goal.arch.empty()) {
    KILN_TRY(const Arch parsed, Arch::Parse(goal.arch));
    goal.arch = parsed.Name();
  } else if (prepared.policy->arch.empty()) {
    KILN_TRY(goal.arch, DeviceArch());
    goal.arch_is_of_device = true;
    prepared.driver_version = (*cu::Driver::Get())->version;
  } else {
    goal.arch = prepared.policy->arch;
  }
  return prepared;
}

Job Engine::JobFor(const Request& request, const CallPolicy& policy, const Caller& caller,
                   const Scheduler::Slot* slot) const {
  Job job = {.sources = request.sources.view(),
             .settings = policy.for_job,
             .goal = request.goal,
             .folder = request.folder,
             .may_wait = slot == nullptr || slot->may_wait,
             .is_background = caller.is_warming,
             .settled = request.settled,
             .ignores_paths = policy.cache_ignores_paths,
             .refuses_miss = policy.on_miss == CallPolicy::kRefuse && !caller.is_warming,
             .memory_limit = policy.memory_limit,
             .deadline = caller.deadline};
  job.deadline.timeout = policy.timeout;
  AddKey(setup_.tools, policy.key, policy.embeds_folder, job);
  if (!policy.dump_dir.empty()) {
    const Digest name = Hasher().Add(*job.key).Add(job.place).digest();
    job.dump_folder = Fmt("{}/{}-{}", policy.dump_dir, StemOf(job.Name()), name.Hex().substr(0, 8));
  }
  if (!policy.uses_cache) job.key.reset();

  return job;
}

Outcome Engine::Attempt(const PreparedRequest& prepared, const Caller& caller,
                        const Scheduler::Slot* slot) {
  const auto run = [&](const Request& request, const CallPolicy& policy) -> Outcome {
    Job job = JobFor(request, policy, caller, slot);
    Status status = CheckSizes(job.sources, policy);
    if (status && slot != nullptr && !setup_.worker_config.installation.is_isolated) {
      status = EnterFolder(job.folder, *slot);
    }
    if (status && caller.is_warming && !policy.uses_cache) {
      status = Invalid("it may not be stored: {}", policy.why_uncached);
    }
    Facts facts = {.is_refused = status && job.refuses_miss && !policy.uses_cache};
    if (!facts.is_refused) facts = status ? runner_.Run(job) : Facts::Failure(status.error());
    if (status && !policy.uses_cache)
      facts.miss_reason = "it may not be stored: " + policy.why_uncached;
    Verdict verdict = facts.ending == Ending::kBusy
                          ? Verdict()
                          : Judge(policy, host_facts_, job, facts, prepared.driver_version);
    return {std::move(job), std::move(facts), std::move(verdict)};
  };
  const CallPolicy& policy = *prepared.policy;
  if (!policy.HasRules() || prepared.request.sources.view().empty()) {
    return run(prepared.request, policy);
  }
  Outcome outcome = ApplyRules(prepared, run);
  outcome.job = JobFor(prepared.request, policy, caller, slot);
  if (caller.is_logged) NoteRules(policy, outcome.kernels, ledger_folders());
  return outcome;
}

LedgerFolders Engine::ledger_folders() const {
  return {setup_.session ? setup_.session->folder : "", disk_ != nullptr ? disk_->WorkDir() : ""};
}

void Engine::Log(const CallPolicy& policy, const Caller& caller, Outcome& outcome) const {
  if (!HasLog(policy) || !caller.is_logged) return;
  LogLine line = LogLineOf(outcome.job, outcome.facts, outcome.verdict);
  line.kernels = outcome.kernels;
  if (line.kernels.empty() && outcome.facts.ending == Ending::kDone) {
    const Artifact::Contents& contents = outcome.facts.record->contents;
    const Digest identity = IdentityOf(outcome.job.sources, outcome.job.goal, policy);
    line.kernels =
        KernelsOf(contents.image, contents.names, identity, policy).value_or(line.kernels);
  }
  line.EndAfter(
      std::chrono::duration<double>(Deadline::Clock::now() - caller.deadline.start).count());
  if (caller.process != 0) {
    line.pid = caller.process;
    line.thread = caller.thread;
  }
  // The session may have ended, and removed its folder.
  if (IsFile(setup_.session_log)) std::ignore = AppendToLog(setup_.session_log, line);
  if (policy.log_file.empty()) return;
  if (const Status status = AppendToLog(policy.log_file, line); !status) {
    outcome.verdict.warnings.push_back(Fmt("log_file (from {}) has no effect: {}",
                                           policy.policy.Origin(option::kLogFile),
                                           status.error().message));
  }
}

void Engine::Record(const CallPolicy& policy, RecordedRequest request, Outcome& outcome) {
  const Status status =
      recorder_.Add(policy.record_file, std::move(request), outcome.job, outcome.facts);
  if (status) return;
  outcome.verdict.warnings.push_back(Fmt("record_file (from {}) has no effect: {}",
                                         policy.policy.Origin(option::kRecordFile),
                                         status.error().message));
}

std::optional<Result<Artifact>> Engine::Run(const PreparedRequest& prepared, const Caller& caller,
                                            const Scheduler::Slot* slot) {
  Outcome outcome = Attempt(prepared, caller, slot);
  auto& [job, facts, verdict, kernels] = outcome;
  if (facts.ending == Ending::kBusy) return std::nullopt;
  if (!prepared.policy->record_file.empty() && facts.ending == Ending::kDone) {
    Record(*prepared.policy, RecordOf(prepared.request, setup_), outcome);
  }
  Log(*prepared.policy, caller, outcome);
  if (verdict.error) return verdict.ErrorWithWarnings();
  return Artifact({facts.record, &facts.record->contents}, facts.cache,
                  std::move(verdict.warnings));
}

}  // namespace kiln
