#include "kiln/codegen/compiler.h"

#include <atomic>
#include <deque>

#include "kiln/codegen/batch.h"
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

Result<Artifact> RunOne(Engine& engine, std::span<const Source> sources, const Target& target,
                        const CompileOptions& options, bool is_link) {
  KILN_TRY(Engine::Call call, engine.Prepare(target, options, is_link));
  call.patience.on_wait = options.on_wait;
  return *engine.Run(call, sources);
}

// One source of a batch, with the options that it adds to the call's.
struct Member {
  const Source* source;
  std::span<const Options::value_type> options;
};

std::vector<Result<Artifact>> RunBatch(Engine& engine, const std::vector<Member>& members,
                                       const Target& target, const CompileOptions& call,
                                       const Compiler::Progress& on_done) {
  std::vector<Result<Artifact>> results(members.size(), Error());
  const auto finish = [&](size_t index, const Result<Artifact>& result) {
    results[index] = result;
    if (on_done) on_done(index, result);
  };
  // The first serves every member that has no options of its own.
  std::deque<Result<Engine::Call>> calls = {engine.Prepare(target, call, /*is_link=*/false)};
  std::vector<Request> requests;
  std::vector<size_t> places;
  for (size_t i = 0; i < members.size(); ++i) {
    const auto& [source, options] = members[i];
    if (!options.empty()) {
      CompileOptions own = call;
      own.options.insert(own.options.end(), options.begin(), options.end());
      calls.push_back(engine.Prepare(target, own, /*is_link=*/false));
    }
    const Result<Engine::Call>& prepared = options.empty() ? calls.front() : calls.back();
    if (!prepared) {
      finish(i, prepared.error());
      continue;
    }
    requests.push_back({&*prepared, {source, 1}});
    places.push_back(i);
  }
  RunAll(
      engine, requests,
      [&](size_t i, const Result<Artifact>& result) { finish(places[i], result); }, call.on_wait);
  return results;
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
  auto promise = std::make_shared<std::promise<Result<Artifact>>>();
  std::future<Result<Artifact>> future = promise->get_future();
  CompileAsync(std::move(source), target, call,
               [promise](Result<Artifact> result) { promise->set_value(std::move(result)); });
  return future;
}

void Compiler::CompileAsync(Source source, const Target& target, const CompileOptions& call,
                            std::function<void(Result<Artifact>)> on_done) const {
  Engine& engine = Engine::Of(*this);
  // Prepared here, where the caller's device is current.
  Result<Engine::Call> prepared = engine.Prepare(target, call, /*is_link=*/false);
  if (!prepared) return on_done(prepared.error());
  prepared->folder = CurrentFolder();
  std::vector<Scheduler::Task> task(1);
  task[0].is_overdue = [patience = prepared->patience] { return patience.HasRunOut(); };
  task[0].run = [&engine, on_done = std::move(on_done), prepared = std::move(*prepared),
                 source = std::move(source)](const Scheduler::Turn& turn) {
    auto result = engine.Run(prepared, {&source, 1}, &turn);
    if (result) on_done(std::move(*result));
    return result.has_value();
  };
  engine.scheduler().Submit(std::move(task));
}

std::vector<Result<Artifact>> Compiler::CompileMany(std::span<const Source> sources,
                                                    const Target& target,
                                                    const CompileOptions& call,
                                                    const Progress& on_done) const {
  std::vector<Member> members;
  for (const Source& source : sources) members.push_back({&source});
  return RunBatch(Engine::Of(*this), members, target, call, on_done);
}

std::vector<Result<Artifact>> Compiler::CompileBatch(std::span<const BatchItem> items,
                                                     const Target& target,
                                                     const CompileOptions& call,
                                                     const Progress& on_done) const {
  std::vector<Member> members;
  for (const BatchItem& item : items) members.push_back({&item.source, item.options});
  return RunBatch(Engine::Of(*this), members, target, call, on_done);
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
