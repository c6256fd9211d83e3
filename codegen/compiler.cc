#include "kiln/codegen/compiler.h"

#include <atomic>

#include "kiln/codegen/batch.h"
#include "kiln/codegen/request/explain.h"
#include "kiln/support/this_process.h"

namespace kiln {

// After fork() the engine's threads are gone, its locks may be held, and its workers are the
// parent's. So a child leaves it untouched for good, and builds its own.
struct Compiler::State {
  explicit State(std::unique_ptr<Engine> first) : engine(first.release()) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (engine.load()->setup().worker_config.host == ProcessId()) delete engine.load();
  }

  std::atomic<Engine*> engine;
};

Engine& Engine::Of(const Compiler& compiler) {
  Engine* engine = compiler.state_->engine;
  if (engine->setup().worker_config.host == ProcessId()) return *engine;
  Setup setup = engine->setup();
  setup.worker_config.host = ProcessId();
  setup.worker_config.installation.temp_root += Fmt("-{}", ProcessId());
  auto fresh = std::make_unique<Engine>(std::move(setup));
  return compiler.state_->engine.compare_exchange_strong(engine, fresh.get()) ? *fresh.release()
                                                                              : *engine;
}

namespace {

Caller CallerOf(const CompileOptions& call) {
  return {{.start = Deadline::Clock::now(), .stop = call.stop, .on_wait = call.on_wait}};
}

Result<Artifact> RunOne(Engine& engine, std::span<const Source> sources, const Target& target,
                        const CompileOptions& call, bool is_link) {
  const Caller caller = CallerOf(call);
  KILN_TRY(const PreparedRequest prepared,
           engine.Prepare(engine.RequestFor(SourceList::Borrow(sources), target, call, is_link)));
  return *engine.Run(prepared, caller);
}

}  // namespace

Result<Emit> ParseEmit(std::string_view name) {
  if (name.empty()) return Emit::kAuto;
  if (Lower(name) == "cubin") return Emit::kCubin;
  if (Lower(name) == "ptx") return Emit::kPtx;
  if (Lower(name) == "ltoir") return Emit::kLtoIr;
  return Invalid("emit is cubin, ptx or ltoir, not '{}'", name);
}

Result<std::vector<std::string>> CheckRules() {
  Verdict verdict = CloseLedger();
  if (verdict.error) return *verdict.error;
  return std::move(verdict.warnings);
}

Result<Compiler> Compiler::Create(CompilerConfig config) {
  KILN_TRY(Setup setup, Setup::Read({std::move(config)}));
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
  Caller caller = CallerOf(call);
  caller.deadline.on_wait = nullptr;
  std::vector<Source> sources;
  sources.push_back(std::move(source));
  Result<PreparedRequest> prepared =
      engine.Prepare(engine.RequestFor(SourceList(std::move(sources)), target, call));
  if (!prepared) return on_done(prepared.error());
  prepared->request.folder = CurrentFolder();
  caller.deadline.timeout = prepared->policy->timeout;
  std::vector<Scheduler::Task> task(1);
  task[0].is_overdue = [deadline = caller.deadline] { return deadline.HasPassed(); };
  task[0].run = [&engine, on_done = std::move(on_done), prepared = std::move(*prepared),
                 caller](const Scheduler::Slot& slot) {
    auto result = engine.Run(prepared, caller, &slot);
    if (result) on_done(std::move(*result));
    return result.has_value();
  };
  engine.scheduler().Submit(std::move(task));
}

std::vector<Result<Artifact>> Compiler::CompileMany(std::span<const Source> sources,
                                                    const Target& target,
                                                    const CompileOptions& call,
                                                    const Progress& on_done) const {
  Engine& engine = Engine::Of(*this);
  std::vector<Result<PreparedRequest>> requests;
  for (const Source& source : sources) {
    requests.push_back(
        engine.Prepare(engine.RequestFor(SourceList::Borrow({&source, 1}), target, call)));
  }
  return RunAll(engine, std::move(requests), call, on_done);
}

std::vector<Result<Artifact>> Compiler::CompileBatch(std::span<const BatchItem> items,
                                                     const Target& target,
                                                     const CompileOptions& call,
                                                     const Progress& on_done) const {
  Engine& engine = Engine::Of(*this);
  std::vector<Result<PreparedRequest>> requests;
  for (const auto& [source, options] : items) {
    Request request = engine.RequestFor(SourceList::Borrow({&source, 1}), target, call);
    request.layers.call.insert(request.layers.call.end(), options.begin(), options.end());
    requests.push_back(engine.Prepare(std::move(request)));
  }
  return RunAll(engine, std::move(requests), call, on_done);
}

Result<Explanation> Compiler::Explain(std::span<const Source> sources, const Target& target,
                                      const CompileOptions& call) const {
  const Source example = Source::Cuda("extern \"C\" __global__ void example() {}", "example.cu");
  if (sources.empty()) sources = {&example, 1};
  Engine& engine = Engine::Of(*this);
  Request request =
      engine.RequestFor(SourceList::Borrow(sources), target, call, sources.size() > 1);
  // Only a compile shows the route, and this is how a user asks why one has missed.
  if (engine.setup().fixed.Get(option::kOnMiss) != "compile") {
    request.layers.call.emplace_back(option::kOnMiss.name, "compile").origin = "this explanation";
  }
  Result<PreparedRequest> prepared = engine.Prepare(request);
  std::string arch_origin = "the current device";
  if (!prepared) {
    // A policy is worth explaining on a machine with no GPU too. Any other fault shows again.
    request.goal.arch = "sm_90";
    KILN_TRY(prepared, engine.Prepare(request));
    arch_origin = "this explanation, as none is set and there is no device";
  }
  Caller caller = CallerOf(call);
  caller.is_logged = false;
  Outcome outcome = engine.Attempt(*prepared, caller);
  Explanation explanation =
      ExplanationOf(*prepared->policy, outcome.facts, std::move(outcome.verdict), outcome.kernels);
  if (prepared->policy->arch.empty()) {
    explanation.values.insert(explanation.values.begin(),
                              {"arch", outcome.job.goal.arch, arch_origin, {}});
  }
  return explanation;
}

}  // namespace kiln
