#include "kiln/exec/warm/warmer.h"

#include <algorithm>

#include "kiln/codegen/tool_calls/adapter.h"
#include "kiln/exec/warm/staging.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

// The cache refuses a result whose files are too new to show that they have stayed the same.
constexpr std::chrono::milliseconds kTimeForFilesToSettle(25);

Result<CacheStatus> StatusOf(CacheStatus cache, const std::string& uncacheable) {
  if (!uncacheable.empty()) return Invalid("it may not be stored: {}", uncacheable);
  return cache;
}

}  // namespace

Warmer::Warmer(Recordings recordings, ToolService& service, Config config)
    : recordings_(std::move(recordings)),
      service_(service),
      config_(std::move(config)),
      total_(recordings_.size() * std::max<size_t>(config_.archs.size(), 1)) {
  for (size_t i = 0; i < std::min(config_.threads, total_); ++i) {
    if (Result<std::thread> thread = StartThread([this] { Work(); }))
      threads_.push_back(std::move(*thread));
  }
}

Warmer::~Warmer() {
  stop_.request_stop();
  for (std::thread& thread : threads_) thread.join();
}

void Warmer::Wait(const std::function<bool()>& should_stop) {
  if (threads_.empty()) Work();
  while (done_ < total_ && !should_stop())
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void Warmer::Work() {
  for (size_t index = next_++; index < total_ && !stop_.stop_requested(); index = next_++) {
    const Outcome outcome = Warm(index);
    const std::scoped_lock lock(mutex_);
    if (config_.on_outcome && !stop_.stop_requested()) config_.on_outcome(outcome);
    ++done_;
  }
}

Warmer::Outcome Warmer::Warm(size_t index) const {
  const size_t arch_count = total_ / recordings_.size();
  Result<RecordedRequest> request = recordings_.Read(index / arch_count);
  if (!request) return {"a request", request.error()};
  const std::string name = request->Name();
  const std::string temp = Fmt("{}/warm-{}", config_.temp, index);
  request = Stage(std::move(*request), recordings_, config_.toolkit, temp);
  if (request && !config_.archs.empty()) {
    request = Retarget(std::move(*request), config_.archs[index % arch_count]);
  }
  if (request) {
    const OptionTable table;
    ForEachLayer(*request, [&](Options& layer) {
      std::erase_if(layer, [&](const Option& option) {
        const OptionSpec* spec = table.Find(option.name);
        return spec != nullptr && std::ranges::any_of(config_.replaced, [&](const Option& other) {
                 return table.Find(other.name) == spec &&
                        (!spec->IsList() || other.values == option.values);
               });
      });
    });
  }
  if (request && request->tool != "nvrtc" && request->tool != "ptxas" && IsFolder(temp)) {
    std::this_thread::sleep_for(kTimeForFilesToSettle);
  }
  Outcome outcome = request ? Replay(*request) : Outcome{"", request.error()};
  RemoveTree(temp);
  outcome.name = name;
  return outcome;
}

Warmer::Outcome Warmer::Replay(const RecordedRequest& request) const {
  if (request.tool.empty()) return ReplayOwnCall(request);
  const std::optional<Tool> tool = ToolNamed(request.tool);
  if (!tool) return {"", Invalid("this Kiln has no adapter for {}", request.tool)};
  ToolCall call = {
      .action = request.wants_ptx ? ToolCall::Action::kMakePtx : ToolCall::Action::kCompile,
      .tool = *tool,
      .path = request.tool_path,
      .arguments = request.arguments,
      .source = request.sources[0],
      .folder = request.folder,
      .environment = request.variables,
      .is_from_hook = request.is_from_hook,
      .tvm_variables = request.tvm_variables,
      .defaults = request.defaults,
      .target = request.target,
      .options = request.options};
  if (request.sources[0].format != Format::kCuda) {
    call.source = {};
    call.inputs = request.sources;
  }
  call.environment.insert(config_.environment.begin(), config_.environment.end());
  ToolResult result = service_.Answer(call, {.deadline = {.stop = stop_.get_token()},
                                             .is_warming = true,
                                             .is_logged = config_.is_logged});
  if (result.ending != ToolResult::Ending::kDone)
    return {"", result.error, std::move(result.warnings)};
  return {"", StatusOf(result.cache, result.uncacheable), std::move(result.warnings)};
}

Warmer::Outcome Warmer::ReplayOwnCall(const RecordedRequest& request) const {
  Host host = {.config = {.defaults = request.compiler_defaults,
                          .options = request.compiler_options,
                          .environment = config_.environment,
                          .tvm_variables = request.tvm_variables}};
  const bool has_own_toolkit =
      config_.environment.contains("CUDA_HOME") || config_.environment.contains("CUDA_PATH");
  if (IsFolder(request.toolkit) && (!has_own_toolkit || !config_.is_logged)) {
    host.config.defaults.emplace_back(option::kToolkit.name, request.toolkit);
  }
  const Result<std::shared_ptr<Engine>> engine = service_.EngineFor(host);
  if (!engine) return {"", engine.error()};
  Result<PreparedRequest> prepared = (*engine)->Prepare(
      {.host = (*engine)->setup().host,
       .sources = SourceList::Borrow(request.sources),
       .goal = {.arch = request.arch, .output = request.output, .is_link = request.is_link},
       .layers = {request.defaults, request.target, request.options},
       .folder = request.folder});
  if (!prepared) return {"", prepared.error()};
  prepared->request.goal.arch_is_of_device = request.arch_is_of_device;
  const Caller caller = {.deadline = {.start = Deadline::Clock::now(), .stop = stop_.get_token()},
                         .is_warming = true,
                         .is_logged = config_.is_logged};
  kiln::Outcome outcome = (*engine)->Attempt(*prepared, caller);
  (*engine)->Log(*prepared->policy, caller, outcome);
  if (outcome.verdict.error) return {"", *outcome.verdict.error};
  return {"", StatusOf(outcome.facts.cache, outcome.facts.uncacheable),
          std::move(outcome.verdict.warnings)};
}

}  // namespace kiln::exec
