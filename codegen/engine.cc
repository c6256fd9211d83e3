#include "kiln/codegen/engine.h"

#include <algorithm>

#include "kiln/codegen/routing/run_job.h"
#include "kiln/support/arch.h"
#include "kiln/support/driver.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMostPolicies = 256;
// After this, whoever is compiling the same request is taken to be stuck.
constexpr milliseconds kLongestWaitForOthers(120'000);

milliseconds Duration(const Policy& policy, const char* option) {
  return milliseconds(policy.Integer(option).value_or(0));
}

WorkerPool::Config PoolConfig(const Setup& setup) {
  Environment environment = setup.environment;
  std::erase_if(environment, [](const auto& entry) { return entry.first.starts_with("KILN_"); });
  return {setup.worker, setup.hello, std::move(environment), setup.workers,
          Duration(setup.fixed, "idle_timeout")};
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

Result<Artifact> Deliver(const std::shared_ptr<const Outcome>& outcome, const CallPolicy& policy,
                         CacheStatus status, Strings warnings) {
  const Strings unhonoured = policy.Unhonoured(*outcome);
  if (policy.strict && !unhonoured.empty()) {
    return Invalid("{}\nThat is an error under strict=true (from {})", Join(unhonoured, "\n"),
                   policy.policy.Origin("strict"));
  }
  Append(warnings, policy.settings.warnings);
  Append(warnings, unhonoured);
  for (const Outcome::Excuse& excuse : outcome->excuses) {
    if (excuse.option.empty()) warnings.push_back(excuse.text);
  }
  return Artifact({outcome, &outcome->contents}, status, std::move(warnings));
}

}  // namespace

Engine::Engine(Setup setup)
    : setup_(std::move(setup)),
      cache_(setup_.fixed.Integer("memory_cache_size").value_or(0), OpenStores()),
      pool_(PoolConfig(setup_)),
      scheduler_(setup_.workers) {}

Result<std::unique_ptr<Engine>> Engine::Create(Setup setup) {
  auto engine = std::make_unique<Engine>(std::move(setup));
  if (!engine->setup_.hello.installation.plugins.empty()) KILN_TRY(engine->AddPluginOptions());
  KILN_TRY(engine->setup_.Resolve());
  return engine;
}

std::vector<Store*> Engine::OpenStores() {
  const Policy& fixed = setup_.fixed;
  std::vector<Store*> stores;
  const int64_t capacity = fixed.Integer("cache_size").value_or(0);
  if (capacity > 0 && !setup_.cache_dir.empty()) {
    disk_ = std::make_unique<DiskStore>(setup_.cache_dir, capacity, !fixed.IsSet("cache_dir"));
    stores.push_back(disk_.get());
  }
  if (!fixed.IsSet("cache_url")) return stores;
  Result<std::unique_ptr<Store>> remote =
      &OpenRemoteStore != nullptr
          ? OpenRemoteStore(fixed.Text("cache_url"), Duration(fixed, "cache_timeout"))
          : Error{ErrorCode::kUnsupported, "this program is linked without @kiln//:redis"};
  if (remote) {
    remote_ = std::move(*remote);
    stores.push_back(remote_.get());
  } else {
    standing_warnings_.push_back(Fmt("cache_url (from {}) has no effect: {}",
                                     fixed.Origin("cache_url"), remote.error().message));
  }
  return stores;
}

// The answer is cached, so that a hit starts no worker and loads no plugin.
Status Engine::AddPluginOptions() {
  const Digest key = Hasher().Add("options").Add(kProtocolVersion).Add(setup_.fingerprint).digest();
  const bool uses_disk = disk_ != nullptr && setup_.fixed.Bool("cache");
  const auto stored = uses_disk ? disk_->Get(key) : std::optional<std::string>();
  const auto sealed = stored && *stored ? Unseal(**stored) : std::nullopt;
  std::vector<OptionSpec> specs;
  if (!sealed || !Decode(*sealed, specs)) {
    specs.clear();
    KILN_TRY(const std::vector<BackendInfo> backends, Backends());
    for (const BackendInfo& backend : backends) {
      specs.insert(specs.end(), backend.options.begin(), backend.options.end());
    }
    if (uses_disk) std::ignore = disk_->Put(key, Seal(Encode(specs)));
  }
  for (OptionSpec& spec : specs) KILN_TRY(setup_.table.Add(std::move(spec)));
  return {};
}

Result<std::vector<BackendInfo>> Engine::Backends() {
  JobResult result = Execute({}, setup_.fixed, {});
  if (result.error) return *result.error;
  return std::move(result.backends);
}

Result<std::shared_ptr<const CallPolicy>> Engine::Merge(const Target& target,
                                                        const CompileOptions& options) {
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
  if (const std::scoped_lock lock(mutex_); policies_.contains(hasher.digest())) {
    return policies_[hasher.digest()];
  }

  Settings settings = setup_.settings;
  Append(settings.warnings, standing_warnings_);
  const std::string home = Variable(setup_.environment, "HOME");
  KILN_TRY(settings.Add(AtLayer(options.defaults, Layer::kHost), setup_.table, home));
  KILN_TRY(settings.Add(AtLayer(target.attributes(), Layer::kTarget), setup_.table, home));
  KILN_TRY(settings.Add(AtLayer(options.options, Layer::kCall), setup_.table, home));
  KILN_TRY(CallPolicy merged, CallPolicy::Create(setup_.table, std::move(settings)));
  for (const OptionSpec& spec : BuiltinOptions()) {
    if (spec.Is(kOfCompiler) && merged.policy.List(spec.name) != setup_.fixed.List(spec.name)) {
      return Invalid("{} (from {}) is fixed when a Compiler is created; set it there", spec.name,
                     merged.policy.Origin(spec.name));
    }
  }
  const std::scoped_lock lock(mutex_);
  if (policies_.size() >= kMostPolicies) policies_.clear();
  return policies_[hasher.digest()] = std::make_shared<const CallPolicy>(std::move(merged));
}

Result<Engine::Call> Engine::Prepare(const Target& target, const CompileOptions& options,
                                     bool is_link, const std::string& arch) {
  Call call = {.goal = {.output = OutputOf(options.emit), .is_link = is_link},
               .interruption = {options.stop}};
  KILN_TRY(call.policy, Merge(target, options));
  if (!arch.empty()) {
    KILN_TRY(const Arch parsed, Arch::Parse(arch));
    call.goal.arch = parsed.Name();
  } else if (call.policy->arch.empty()) {
    KILN_TRY(call.goal.arch, DeviceArch());
    call.goal.arch_is_of_device = true;
  } else {
    call.goal.arch = call.policy->arch;
  }
  return call;
}

Job Engine::MakeJob(const Call& call, std::span<const Source> sources, bool may_wait) {
  const Policy& policy = call.policy->policy;
  Job job = {.sources = {sources.begin(), sources.end()},
             .settings = call.policy->settings.list,
             .arch = call.goal.arch,
             .arch_is_of_device = call.goal.arch_is_of_device,
             .output = call.goal.output,
             .is_link = call.goal.is_link,
             .folder = CurrentFolder(),
             .may_wait = may_wait};
  std::erase_if(job.settings,
                [&](const Setting& s) { return setup_.table.Find(s.name)->Is(kSecret); });
  if (policy.IsSet("dump_dir")) {
    const Digest key = CacheKey(setup_.fingerprint, *call.policy, call.goal, sources);
    job.dump_folder =
        Fmt("{}/{}-{}", policy.Text("dump_dir"), StemOf(sources[0].name), key.Hex().substr(0, 8));
  }
  if (policy.Text("isolation") == "none") return job;
  if (call.policy->uses_cache && disk_ != nullptr) job.work_dir = disk_->WorkDir();
  job.work_dir_lasts = !job.work_dir.empty();
  if (job.work_dir.empty()) job.work_dir = setup_.hello.installation.temp_root + "/work";
  return job;
}

JobResult Engine::Execute(Job job, const Policy& policy, const Interruption& interruption) {
  if (policy.Text("isolation") != "none") {
    const auto memory = static_cast<uint64_t>(policy.Integer("memory_limit").value_or(0));
    return pool_.Run(job, {Duration(policy, "timeout"), memory, interruption});
  }
  std::call_once(registry_once_,
                 [&] { registry_status_ = registry_.emplace(setup_.hello.installation).Load(); });
  if (!registry_status_) return {.error = registry_status_.error()};
  return RunJob(std::move(job), {*registry_});
}

std::optional<Result<Artifact>> Engine::Run(const Call& call, std::span<const Source> sources,
                                            bool may_wait, std::vector<Explanation::Step>* steps) {
  const CallPolicy& policy = *call.policy;
  KILN_TRY(CheckSizes(sources, policy));
  const Digest key = CacheKey(setup_.fingerprint, policy, call.goal, sources);
  Strings warnings;
  // Equal requests compile once: whoever does not get the claim waits for the entry.
  std::optional<std::vector<Store::Claim>> claim;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  for (milliseconds pause(1); policy.uses_cache;) {
    if (const std::shared_ptr<const Entry> entry = cache_.Find(key, warnings)) {
      if (steps != nullptr) *steps = entry->outcome.steps;
      return Deliver({entry, &entry->outcome}, policy, CacheStatus::kHit, std::move(warnings));
    }
    if (claim || call.interruption.stop.stop_requested()) break;
    if (!deadline) deadline = std::chrono::steady_clock::now() + kLongestWaitForOthers;
    if (std::chrono::steady_clock::now() > deadline) break;
    // With the claim in hand, one more look: its last holder may just have finished.
    claim = cache_.TryClaim(key, warnings);
    if (claim) continue;
    if (!may_wait && warnings.empty()) return std::nullopt;
    if (call.interruption.Poll()) break;
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 2, milliseconds(16));
  }
  if (call.interruption.stop.stop_requested())
    return Error{ErrorCode::kCancelled, "the compile was cancelled"};

  // A warning must reach the caller, so a request that holds one does not step aside.
  Job job = MakeJob(call, sources, may_wait || !warnings.empty());
  const bool may_have_grown = job.work_dir_lasts;
  const std::string dump_folder = job.dump_folder;
  JobResult result = Execute(std::move(job), policy.policy, call.interruption);
  if (result.busy) return std::nullopt;
  if (steps != nullptr) *steps = result.outcome.steps;
  if (!result.error && result.cacheable && policy.uses_cache) {
    cache_.Add(key, result, warnings);
  } else if (may_have_grown) {
    disk_->CountWorkFiles();
  }
  if (result.error) {
    if (!dump_folder.empty()) {
      result.error->message += "\nThe reproducer is in " + dump_folder;
    } else if (result.error->code == ErrorCode::kCrashed) {
      result.error->message += "\nSet dump_dir to keep a reproducer";
    }
    return *result.error;
  }
  return Deliver(std::make_shared<const Outcome>(std::move(result.outcome)), policy,
                 policy.uses_cache ? CacheStatus::kMiss : CacheStatus::kOff, std::move(warnings));
}

}  // namespace kiln
