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
  struct Slot {
    // If not, the task may return unfinished instead of waiting for someone else's work. It is then
    // run again once nothing else is left.
    bool may_wait = true;
    bool owns_folder = false;  // Changing the thread's working folder changes no other's.
  };

  struct Task {
    std::function<bool(const Slot&)> run;  // Returns whether it is finished.
    // Such a task is run at once, even if every thread is taken, and must then end quickly.
    std::function<bool()> is_overdue;
  };

  explicit Scheduler(size_t most_threads) : most_threads_(most_threads) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // They start in this order.
  void Submit(std::vector<Task> tasks);

 private:
  void Work();
  void RunOverdueTasks();

  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable wakes_;
  std::condition_variable watcher_wakes_;
  std::deque<Task> fresh_;
  std::deque<Task> put_off_;
  std::vector<std::thread> threads_;
  std::thread watcher_;
  size_t running_ = 0;
  bool closing_ = false;
};

}  // namespace kiln
