#include "kiln/codegen/batch.h"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace kiln {
namespace {

// Runs the sources of one call on the scheduler's threads. A source's timeout does not count its
// wait behind the others, or no batch could take longer than the timeout. Thread-safe.
class Batch {
 public:
  Patience PatienceOf(const Engine::Call& call) const {
    Patience patience = call.patience;
    patience.start = running_ > 0 ? Patience::Clock::now() : last_end_.load();
    return patience;
  }

  std::optional<Result<Artifact>> Run(Engine& engine, const Request& request,
                                      const Scheduler::Turn& turn) {
    Engine::Call call = *request.call;
    call.folder = folder_;
    call.patience = PatienceOf(call);
    if (call.patience.HasRunOut()) return engine.Run(call, request.sources, &turn);
    ++running_;
    auto result = engine.Run(call, request.sources, &turn);
    last_end_ = Patience::Clock::now();
    --running_;
    return result;
  }

 private:
  const std::string folder_ = CurrentFolder();
  std::atomic<int> running_ = 0;
  std::atomic<Patience::Clock::time_point> last_end_ = Patience::Clock::now();
};

}  // namespace

std::vector<Result<Artifact>> RunAll(Engine& engine, const std::vector<Request>& requests,
                                     const Compiler::Progress& on_done,
                                     const std::function<void()>& on_wait) {
  std::vector<Result<Artifact>> results(requests.size(), Error());
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<size_t> finished;
  Batch batch;

  // The longest first, so that no core is left with one long job at the end.
  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    return requests[i].sources.empty() ? 0 : requests[i].sources[0].bytes.size();
  });
  std::vector<Scheduler::Task> tasks;
  tasks.reserve(order.size());
  for (const size_t i : order) {
    const auto run = [&, i](const Scheduler::Turn& turn) {
      auto result = batch.Run(engine, requests[i], turn);
      if (!result) return false;
      const std::scoped_lock lock(mutex);
      results[i] = std::move(*result);
      finished.push_back(i);
      changed.notify_one();
      return true;
    };
    tasks.push_back({run, [&, i] { return batch.PatienceOf(*requests[i].call).HasRunOut(); }});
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
    if (on_wait) on_wait();
    lock.lock();
  }
  return results;
}

}  // namespace kiln
