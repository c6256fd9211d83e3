#include "kiln/codegen/engine.h"

#include <algorithm>

#include "kiln/codegen/execute/local_runner.h"
#include "kiln/codegen/request/explain.h"
#include "kiln/codegen/workers/shared_pool.h"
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
  if (!setup.hello.installation.is_isolated) {
    return std::make_unique<LocalRunner>(setup.hello.installation);
  }
  if (setup.session.empty()) return std::make_unique<PooledRunner>(setup.PoolConfig());
  return std::make_unique<SharedPoolRunner>(setup.session, setup.PoolConfig());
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
Status EnterFolder(const std::string& folder, const Scheduler::Turn& turn) {
  if (turn.owns_folder) return ChangeFolder(folder.empty() ? "/" : folder);
  if (CurrentFolder() == folder) return {};
  return Fail(ErrorCode::kUnsupported,
              "the working folder has changed since the call in {}, and this sandbox cannot give a "
              "thread its own; use isolation=process",
              folder);
}

Digest DigestOfLayers(const Target& target, const CompileOptions& options) {
  Hasher hasher;
  for (const Options* layer : {&options.defaults, &target.attributes(), &options.options}) {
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

}  // namespace

Engine::Engine(Setup setup)
    : setup_(std::move(setup)),
      surroundings_{{},
                    setup_.hello.installation.toolkit.root,
                    setup_.hello.installation.toolkit.Version(),
                    !setup_.hello.installation.ir_plugin.empty(),
                    setup_.hello.installation.toolkit.empty_homes},
      executor_(MakeExecutor(setup_)),
      runner_(OpenStores(), *executor_),
      scheduler_(setup_.workers) {
  surroundings_.overrides_isolation =
      setup_.hello.installation.is_isolated && setup_.fixed.Get(option::kIsolation) == "none";
  for (const auto& [name, value] : setup_.environment) {
    if (!value.empty()) surroundings_.variables.emplace(name, value);
  }
}

Result<std::unique_ptr<Engine>> Engine::Create(Setup setup) {
  auto engine = std::make_unique<Engine>(std::move(setup));
  if (!engine->setup_.hello.installation.plugins.empty()) {
    // From the cache, so that a hit starts no worker and loads no plugin.
    KILN_TRY(const std::vector<BackendFacts> backends,
             engine->Backends(/*from_cache=*/engine->setup_.fixed.Get(option::kCache)));
    for (const BackendFacts& backend : backends) {
      for (const OptionSpec& spec : backend.declaration.options)
        KILN_TRY(engine->setup_.table.Add(spec));
    }
  }
  KILN_TRY(engine->Merge({}, {}));
  return engine;
}

Result<std::unique_ptr<Store>> Engine::OpenRemote() const {
  const Policy& fixed = setup_.fixed;
  if (!fixed.IsSet(option::kCacheUrl)) return std::unique_ptr<Store>();
  if (&OpenRemoteStore == nullptr) {
    return Error{ErrorCode::kUnsupported, "this program is linked without @kiln//:redis"};
  }
  return OpenRemoteStore(fixed.Get(option::kCacheUrl), Duration(fixed, option::kCacheTimeout));
}

CachingRunner::Config Engine::OpenStores() {
  const Policy& fixed = setup_.fixed;
  const int64_t capacity = fixed.Get(option::kCacheSize).value_or(0);
  if (capacity > 0 && !setup_.cache_dir.empty()) {
    disk_ =
        std::make_unique<DiskStore>(setup_.cache_dir, capacity, !fixed.IsSet(option::kCacheDir));
  }
  if (Result<std::unique_ptr<Store>> remote = OpenRemote()) {
    remote_ = std::move(*remote);
  } else {
    surroundings_.remote_cache = remote.error();
  }
  return {static_cast<uint64_t>(fixed.Get(option::kMemoryCacheSize).value_or(0)), disk_.get(),
          remote_.get(), setup_.hello.installation.variables};
}

Result<std::vector<BackendFacts>> Engine::Backends(bool from_cache) {
  Job job = {.patience = {Duration(setup_.fixed, option::kTimeout), Patience::Clock::now()}};
  if (from_cache)
    job.key = Hasher().Add("backends").Add(kEncodingVersion).Add(setup_.fingerprint).digest();
  const Facts facts = runner_.Run(std::move(job));
  if (facts.ending != Ending::kDone) return facts.error;
  return facts.record->backends;
}

Result<std::shared_ptr<const CallPolicy>> Engine::Merge(const Target& target,
                                                        const CompileOptions& options) {
  const Digest layers = DigestOfLayers(target, options);
  std::shared_ptr<const CallPolicy> known;
  if (const std::scoped_lock lock(mutex_); policies_.contains(layers)) known = policies_[layers];
  if (known != nullptr && known->settings.OptionsFilesAreCurrent()) return known;

  Settings settings;
  const std::string home = Variable(setup_.environment, "HOME");
  for (const RawSettings& raw :
       {setup_.raw, AtLayer(options.defaults, Layer::kHost),
        AtLayer(target.attributes(), Layer::kTarget), AtLayer(options.options, Layer::kCall)}) {
    KILN_TRY(settings.Add(raw, setup_.table, home));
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
  return policies_[layers] = std::make_shared<const CallPolicy>(std::move(merged));
}

Result<Engine::Call> Engine::Prepare(const Target& target, const CompileOptions& options,
                                     bool is_link, const std::string& arch) {
  Call call = {.goal = {.output = OutputOf(options.emit), .is_link = is_link},
               .patience = {.start = Patience::Clock::now(), .stop = options.stop}};
  KILN_TRY(call.policy, Merge(target, options));
  if (call.policy->embeds_folder) call.folder = CurrentFolder();
  call.patience.timeout = call.policy->timeout;
  if (!arch.empty()) {
    KILN_TRY(const Arch parsed, Arch::Parse(arch));
    call.goal.arch = parsed.Name();
  } else if (call.policy->arch.empty()) {
    KILN_TRY(call.goal.arch, DeviceArch());
    call.goal.arch_is_of_device = true;
    call.driver_version = (*cu::Driver::Get())->version;
  } else {
    call.goal.arch = call.policy->arch;
  }
  return call;
}

Job Engine::MakeJob(const Call& call, std::span<const Source> sources) const {
  const CallPolicy& policy = *call.policy;
  Job job = {.sources = sources,
             .settings = policy.for_job,
             .goal = call.goal,
             .folder = call.folder,
             .memory_limit = policy.memory_limit,
             .patience = call.patience};
  const Digest key = policy.KeyOf(setup_.fingerprint, job);
  if (policy.uses_cache) job.key = key;
  if (!policy.dump_dir.empty()) {
    job.dump_folder = Fmt("{}/{}-{}", policy.dump_dir, StemOf(job.Name()), key.Hex().substr(0, 8));
  }
  return job;
}

Facts Engine::RunJob(const CallPolicy& policy, const Job& job, const Scheduler::Turn* turn) {
  Status status = CheckSizes(job.sources, policy);
  if (status && turn != nullptr && !setup_.hello.installation.is_isolated) {
    status = EnterFolder(job.folder, *turn);
  }
  return status ? runner_.Run(job) : Facts::Failure(status.error());
}

Engine::Outcome Engine::Attempt(const Call& call, std::span<const Source> sources,
                                const Scheduler::Turn* turn) {
  Job job = MakeJob(call, sources);
  job.may_wait = turn == nullptr || turn->may_wait;
  Facts facts = RunJob(*call.policy, job, turn);
  JobReport report = facts.ending == Ending::kBusy
                         ? JobReport()
                         : ReportOn(*call.policy, surroundings_, job, facts, call.driver_version);
  return {std::move(job), std::move(facts), std::move(report)};
}

Result<Artifact> Engine::Conclude(const Call& call, Outcome outcome) const {
  auto& [job, facts, report] = outcome;
  if (!call.policy->log_file.empty() || !setup_.session_log.empty()) {
    LogLine line = LogLineOf(job, facts, report);
    line.EndAfter(
        std::chrono::duration<double>(Patience::Clock::now() - call.patience.start).count());
    if (auto warning = Log(*call.policy, line)) report.warnings.push_back(std::move(*warning));
  }
  if (report.error) return report.ErrorWithWarnings();
  return Artifact({facts.record, &facts.record->contents}, facts.cache, std::move(report.warnings));
}

std::optional<std::string> Engine::Log(const CallPolicy& policy, const LogLine& line) const {
  // The session may have ended, and removed its folder.
  if (IsFile(setup_.session_log)) std::ignore = AppendToLog(setup_.session_log, line);
  const Status status = policy.log_file.empty() ? Status() : AppendToLog(policy.log_file, line);
  if (status) return std::nullopt;
  return Fmt("log_file (from {}) has no effect: {}", policy.policy.Origin(option::kLogFile),
             status.error().message);
}

std::optional<Result<Artifact>> Engine::Run(const Call& call, std::span<const Source> sources,
                                            const Scheduler::Turn* turn) {
  Outcome outcome = Attempt(call, sources, turn);
  if (outcome.facts.ending == Ending::kBusy) return std::nullopt;
  return Conclude(call, std::move(outcome));
}

Explanation Engine::Explain(const Call& call, std::span<const Source> sources) {
  Outcome outcome = Attempt(call, sources);
  return ExplanationOf(*call.policy, outcome.facts, std::move(outcome.report));
}

}  // namespace kiln
