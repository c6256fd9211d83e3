#include "kiln/codegen/scheduler.h"

#include <algorithm>
#include <chrono>
#include <iterator>

#include "kiln/support/this_process.h"

namespace kiln {
namespace {

constexpr std::chrono::milliseconds kWatchInterval(50);

}  // namespace

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wakes_.notify_all();
  watcher_wakes_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (watcher_.joinable()) watcher_.join();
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
    for (const Task& task : tasks) task.run({});
    return;
  }
  if (pending > threads_.size() && !watcher_.joinable()) {
    if (auto thread = StartThread([this] { RunOverdueTasks(); })) watcher_ = std::move(*thread);
  }
  for (Task& task : tasks) fresh_.push_back(std::move(task));
  wakes_.notify_all();
  watcher_wakes_.notify_all();
}

void Scheduler::Work() {
  const bool owns_folder = DetachWorkingFolder();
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
    const bool done = task.run({may_wait, owns_folder});
    lock.lock();
    --running_;
    if (!done) {
      put_off_.push_back(std::move(task));
      wakes_.notify_one();
      watcher_wakes_.notify_one();
    }
  }
}

void Scheduler::RunOverdueTasks() {
  const bool owns_folder = DetachWorkingFolder();
  std::unique_lock lock(mutex_);
  while (true) {
    watcher_wakes_.wait(lock, [&] { return closing_ || !fresh_.empty() || !put_off_.empty(); });
    if (fresh_.empty() && put_off_.empty()) return;
    std::vector<Task> overdue;
    for (std::deque<Task>* queue : {&fresh_, &put_off_}) {
      const auto rest =
          std::ranges::stable_partition(*queue, [](Task& t) { return !t.is_overdue(); });
      std::ranges::move(rest, std::back_inserter(overdue));
      queue->erase(rest.begin(), rest.end());
    }
    lock.unlock();
    for (const Task& task : overdue) task.run({.owns_folder = owns_folder});
    lock.lock();
    watcher_wakes_.wait_for(lock, kWatchInterval);
  }
}

}  // namespace kiln
