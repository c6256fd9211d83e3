#include "kiln/codegen/workers/scheduler.h"

#include <algorithm>

#include "kiln/support/this_process.h"

namespace kiln {

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wakes_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Scheduler::Submit(std::vector<Task> tasks) {
  std::unique_lock lock(mutex_);
  const size_t pending = running_ + fresh_.size() + put_off_.size() + tasks.size();
  while (threads_.size() < std::min(pending, most_threads_)) {
    Result<std::thread> thread = StartThread([this] { Work(); });
    if (!thread) break;
    threads_.push_back(std::move(*thread));
  }
  if (threads_.empty()) {
    lock.unlock();
    for (const Task& task : tasks) task(/*may_wait=*/true);
    return;
  }
  for (Task& task : tasks) fresh_.push_back(std::move(task));
  wakes_.notify_all();
}

void Scheduler::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wakes_.wait(lock, [&] { return closing_ || !fresh_.empty() || !put_off_.empty(); });
    std::deque<Task>& queue = fresh_.empty() ? put_off_ : fresh_;
    if (queue.empty()) return;
    Task task = std::move(queue.front());
    queue.pop_front();
    const bool may_wait = &queue == &put_off_;
    ++running_;
    lock.unlock();
    const bool done = task(may_wait);
    lock.lock();
    --running_;
    if (!done) {
      put_off_.push_back(std::move(task));
      wakes_.notify_one();
    }
  }
}

}  // namespace kiln
