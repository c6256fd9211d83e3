#include "kiln/codegen/tool_calls/engines.h"

#include <pthread.h>

#include <algorithm>
#include <list>

#include "kiln/backends/builtins.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr size_t kMostEngines = 8;

// These take effect in a tool call, though Kiln's own calls of nvcc withhold them.
constexpr std::string_view kPassedOn =
    "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS CPATH CPLUS_INCLUDE_PATH";

// A change to any other variable, as a test runner makes for each test, keeps the warm engine.
bool MattersToEngine(std::string_view name) {
  return IsOneOf(name, kPassedOn) || name.starts_with("KILN_") || name.starts_with("TVM_CUDA_") ||
         name.starts_with("XDG_C") || name.starts_with("LD_") ||
         IsOneOf(name, "HOME PATH TMPDIR CUDA_HOME NVCC_CCBIN SOURCE_DATE_EPOCH");
}

struct Engines {
  static Engines& Get() {
    // Never destroyed, since threads may compile while the process exits.
    static Engines* engines = [] {
      // A child leaves its parent's engines untouched: their threads are gone.
      pthread_atfork(nullptr, nullptr, [] { engines = new Engines; });
      return new Engines;
    }();
    return *engines;
  }

  std::mutex mutex;
  std::list<std::pair<Digest, std::shared_ptr<Engine>>> recent_first;
};

Result<std::shared_ptr<Engine>> MakeEngine(const ToolCall& call, const Strings& includes) {
  CompilerConfig config = {.environment = call.environment, .tvm_variables = call.tvm_variables};
  // TVM has put what its other variables ask for among its flags.
  std::erase_if(*config.environment, [](const auto& variable) {
    return variable.first.starts_with("TVM_CUDA_") && !variable.first.ends_with("_NO_FAST_MATH");
  });
  // The real tool has no limits.
  config.defaults = {{option::kTimeout.name, 0},
                     {option::kMemoryLimit.name, 0},
                     {option::kMaxSourceSize.name, 0},
                     {option::kMaxLogSize.name, 0}};
  std::optional<Toolkit> toolkit;
  if (call.tool == Tool::kPtxas) {
    config.defaults.emplace_back(option::kPtxasProgram.name, call.path);
  } else if (!call.path.empty()) {
    toolkit = Toolkit::Around(BackendOf(call.tool), call.path);
    if (call.tool == Tool::kNvrtc) toolkit->Set("include", includes);
  }
  KILN_TRY(Setup setup, Setup::Read(std::move(config), std::move(toolkit)));
  setup.hello.installation.toolkit.empty_homes.clear();
  for (const std::string& name : Split(kPassedOn, " ")) setup.environment.erase(name);
  KILN_TRY(std::unique_ptr<Engine> engine, Engine::Create(std::move(setup)));
  return std::shared_ptr<Engine>(std::move(engine));
}

}  // namespace

const char* BackendOf(Tool tool) {
  if (tool == Tool::kNvrtc) return "nvrtc";
  return tool == Tool::kNvcc ? "nvcc" : "ptxas";
}

Result<std::shared_ptr<Engine>> EngineFor(const ToolCall& call, const Strings& include_folders) {
  Strings includes;
  if (call.tool == Tool::kNvrtc) {
    std::ranges::copy_if(include_folders, std::back_inserter(includes), Toolkit::IsIncludeFolder);
  }
  Hasher hasher;
  hasher.Add(Encode(call.tool, call.path, call.tvm_variables, includes, WithheldVariable(call)));
  for (const auto& [name, value] : call.environment) {
    if (MattersToEngine(name)) hasher.Add(name).Add(value);
  }
  const Digest key = hasher.digest();

  Engines& engines = Engines::Get();
  const std::scoped_lock lock(engines.mutex);
  auto& list = engines.recent_first;
  const auto known =
      std::ranges::find_if(list, [&](const auto& each) { return each.first == key; });
  if (known != list.end()) {
    list.splice(list.begin(), list, known);
  } else {
    KILN_TRY(std::shared_ptr<Engine> engine, MakeEngine(call, includes));
    list.emplace_front(key, std::move(engine));
    if (list.size() > kMostEngines) list.pop_back();
  }
  return list.front().second;
}

std::string WithheldVariable(const ToolCall& call) {
  for (const kiln_backend* backend : BuiltinBackends()) {
    if (std::string_view(backend->name) != BackendOf(call.tool)) continue;
    for (const std::string& name : Split(backend->withheld_variables, " ")) {
      if (!IsOneOf(name, kPassedOn) && !Variable(call.environment, name).empty()) return name;
    }
  }
  return "";
}

Strings WholeArguments(const ToolCall& call) {
  if (call.tool != Tool::kNvcc) return call.arguments;
  Strings arguments = Split(Variable(call.environment, "NVCC_PREPEND_FLAGS"), " \t");
  Append(arguments, call.arguments);
  Append(arguments, Split(Variable(call.environment, "NVCC_APPEND_FLAGS"), " \t"));
  return arguments;
}

}  // namespace kiln
