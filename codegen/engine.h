// Takes a Request through the runners and the judge. A Compiler has one engine, and `kiln exec` has
// one for each toolchain and environment among its programs.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "kiln/codegen/cache/caching_runner.h"
#include "kiln/codegen/recording/recorder.h"
#include "kiln/codegen/request/outcome.h"
#include "kiln/codegen/rules/ledger.h"
#include "kiln/codegen/scheduler.h"
#include "kiln/codegen/setup.h"

namespace kiln {

// Thread-safe. It belongs to one process: a forked child gets a new one.
class Engine {
 public:
  static Result<std::unique_ptr<Engine>> Create(Setup setup);
  static Engine& Of(const Compiler& compiler);
  // The table of `setup` has the plugins' options already.
  explicit Engine(Setup setup);

  // The request for a call of Compiler.
  Request RequestFor(SourceList sources, const Target& target, const CompileOptions& call,
                     bool is_link = false) const;

  // The policy of the host's layers with these on top.
  Result<std::shared_ptr<const CallPolicy>> Merge(const Layers& layers);
  // Call it on the caller's thread, whose current device gives the arch if nothing else does.
  Result<PreparedRequest> Prepare(Request request);
  // With a `slot`, it runs on a thread of the scheduler, and may end as busy.
  Outcome Attempt(const PreparedRequest& prepared, const Caller& caller,
                  const Scheduler::Slot* slot = nullptr);
  bool HasLog(const CallPolicy& policy) const {
    return !policy.log_file.empty() || !setup_.session_log.empty();
  }
  // Writes the outcome's line of the log. If it cannot, the verdict gets another warning.
  void Log(const CallPolicy& policy, const Caller& caller, Outcome& outcome) const;
  // Adds a request that is done to the policy's `record_file`, with the same kind of warning.
  void Record(const CallPolicy& policy, RecordedRequest request, Outcome& outcome);
  // `Attempt`, `Record` and `Log`. It is empty only if the attempt ended as busy.
  std::optional<Result<Artifact>> Run(const PreparedRequest& prepared, const Caller& caller,
                                      const Scheduler::Slot* slot = nullptr);

  Result<std::vector<BackendFacts>> Backends(bool from_cache = false);
  // For the keys of a program's own cache. It is empty while the policy has no overrides.
  std::string StampOf(const CallPolicy& policy) const;

  LedgerFolders ledger_folders() const;

  const Setup& setup() const { return setup_; }
  Scheduler& scheduler() { return scheduler_; }
  // A new connection to what `cache_url` names. Null if that is not set.
  Result<std::unique_ptr<Store>> OpenRemote() const;
  DiskStore* disk() { return disk_.get(); }  // Null if that tier is off.

 private:
  CachingRunner::Config OpenStores();
  Job JobFor(const Request& request, const CallPolicy& policy, const Caller& caller,
             const Scheduler::Slot* slot) const;

  Setup setup_;
  HostFacts host_facts_;
  std::unique_ptr<DiskStore> disk_;
  std::list<DiskStore> layers_;
  std::unique_ptr<Store> remote_;
  std::unique_ptr<JobRunner> executor_;  // A pool of workers, or the host's own process.
  CachingRunner runner_;
  Recorder recorder_;

  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const CallPolicy>, Digest::Bucket> policies_;

  Scheduler scheduler_;  // Last, so that its tasks end before what they use.
};

}  // namespace kiln
