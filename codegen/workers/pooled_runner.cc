#include "kiln/codegen/workers/pooled_runner.h"

#include <algorithm>
#include <csignal>

#include "kiln/codegen/sockets/channel.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kWatchInterval(20);
// A worker that stops for this long within a message is taken for dead.
constexpr milliseconds kLongestStall(30'000);
// A job that passes a memory limit gets another worker if earlier jobs left over 1/8 of the memory.
constexpr uint64_t kLeftOverParts = 8;
constexpr size_t kMostLastWords = 4096;

// What it takes to start a worker and to open the driver. An outside plugin may read any variable.
Environment WorkerEnvironment(const Installation& installation) {
  Environment environment;
  for (const std::string& entry : installation.variables) {
    const std::string name = entry.substr(0, entry.find('='));
    if (!installation.plugins.empty() || name.ends_with("SAN_OPTIONS") ||
        IsOneOf(name, "LD_LIBRARY_PATH LD_PRELOAD TMPDIR CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER")) {
      environment.emplace(name, entry.substr(name.size() + 1));
    }
  }
  return environment;
}

// Why a worker gave no facts.
enum class Loss : uint8_t {
  kNone,
  kCrashed,
  kKilled,         // From outside, or by its host for a timeout or a stop.
  kOutOfMemory,    // Its host killed it for a memory limit, or the kernel may have.
  kWasDead,        // It was killed while idle, and looked alive still.
  kHeldOldMemory,  // It passed the memory limit, much of it with earlier jobs' memory.
};

struct Attempt {
  Facts facts;
  Loss loss = Loss::kNone;
  StepNotice last_step;
};

// Whether to try again in another worker. If so, it changes the job to avoid the cause.
bool PrepareRetry(const Attempt& attempt, Job& job) {
  if (attempt.loss == Loss::kWasDead || attempt.loss == Loss::kHeldOldMemory) return true;
  if (attempt.loss != Loss::kCrashed && attempt.loss != Loss::kOutOfMemory) return false;
  const StepNotice& step = attempt.last_step;
  if (step.takes_shortcut && !std::exchange(job.shortcut_failed, true)) return true;
  if (attempt.loss != Loss::kCrashed) return false;
  if (step.uses_work_file && !job.work_dir.empty()) {
    job.work_dir.clear();
    return true;
  }
  if (!step.has_fallback || Contains(job.crashed, step.backend)) return false;
  job.crashed.push_back(step.backend);
  return true;
}

// Empty unless a worker that holds `resident` bytes must be stopped.
std::string PassedLimit(uint64_t resident, const Job& job,
                        const std::optional<ContainerMemory>& container) {
  if (job.memory_limit > 0 && resident > job.memory_limit) {
    return Fmt("used more than memory_limit={}", ByteCount(job.memory_limit));
  }
  // A container that runs out of memory may be killed whole. A worker is stopped once another
  // quarter of its size would not fit, so the largest goes first.
  if (container && std::max(container->Used(), resident) + (resident / 4) > container->limit()) {
    return Fmt("took {}, and would have passed the container's memory limit of {}",
               ByteCount(resident), ByteCount(container->limit()));
  }
  return "";
}

}  // namespace

struct PooledRunner::Worker {
  Channel channel;
  // After the channel, so that it dies first: a closed socket would tell it to clean up.
  Process process;
  Digest kind;
  Clock::time_point idle_since;

  bool is_used() const { return idle_since != Clock::time_point(); }

  // After a loss the worker is of no more use.
  Attempt Run(const Job& job, const Strings& variables,
              const std::optional<ContainerMemory>& container) {
    StepNotice step = {"its start"};
    const auto lose = [&](Loss loss, Error error) {
      return Attempt{Facts::Failure(std::move(error)), loss, step};
    };
    bool has_begun = false;
    const std::string encoded = EncodeJob(job);
    bool alive = channel.Send(Encode(Assignment{variables, encoded})).ok();
    const uint64_t left_over = is_used() ? process.ResidentBytes() : 0;
    while (alive) {
      if (channel.WaitReadable(kWatchInterval)) {
        const Result<std::string> message = channel.Receive();
        Reply reply;
        alive = message && Decode(*message, reply);
        has_begun = has_begun || alive;
        if (alive && reply.notice) {
          step = *reply.notice;
          continue;
        }
        Attempt attempt;
        alive = alive && DecodeFacts(reply.facts, attempt.facts);
        if (alive) return attempt;
      } else if (job.deadline.Poll()) {
        return lose(Loss::kKilled, job.Interrupted(step.backend));
      } else if (job.memory_limit > 0 || container) {
        const uint64_t resident = process.ResidentBytes();
        const std::string passed = PassedLimit(resident, job, container);
        if (passed.empty()) continue;
        return lose(
            left_over > resident / kLeftOverParts ? Loss::kHeldOldMemory : Loss::kOutOfMemory,
            Fail(ErrorCode::kLimit, "{} {} on {}", step.backend, passed, job.Name()));
      }
    }
    const Process::Exit exit = process.Kill();
    const std::string last_words(Trim(process.Output(kMostLastWords)));
    Loss loss = exit.signal == SIGTERM ? Loss::kKilled : Loss::kCrashed;
    if (exit.signal == SIGKILL) loss = Loss::kOutOfMemory;
    if (is_used() && !has_begun) loss = Loss::kWasDead;
    return lose(loss,
                Fail(ErrorCode::kCrashed, "the worker {} during {} on {}{}{}", exit.description,
                     step.backend, job.Name(), last_words.empty() ? "" : ":\n", last_words));
  }
};

