#include "kiln/codegen/batch.h"

#include <algorithm>
#include <atomic>

namespace kiln {
namespace {

// Runs the sources of one call on the scheduler's threads. A source's timeout does not count its
// wait behind the others, or no batch could take longer than the timeout. Thread-safe.
class Batch {
 public:
  explicit Batch(std::stop_token stop) : stop_(std::move(stop)) {}

  Deadline DeadlineOf(const PreparedRequest& request) const {
    return {.timeout = request.policy->timeout,
            .start = running_ > 0 ? Deadline::Clock::now() : last_end_.load(),
            .stop = stop_};
  }

  std::optional<Result<Artifact>> Run(Engine& engine, const PreparedRequest& request,
                                      const Scheduler::Slot& slot) {
    const Caller caller = {DeadlineOf(request)};
    if (caller.deadline.HasPassed()) return engine.Run(request, caller, &slot);
    ++running_;
    auto result = engine.Run(request, caller, &slot);
    last_end_ = Deadline::Clock::now();
    --running_;
    return result;
  }

 private:
  const std::stop_token stop_;
  std::atomic<int> running_ = 0;
  std::atomic<Deadline::Clock::time_point> last_end_ = Deadline::Clock::now();
};

}  // namespace

std::vector<Result<Artifact>> RunAll(Engine& engine, std::vector<Result<PreparedRequest>> requests,
                                     const CompileOptions& call,
                                     const Compiler::Progress& on_done) {
  std::vector<Result<Artifact>> results(requests.size(), Error());
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<size_t> finished;
  Batch batch(call.stop);

  std::vector<size_t> order;
  const std::string folder = CurrentFolder();
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i]) {
      requests[i]->request.folder = folder;
      order.push_back(i);
    } else {
      results[i] = requests[i].error();
      finished.push_back(i);
    }
  }
  // The longest first, so that no core is left with one long job at the end.
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    const std::span<const Source> sources = requests[i]->request.sources.view();
    return sources.empty() ? 0 : sources[0].bytes.size();
  });
  std::vector<Scheduler::Task> tasks;
  tasks.reserve(order.size());
  for (const size_t i : order) {
    const auto run = [&, i](const Scheduler::Slot& slot) {
      auto result = batch.Run(engine, *requests[i], slot);
      if (!result) return false;
      const std::scoped_lock lock(mutex);
      results[i] = std::move(*result);
      finished.push_back(i);
      changed.notify_one();
      return true;
    };
    tasks.push_back({run, [&, i] { return batch.DeadlineOf(*requests[i]).HasPassed(); }});
  }
  engine.scheduler().Submit(std::move(tasks));

  std::unique_lock lock(mutex);
  // The tasks use this frame, so it stays until they are done, even if `on_done` throws.
  const std::shared_ptr<void> wait_for_all(nullptr, [&](void*) {
    if (!lock) lock.lock();
    changed.wait(lock, [&] { return finished.size() == requests.size(); });
  });
  for (size_t reported = 0; reported < requests.size();) {
    const bool has_news = changed.wait_for(lock, std::chrono::milliseconds(20),
                                           [&] { return finished.size() > reported; });
    const size_t i = has_news ? finished[reported++] : 0;
    lock.unlock();
    if (has_news && on_done) on_done(i, results[i]);
    if (call.on_wait) call.on_wait();
    lock.lock();
  }
  return results;
}

}  // namespace kiln
