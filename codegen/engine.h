// The inside of a Compiler: takes one request through the policy, the cache and a worker.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "kiln/codegen/cache/cache.h"
#include "kiln/codegen/cache/disk_store.h"
#include "kiln/codegen/compiler.h"
#include "kiln/codegen/request.h"
#include "kiln/codegen/setup.h"
#include "kiln/codegen/workers/pool.h"
#include "kiln/codegen/workers/scheduler.h"

namespace kiln {

// Thread-safe. It belongs to one process: a forked child gets a new one.
class Engine {
 public:
  struct Call {
    std::shared_ptr<const CallPolicy> policy;
    Goal goal;
    Interruption interruption;
  };

  static Result<std::unique_ptr<Engine>> Create(Setup setup);
  // For the command line's backends, doctor and cache.
  static Engine& Of(const Compiler& compiler);
  // `setup` is resolved already.
  explicit Engine(Setup setup);

  // Merges the policy and settles the arch. `arch`, if not empty, beats the policy's.
  Result<Call> Prepare(const Target& target, const CompileOptions& options, bool is_link,
                       const std::string& arch = "");
  // Nothing if it stepped aside, which only happens without `may_wait`. `steps` may be null.
  std::optional<Result<Artifact>> Run(const Call& call, std::span<const Source> sources,
                                      bool may_wait,
                                      std::vector<Explanation::Step>* steps = nullptr);
  Result<std::vector<BackendInfo>> Backends();

  const Setup& setup() const { return setup_; }
  Scheduler& scheduler() { return scheduler_; }
  DiskStore* disk() { return disk_.get(); }  // Null if that tier is off.

 private:
  std::vector<Store*> OpenStores();
  Status AddPluginOptions();
  Result<std::shared_ptr<const CallPolicy>> Merge(const Target& target,
                                                  const CompileOptions& options);
  Job MakeJob(const Call& call, std::span<const Source> sources, bool may_wait);
  JobResult Execute(Job job, const Policy& policy, const Interruption& interruption);

  Setup setup_;
  Strings standing_warnings_;
  std::unique_ptr<DiskStore> disk_;
  std::unique_ptr<Store> remote_;
  Cache cache_;
  WorkerPool pool_;

  std::once_flag registry_once_;
  std::optional<Registry> registry_;  // Without isolation.
  Status registry_status_;

  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const CallPolicy>, Digest::Bucket> policies_;

  Scheduler scheduler_;  // Last, so that its tasks end before what they use.
};

}  // namespace kiln
