// Runs jobs in worker processes, which it starts on demand, watches, and ends when they are idle.
#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "kiln/codegen/workers/protocol.h"
#include "kiln/support/memory.h"

namespace kiln {

class PooledRunner final : public JobRunner {
 public:
  struct Config {
    Result<std::string> program = Error();  // An error shows only once a worker is needed.
    WorkerConfig worker_config;
    size_t size = 1;
    std::chrono::milliseconds idle_time{0};
    std::optional<ContainerMemory> container = ContainerMemory::Find();
  };

  explicit PooledRunner(Config config);
  PooledRunner(const PooledRunner&) = delete;
  PooledRunner& operator=(const PooledRunner&) = delete;
  ~PooledRunner() override;

  // Waits for a free worker, then for the job. A crash, a limit or a stop is a failure.
  Facts Run(Job job) override;
  // The same for another process, whose tools may differ. Workers for all tools count towards the
  // pool's size, so an idle one may end to make room.
  Facts RunFor(const std::string& program, WorkerConfig worker_config, Job job);

 private:
  struct Worker;

  // What a job needs of its worker.
  struct Needs {
    const std::string& program;
    const WorkerConfig& worker_config;
    Digest kind;  // Equal for jobs that can share a worker.
  };

  Result<std::unique_ptr<Worker>> Acquire(const Needs& needs, const Job& job);
  static Result<std::unique_ptr<Worker>> Start(const Needs& needs);
  // Null for one that died.
  void Release(std::unique_ptr<Worker> worker, const Job& job);
  void EndIdleWorkers();

  const Config config_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::condition_variable reaper_wakes_;
  std::vector<std::unique_ptr<Worker>> idle_;  // The most recently used last.
  size_t busy_ = 0;
  size_t busy_in_background_ = 0;
  bool closing_ = false;
  std::thread reaper_;
};

}  // namespace kiln