PooledRunner::PooledRunner(Config config) : config_(std::move(config)) {}

PooledRunner::~PooledRunner() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  reaper_wakes_.notify_all();
  if (reaper_.joinable()) reaper_.join();
  // Signalled together, they give their memory back side by side.
  for (const auto& worker : idle_) worker->process.Signal();
  idle_.clear();
  RemoveTree(config_.worker_config.installation.temp_root);
}

Facts PooledRunner::Run(Job job) {
  if (!config_.program) return Facts::Failure(config_.program.error());
  return RunFor(*config_.program, config_.worker_config, std::move(job));
}

Facts PooledRunner::RunFor(const std::string& program, WorkerConfig worker_config, Job job) {
  Installation& installation = worker_config.installation;
  worker_config.host = config_.worker_config.host;
  installation.temp_root = config_.worker_config.installation.temp_root;
  Hasher kind;
  kind.Add(Encode(program, installation.fingerprint, installation.toolkit, installation.plugins));
  for (const auto& [name, value] : WorkerEnvironment(installation)) kind.Add(name).Add(value);
  const Needs needs = {program, worker_config, kind.digest()};

  if (job.folder.empty()) job.folder = CurrentFolder();
  if (job.work_dir.empty()) job.work_dir = config_.worker_config.installation.temp_root + "/work";
  while (true) {
    if (job.deadline.HasPassed()) return Facts::Failure(job.Interrupted("waiting for its turn"));
    Result<std::unique_ptr<Worker>> worker = Acquire(needs, job);
    if (!worker) return Facts::Failure(worker.error());
    Attempt attempt = (*worker)->Run(job, installation.variables, config_.container);
    if (attempt.loss != Loss::kNone || attempt.facts.spoiled_worker) worker->reset();
    Release(std::move(*worker), job);
    if (!PrepareRetry(attempt, job)) return std::move(attempt.facts);
  }
}

Result<std::unique_ptr<PooledRunner::Worker>> PooledRunner::Acquire(const Needs& needs,
                                                                    const Job& job) {
  {
    // A program's own job never waits for those that only warm the cache.
    const auto has_room = [&] {
      return busy_ - (job.is_background ? 0 : busy_in_background_) < config_.size;
    };
    std::unique_lock lock(mutex_);
    while (!freed_.wait_for(lock, kWatchInterval, has_room)) {
      lock.unlock();
      if (job.deadline.Poll()) return job.Interrupted("waiting for a worker");
      lock.lock();
    }
    ++busy_;
    busy_in_background_ += job.is_background ? 1 : 0;
    for (auto place = idle_.end(); place != idle_.begin();) {
      if ((*--place)->kind != needs.kind) continue;
      std::unique_ptr<Worker> worker = std::move(*place);
      place = idle_.erase(place);
      if (!worker->channel.WaitClosed(milliseconds(0))) return worker;
    }
    if (busy_ + idle_.size() > config_.size && !idle_.empty()) idle_.erase(idle_.begin());
  }
  Result<std::unique_ptr<Worker>> worker = Start(needs);
  if (!worker) Release(nullptr, job);
  return worker;
}

Result<std::unique_ptr<PooledRunner::Worker>> PooledRunner::Start(const Needs& needs) {
  KILN_TRY(auto ends, Channel::Pair());
  KILN_TRY(Process process,
           Process::Spawn({.arguments = {needs.program},
                           .environment = WorkerEnvironment(needs.worker_config.installation),
                           .pass = &ends.second.socket(),
                           .own_group = true}));
  auto worker =
      std::make_unique<Worker>(Worker{std::move(ends.first), std::move(process), needs.kind});
  worker->channel.LimitStalls(kLongestStall);
  // If it has died already, the job finds that out, along with the reason.
  std::ignore = worker->channel.Send(Encode(needs.worker_config));
  return worker;
}

void PooledRunner::Release(std::unique_ptr<Worker> worker, const Job& job) {
  const std::scoped_lock lock(mutex_);
  --busy_;
  busy_in_background_ -= job.is_background ? 1 : 0;
  if (worker != nullptr) {
    worker->idle_since = Clock::now();
    idle_.push_back(std::move(worker));
    if (!reaper_.joinable()) {
      if (auto thread = StartThread([this] { EndIdleWorkers(); })) reaper_ = std::move(*thread);
    }
  }
  // With no worker left, nobody would remove it if the host were killed.
  if (busy_ == 0 && idle_.empty()) RemoveTree(config_.worker_config.installation.temp_root);
  freed_.notify_all();
}

void PooledRunner::EndIdleWorkers() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const auto now = Clock::now();
    const size_t ended = std::erase_if(
        idle_, [&](const auto& worker) { return now - worker->idle_since >= config_.idle_time; });
    if (ended > 0 && busy_ == 0 && idle_.empty())
      RemoveTree(config_.worker_config.installation.temp_root);
    const auto oldest = idle_.empty() ? now : idle_.front()->idle_since;
    reaper_wakes_.wait_until(lock, std::max(oldest + config_.idle_time, now + kWatchInterval));
  }
}

}  // namespace kiln
