// Runs jobs in this process: in a worker, or in the host without isolation.
#pragma once

#include <mutex>
#include <unordered_map>

#include "kiln/codegen/execute/trace.h"

namespace kiln {

// A job's relative paths are those of the calling thread's working folder.
class LocalRunner final : public JobRunner {
 public:
  explicit LocalRunner(Installation installation, WorkerHooks hooks = {})
      : registry_(std::move(installation)), hooks_(std::move(hooks)) {}

  // Loads the plugins, and the backends that open early. Otherwise the first job does.
  const Status& Load();
  // Between jobs only. A shared pool's worker serves hosts with different variables.
  void SetVariables(Strings variables) { registry_.SetVariables(std::move(variables)); }
  Facts Run(Job job) override;

 private:
  Facts Compile(const Job& job, const Policy& policy);
  Facts ListBackends();
  bool UsesTheClock(const Job& job, const FileSet& files);

  Registry registry_;
  const WorkerHooks hooks_;
  std::once_flag once_;
  Status loaded_;

  std::mutex mutex_;
  std::unordered_map<Digest, bool, Digest::Bucket> names_the_clock_;  // By a file's content.
};

}  // namespace kiln
