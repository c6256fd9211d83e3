#include "kiln/codegen/compiler.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "kiln/codegen/engine.h"
#include "kiln/support/this_process.h"

namespace kiln {

// After fork() the engine's threads are gone, its locks may be held, and its workers are the
// parent's. So a child leaves it untouched for good, and builds its own.
struct Compiler::State {
  explicit State(std::unique_ptr<Engine> first) : engine(first.release()) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (engine.load()->setup().hello.host == ProcessId()) delete engine.load();
  }

  std::atomic<Engine*> engine;
};

Engine& Engine::Of(const Compiler& compiler) {
  Engine* engine = compiler.state_->engine;
  if (engine->setup().hello.host == ProcessId()) return *engine;
  Setup setup = engine->setup();
  setup.hello.host = ProcessId();
  setup.hello.installation.temp_root += Fmt("-{}", ProcessId());
  auto fresh = std::make_unique<Engine>(std::move(setup));
  return compiler.state_->engine.compare_exchange_strong(engine, fresh.get()) ? *fresh.release()
                                                                              : *engine;
}

namespace {

struct Request {
  const Engine::Call* call;
  std::span<const Source> sources;
};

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

Result<Artifact> RunOne(Engine& engine, std::span<const Source> sources, const Target& target,
                        const CompileOptions& options, bool is_link) {
  KILN_TRY(Engine::Call call, engine.Prepare(target, options, is_link));
  call.patience.on_wait = options.on_wait;
  return *engine.Run(call, sources);
}

}  // namespace

Result<Emit> ParseEmit(std::string_view name) {
  if (name.empty()) return Emit::kAuto;
  if (Lower(name) == "cubin") return Emit::kCubin;
  if (Lower(name) == "ptx") return Emit::kPtx;
  if (Lower(name) == "ltoir") return Emit::kLtoIr;
  return Invalid("emit is cubin, ptx or ltoir, not '{}'", name);
}

Result<Compiler> Compiler::Create(CompilerConfig config) {
  KILN_TRY(Setup setup, Setup::Read(std::move(config)));
  KILN_TRY(std::unique_ptr<Engine> engine, Engine::Create(std::move(setup)));
  return Compiler(std::make_unique<State>(std::move(engine)));
}

Compiler::Compiler(std::unique_ptr<State> state) : state_(std::move(state)) {}
Compiler::Compiler(Compiler&&) noexcept = default;
Compiler& Compiler::operator=(Compiler&&) noexcept = default;
Compiler::~Compiler() = default;

Result<Artifact> Compiler::Compile(const Source& source, const Target& target,
                                   const CompileOptions& call) const {
  return RunOne(Engine::Of(*this), {&source, 1}, target, call, /*is_link=*/false);
}

Result<Artifact> Compiler::Link(std::span<const Source> sources, const Target& target,
                                const CompileOptions& call) const {
  return RunOne(Engine::Of(*this), sources, target, call, /*is_link=*/true);
}

// By value, like the source, so that the signature says that nothing need outlive the call.
// NOLINTBEGIN(performance-unnecessary-value-param)
std::future<Result<Artifact>> Compiler::CompileAsync(Source source, Target target,
                                                     CompileOptions call) const {
  // NOLINTEND(performance-unnecessary-value-param)
  Engine& engine = Engine::Of(*this);
  auto promise = std::make_shared<std::promise<Result<Artifact>>>();
  std::future<Result<Artifact>> future = promise->get_future();
  // Prepared here, where the caller's device is current.
  Result<Engine::Call> prepared = engine.Prepare(target, call, /*is_link=*/false);
  if (!prepared) {
    promise->set_value(prepared.error());
    return future;
  }
  prepared->folder = CurrentFolder();
  std::vector<Scheduler::Task> task(1);
  task[0].is_overdue = [patience = prepared->patience] { return patience.HasRunOut(); };
  task[0].run = [&engine, promise, prepared = std::move(*prepared),
                 source = std::move(source)](const Scheduler::Turn& turn) {
    auto result = engine.Run(prepared, {&source, 1}, &turn);
    if (result) promise->set_value(std::move(*result));
    return result.has_value();
  };
  engine.scheduler().Submit(std::move(task));
  return future;
}

std::vector<Result<Artifact>> Compiler::CompileMany(std::span<const Source> sources,
                                                    const Target& target,
                                                    const CompileOptions& call,
                                                    const Progress& on_done) const {
  Engine& engine = Engine::Of(*this);
  const Result<Engine::Call> prepared = engine.Prepare(target, call, /*is_link=*/false);
  if (!prepared) {
    std::vector<Result<Artifact>> results(sources.size(), prepared.error());
    for (size_t i = 0; on_done && i < results.size(); ++i) on_done(i, results[i]);
    return results;
  }
  std::vector<Request> requests;
  for (const Source& source : sources) requests.push_back({&*prepared, {&source, 1}});
  return RunAll(engine, requests, on_done, call.on_wait);
}

Result<Bundle> Compiler::CompileBundle(std::span<const Source> sources,
                                       std::span<const std::string> archs, const Target& target,
                                       const CompileOptions& call) const {
  Engine& engine = Engine::Of(*this);
  std::vector<Engine::Call> calls;
  Strings seen;
  for (const std::string& arch :
       archs.empty() ? Strings{""} : Strings(archs.begin(), archs.end())) {
    KILN_TRY(Engine::Call prepared, engine.Prepare(target, call, sources.size() > 1, arch));
    // A bundle holds finished cubins, so even one relocatable source is linked.
    if (prepared.policy->policy.Get(option::kRelocatableDeviceCode)) prepared.goal.is_link = true;
    if (Contains(seen, prepared.goal.arch)) continue;
    seen.push_back(prepared.goal.arch);
    calls.push_back(std::move(prepared));
  }
  std::vector<Request> requests;
  requests.reserve(calls.size());
  for (const Engine::Call& prepared : calls) requests.push_back({&prepared, sources});
  std::vector<Artifact> images;
  for (Result<Artifact>& image : RunAll(engine, requests, {}, call.on_wait)) {
    if (!image)
      return Fail(image.error().code, "for {}: {}", seen[images.size()], image.error().message);
    images.push_back(std::move(*image));
  }
  return Bundle::Create(std::move(images));
}

Result<Explanation> Compiler::Explain(std::span<const Source> sources, const Target& target,
                                      const CompileOptions& call) const {
  const Source example = Source::Cuda("extern \"C\" __global__ void example() {}", "example.cu");
  if (sources.empty()) sources = {&example, 1};
  Engine& engine = Engine::Of(*this);
  Result<Engine::Call> prepared = engine.Prepare(target, call, sources.size() > 1);
  std::string arch_origin = "the current device";
  if (!prepared) {
    // A policy is worth explaining on a machine with no GPU too. Any other fault shows again.
    KILN_TRY(prepared, engine.Prepare(target, call, sources.size() > 1, "sm_90"));
    arch_origin = "this explanation, as none is set and there is no device";
  }
  prepared->patience.on_wait = call.on_wait;
  Explanation explanation = engine.Explain(*prepared, sources);
  if (prepared->policy->arch.empty()) {
    explanation.values.insert(explanation.values.begin(),
                              {"arch", prepared->goal.arch, arch_origin, {}});
  }
  return explanation;
}

}  // namespace kiln
