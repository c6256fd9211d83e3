// The inside of a Compiler: merges a call's policy, and takes its job through the runners.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "kiln/codegen/cache/caching_runner.h"
#include "kiln/codegen/compiler.h"
#include "kiln/codegen/request/log_line.h"
#include "kiln/codegen/scheduler.h"
#include "kiln/codegen/setup.h"

namespace kiln {

// Thread-safe. It belongs to one process: a forked child gets a new one.
class Engine {
 public:
  // All of a job but its sources, as it was when the host called.
  struct Call {
    std::shared_ptr<const CallPolicy> policy;
    Goal goal;
    std::string folder;  // As in `Job`. A call that runs on another thread must fill it in.
    Patience patience;
    int driver_version = 0;  // Known only where the arch is the device's.
  };

  static Result<std::unique_ptr<Engine>> Create(Setup setup);
  static Engine& Of(const Compiler& compiler);
  // The table of `setup` has the plugins' options already.
  explicit Engine(Setup setup);

  // Merges the policy and settles the arch. `arch`, if not empty, beats the policy's.
  Result<Call> Prepare(const Target& target, const CompileOptions& options, bool is_link,
                       const std::string& arch = "");
  // Empty if another is doing work that it needs and the `turn` may not wait. Without a `turn`, it
  // runs on the host's own thread.
  std::optional<Result<Artifact>> Run(const Call& call, std::span<const Source> sources,
                                      const Scheduler::Turn* turn = nullptr);
  // A job's facts and what the user is to be told of them. `Run` is `Attempt`, then `Conclude`.
  struct Outcome {
    Job job;
    Facts facts;
    JobReport report;
  };
  Outcome Attempt(const Call& call, std::span<const Source> sources,
                  const Scheduler::Turn* turn = nullptr);
  // Writes the request's line of the log.
  Result<Artifact> Conclude(const Call& call, Outcome outcome) const;
  // Gives a warning if the line cannot be written.
  std::optional<std::string> Log(const CallPolicy& policy, const LogLine& line) const;
  Result<std::shared_ptr<const CallPolicy>> Merge(const Target& target,
                                                  const CompileOptions& options);
  Explanation Explain(const Call& call, std::span<const Source> sources);
  Result<std::vector<BackendFacts>> Backends(bool from_cache = false);

  const Setup& setup() const { return setup_; }
  Scheduler& scheduler() { return scheduler_; }
  // A new connection to what `cache_url` names. Null if that is not set.
  Result<std::unique_ptr<Store>> OpenRemote() const;
  DiskStore* disk() { return disk_.get(); }  // Null if that tier is off.

 private:
  CachingRunner::Config OpenStores();
  Job MakeJob(const Call& call, std::span<const Source> sources) const;
  Facts RunJob(const CallPolicy& policy, const Job& job, const Scheduler::Turn* turn);

  Setup setup_;
  Surroundings surroundings_;
  std::unique_ptr<DiskStore> disk_;
  std::unique_ptr<Store> remote_;
  std::unique_ptr<JobRunner> executor_;  // A pool of workers, or the host's own process.
  CachingRunner runner_;

  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const CallPolicy>, Digest::Bucket> policies_;

  Scheduler scheduler_;  // Last, so that its tasks end before what they use.
};

}  // namespace kiln
