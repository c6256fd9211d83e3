#include "completions.h"

namespace kiln::python {

void Completions::Start(uint64_t number, const Compiler& compiler, Source source,
                        const nb::tuple& request) {
  CallOptions call(request);
  call.options.stop = running_[number].get_token();
  const auto on_done = [number, queue = queue_](Result<Artifact> result) {
    const std::scoped_lock lock(queue->mutex);
    queue->results.emplace_back(number, std::move(result));
    queue->changed.notify_one();
  };
  const ReleasedGil released;
  compiler.CompileAsync(std::move(source), call.target, call.options, on_done);
}

void Completions::Cancel(uint64_t number) {
  if (const auto found = running_.find(number); found != running_.end())
    found->second.request_stop();
}

nb::tuple Completions::Next() {
  auto [number, result] = WithoutGil([queue = queue_] {
    std::unique_lock lock(queue->mutex);
    queue->changed.wait(lock, [&] { return !queue->results.empty(); });
    auto first = std::move(queue->results.front());
    queue->results.pop_front();
    return first;
  });
  running_.erase(number);
  return nb::make_tuple(number, ToObject(std::move(result)));
}

}  // namespace kiln::python
