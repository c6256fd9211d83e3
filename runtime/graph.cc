#include "kiln/runtime/graph.h"

#include "kiln/runtime/driver_launch.h"

namespace kiln {
namespace {

constexpr unsigned kNonBlockingStream = 1;
constexpr int kRelaxedCapture = 2;  // Forbids the host's other threads nothing.
constexpr uint64_t kUseNodePriority = 8;

}  // namespace

struct Graph::State {
  explicit State(const cu::Driver& driver) : driver(driver) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (executable == nullptr || driver.IsForked()) return;
    const OutsideCaptures outside(driver);
    driver.GraphExecDestroy(executable);
  }

  const cu::Driver& driver;
  std::vector<PreparedLaunch> launches;  // For a stream that is being captured.
  cu::Handle executable = nullptr;
};

Result<Graph> Graph::Record(std::span<const PreparedLaunch> launches) {
  std::vector<const PreparedLaunch*> pointers;
  for (const PreparedLaunch& launch : launches) pointers.push_back(&launch);
  return RecordEach(pointers);
}

Result<Graph> Graph::RecordEach(std::span<const PreparedLaunch* const> launches) {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext());
  const OutsideCaptures outside(*driver);
  const auto check = [&](cu::Code code) { return driver->Check(code, "record a graph"); };
  auto state = std::make_shared<State>(*driver);
  for (const PreparedLaunch* launch : launches) {
    const PreparedLaunch::State& original = *launch->state_;
    std::vector<Argument> arguments;
    arguments.reserve(original.pointers.size());
    for (const Parameter& param : original.binding.kernel.info.params) {
      arguments.push_back({original.bytes.data() + param.offset, param.size});
    }
    LaunchConfig config = original.config;
    config.stream = nullptr;
    KILN_TRY(PreparedLaunch copy, original.kernel.PrepareArguments(config, arguments));
    state->launches.push_back(std::move(copy));
  }
  Stream stream = nullptr;
  KILN_TRY(check(driver->StreamCreate(&stream, kNonBlockingStream)));
  const std::unique_ptr<CUstream_st, cu::Code (*)(Stream)> owned(stream, driver->StreamDestroy);

  KILN_TRY(check(driver->StreamBeginCapture(stream, kRelaxedCapture)));
  Status status;
  bool has_priority = false;
  for (const PreparedLaunch* launch : launches) {
    if (status) status = launch->Launch(stream);
    has_priority = has_priority || launch->state_->config.priority.has_value();
  }
  cu::Handle graph = nullptr;
  cu::Code code = driver->StreamEndCapture(stream, &graph);
  if (status && code == 0) {
    code = driver->GraphInstantiateWithFlags(&state->executable, graph,
                                             has_priority ? kUseNodePriority : 0);
  }
  if (graph != nullptr) driver->GraphDestroy(graph);
  if (!status) return status.error();
  KILN_TRY(check(code));
  return Graph(std::move(state));
}

void* Graph::handle() const { return state_->executable; }

Status Graph::Replay(Stream stream) const {
  const cu::Driver& driver = state_->driver;
  KILN_TRY(driver.EnsureContext(stream));
  // The driver does not launch a graph into a capture.
  if (Capture::Of(driver, stream)) {
    for (const PreparedLaunch& launch : state_->launches) KILN_TRY(launch.Launch(stream));
    return {};
  }
  return driver.Check(driver.GraphLaunch(state_->executable, stream), "replay the graph");
}

}  // namespace kiln
