#include "kiln/codegen/workers/pool.h"

#include "kiln/support/channel.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kWatchInterval(20);
constexpr milliseconds kLongestStall(30'000);
// What earlier jobs left in a worker may take up one part in so many of a job's memory limit.
constexpr uint64_t kLeftOverParts = 8;
constexpr size_t kMostLastWords = 4096;

Error Cancelled() { return {ErrorCode::kCancelled, "the compile was cancelled"}; }

}  // namespace

struct WorkerPool::Worker {
  Channel channel;
  // After the channel, so that it dies first: a closed socket would tell it to clean up.
  Process process;
  Clock::time_point idle_since;
  StepNotice step;
  bool killed_from_outside = false;
  bool has_begun = false;    // With the current job.
  bool lacked_room = false;  // It passed the memory limit, much of it with earlier jobs' memory.

  bool is_used() const { return idle_since != Clock::time_point(); }

  // After an error the worker is of no more use.
  Result<JobResult> Run(const Job& job, const JobLimits& limits) {
    step = {"its start"};
    has_begun = false;
    const std::string name = job.sources.empty() ? "the list of backends" : job.sources[0].name;
    const auto start = Clock::now();
    bool alive = channel.Send(Encode(job)).ok();
    const uint64_t left_over = is_used() ? process.ResidentBytes() : 0;
    while (alive) {
      if (channel.WaitReadable(kWatchInterval)) {
        const Result<std::string> message = channel.Receive();
        Reply reply;
        alive = message && Decode(*message, reply);
        if (alive && reply.result) return std::move(*reply.result);
        if (alive && reply.notice) step = *reply.notice;
        has_begun = has_begun || alive;
      } else if (limits.interruption.Poll()) {
        return Cancelled();
      } else if (limits.time.count() > 0 && Clock::now() - start > limits.time) {
        return Fail(ErrorCode::kLimit, "{} took longer than timeout={} seconds on {}", step.backend,
                    static_cast<double>(limits.time.count()) / 1000, name);
      } else if (limits.memory > 0 && process.ResidentBytes() > limits.memory) {
        lacked_room = left_over > limits.memory / kLeftOverParts;
        return Fail(ErrorCode::kLimit, "{} used more than memory_limit={} on {}", step.backend,
                    ByteCount(limits.memory), name);
      }
    }
    const Process::Exit exit = process.Kill();
    killed_from_outside =
        Contains(exit.description, "SIGKILL") || Contains(exit.description, "SIGTERM");
    const std::string last_words(Trim(process.Output(kMostLastWords)));
    return Fail(ErrorCode::kCrashed, "the worker {} during {} on {}{}{}", exit.description,
                step.backend, name, last_words.empty() ? "" : ":\n", last_words);
  }
};

WorkerPool::WorkerPool(Config config) : config_(std::move(config)) {}

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  reaper_wakes_.notify_all();
  if (reaper_.joinable()) reaper_.join();
  // Signalled together, they give their memory back side by side.
  for (const auto& worker : idle_) worker->process.Signal();
  idle_.clear();
  RemoveTree(config_.hello.installation.temp_root);
}

JobResult WorkerPool::Run(Job& job, const JobLimits& limits) {
  while (true) {
    Result<std::unique_ptr<Worker>> acquired = Acquire(limits.interruption);
    if (!acquired) return {.error = acquired.error()};
    std::unique_ptr<Worker> worker = std::move(*acquired);
    Result<JobResult> result = worker->Run(job, limits);
    const bool crashed =
        !result && result.error().code == ErrorCode::kCrashed && !worker->killed_from_outside;
    const bool blames_file = crashed && worker->step.trusts_work_file && !job.work_dir.empty();
    if (blames_file) job.work_dir.clear();
    const bool try_another = crashed && !blames_file && worker->step.has_fallback &&
                             !Contains(job.crashed, worker->step.backend);
    if (try_another) job.crashed.push_back(worker->step.backend);
    // One that was killed while idle may have looked alive still.
    const bool was_dead = !result && result.error().code == ErrorCode::kCrashed &&
                          !worker->has_begun && worker->is_used();
    const bool lacked_room = worker->lacked_room;
    // A library may be unsound after a failure: nvJitLink 13.0 crashes in the next LTO link.
    if (!result || (result->error && !result->busy)) worker.reset();
    Release(std::move(worker));
    if (result) return std::move(*result);
    if (!blames_file && !try_another && !was_dead && !lacked_room) return {.error = result.error()};
  }
}

Result<std::unique_ptr<WorkerPool::Worker>> WorkerPool::Acquire(const Interruption& interruption) {
  {
    std::unique_lock lock(mutex_);
    while (!freed_.wait_for(lock, kWatchInterval, [&] { return busy_ < config_.size; })) {
      lock.unlock();
      if (interruption.Poll()) return Cancelled();
      lock.lock();
    }
    ++busy_;
    while (!idle_.empty()) {
      std::unique_ptr<Worker> worker = std::move(idle_.back());
      idle_.pop_back();
      if (!worker->channel.WaitClosed(milliseconds(0))) return worker;
    }
  }
  Result<std::unique_ptr<Worker>> worker = Start();
  if (!worker) Release(nullptr);
  return worker;
}

Result<std::unique_ptr<WorkerPool::Worker>> WorkerPool::Start() const {
  if (!config_.program) return config_.program.error();
  KILN_TRY(auto ends, Channel::Pair());
  KILN_TRY(Process process, Process::Spawn({.arguments = {*config_.program},
                                            .environment = config_.environment,
                                            .pass = &ends.second.socket(),
                                            .own_group = true}));
  auto worker = std::make_unique<Worker>(Worker{std::move(ends.first), std::move(process)});
  worker->channel.LimitStalls(kLongestStall);
  // If it has died already, the job finds that out, along with the reason.
  std::ignore = worker->channel.Send(Encode(config_.hello));
  return worker;
}

void WorkerPool::Release(std::unique_ptr<Worker> worker) {
  const std::scoped_lock lock(mutex_);
  --busy_;
  if (worker != nullptr) {
    worker->idle_since = Clock::now();
    idle_.push_back(std::move(worker));
    if (!reaper_.joinable()) {
      if (auto thread = StartThread([this] { EndIdleWorkers(); })) reaper_ = std::move(*thread);
    }
  }
  // With no worker left, nobody would remove it if the host were killed.
  if (busy_ == 0 && idle_.empty()) RemoveTree(config_.hello.installation.temp_root);
  freed_.notify_one();
}

void WorkerPool::EndIdleWorkers() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const auto now = Clock::now();
    const size_t ended = std::erase_if(
        idle_, [&](const auto& worker) { return now - worker->idle_since >= config_.idle_time; });
    if (ended > 0 && busy_ == 0 && idle_.empty()) RemoveTree(config_.hello.installation.temp_root);
    const auto oldest = idle_.empty() ? now : idle_.front()->idle_since;
    reaper_wakes_.wait_until(lock, std::max(oldest + config_.idle_time, now + kWatchInterval));
  }
}

}  // namespace kiln
