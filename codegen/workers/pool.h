// Worker processes: started on demand, watched while they run a job, ended when idle.
#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "kiln/codegen/workers/protocol.h"

namespace kiln {

struct Interruption {
  // For a thread that has been waiting. Whether it should give up.
  bool Poll() const {
    if (on_wait) on_wait();
    return stop.stop_requested();
  }

  std::stop_token stop;
  std::function<void()> on_wait;
};

struct JobLimits {
  std::chrono::milliseconds time{0};  // 0 for none.
  uint64_t memory = 0;                // 0 for none.
  Interruption interruption;
};

// Thread-safe.
class WorkerPool {
 public:
  struct Config {
    Result<std::string> program = Error();  // An error shows only once a worker is needed.
    Hello hello;
    Environment environment;
    size_t size = 1;
    std::chrono::milliseconds idle_time{0};
  };

  explicit WorkerPool(Config config);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Waits for a free worker, then for the job. A crash, a limit or a stop is the result's error.
  JobResult Run(Job& job, const JobLimits& limits);

 private:
  struct Worker;

  Result<std::unique_ptr<Worker>> Acquire(const Interruption& interruption);
  Result<std::unique_ptr<Worker>> Start() const;
  // Null for one that died.
  void Release(std::unique_ptr<Worker> worker);
  void EndIdleWorkers();

  const Config config_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::condition_variable reaper_wakes_;
  std::vector<std::unique_ptr<Worker>> idle_;  // The most recently used last.
  size_t busy_ = 0;
  bool closing_ = false;
  std::thread reaper_;
};

}  // namespace kiln
