// Threads that feed the workers, for batches and asynchronous compiles.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace kiln {

// Thread-safe. The destructor finishes every task.
class Scheduler {
 public:
  // Returns whether it is done. While `may_wait` is false it may step aside instead of waiting for
  // someone else's work; it is then run again once nothing else is left.
  using Task = std::function<bool(bool may_wait)>;

  explicit Scheduler(size_t most_threads) : most_threads_(most_threads) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // They start in this order.
  void Submit(std::vector<Task> tasks);

 private:
  void Work();

  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable wakes_;
  std::deque<Task> fresh_;
  std::deque<Task> put_off_;
  std::vector<std::thread> threads_;
  size_t running_ = 0;
  bool closing_ = false;
};

}  // namespace kiln
