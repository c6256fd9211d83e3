#include "kiln/backends/registry.h"

#include <algorithm>
#include <span>

#include "kiln/backends/builtins.h"
#include "kiln/support/shared_library.h"

namespace kiln {
namespace {

// The sizes of version 1, the least that a plugin may give.
constexpr size_t kPluginSize = offsetof(kiln_plugin, backend_count) + sizeof(size_t);
constexpr size_t kBackendSize = offsetof(kiln_backend, close) + sizeof(void*);
constexpr size_t kOptionSize = offsetof(kiln_option_spec, help) + sizeof(void*);

std::string OrEmpty(const char* text) { return text != nullptr ? text : ""; }

bool IsComplete(const kiln_backend& raw) {
  if (raw.struct_size < kBackendSize || raw.name == nullptr || raw.run == nullptr) return false;
  if (raw.options == nullptr) return raw.option_count == 0;
  return std::all_of(raw.options, raw.options + raw.option_count, [](const kiln_option_spec* o) {
    return o != nullptr && o->struct_size >= kOptionSize && o->name != nullptr &&
           o->type <= KILN_OPTION_LIST;
  });
}

}  // namespace

Backend::~Backend() {
  if (opened_.status == KILN_STEP_DONE && raw_.close != nullptr) raw_.close(state_);
}

std::vector<OptionSpec> Backend::Options() const {
  std::vector<OptionSpec> specs;
  for (const kiln_option_spec* option : std::span(raw_.options, raw_.option_count)) {
    specs.push_back({.name = option->name,
                     .type = static_cast<OptionType>(option->type),
                     .fallback = OrEmpty(option->default_value),
                     .help = OrEmpty(option->help)});
  }
  return specs;
}

const StepReply& Backend::Open() {
  std::call_once(once_, [&] {
    opened_ = CallStep(installation_, {}, [&](kiln_step* step) {
      return raw_.open != nullptr ? raw_.open(step, &state_) : KILN_STEP_DONE;
    });
  });
  return opened_;
}

StepReply Backend::Run(const StepRequest& request) {
  if (!IsAvailable()) return {.status = KILN_STEP_DECLINED, .log = opened_.log};
  return CallStep(installation_, request, [&](kiln_step* step) { return raw_.run(step, state_); });
}

BackendInfo Backend::Describe() {
  const bool available = IsAvailable();
  return {name(),    OrEmpty(raw_.description),      raw_.reads, raw_.writes,
          available, std::string(Trim(opened_.log)), Options()};
}

Status Registry::Load() {
  for (const kiln_backend* raw : BuiltinBackends()) KILN_TRY(Add(*raw, "Kiln"));
  for (const std::string& path : installation_.plugins) KILN_TRY(AddPlugin(path));
  return {};
}

Status Registry::Add(const kiln_backend& raw, const std::string& source) {
  if (!IsComplete(raw)) return Invalid("a backend of {} lacks a size, a name or `run`", source);
  for (const Backend& other : backends_) {
    if (other.name() == raw.name) return Invalid("{} has a second backend {}", source, raw.name);
  }
  if (Lower(raw.name) != raw.name) return Invalid("{}: {} is not lower case", source, raw.name);
  Backend& backend = backends_.emplace_back(raw, installation_);
  for (OptionSpec& spec : backend.Options()) KILN_TRY(options_.Add(std::move(spec)));
  if (raw.opens_early != 0) backend.Open();
  return {};
}

Status Registry::AddPlugin(const std::string& path) {
  const Result<SharedLibrary> library = SharedLibrary::Open(path);
  if (!library) return Invalid("the plugin {}: {}", path, library.error().message);
  decltype(&kiln_plugin_entry) entry = nullptr;
  const kiln_plugin* plugin = library->Bind(entry, "kiln_plugin_entry") ? entry() : nullptr;
  if (plugin == nullptr) return Invalid("{} is no Kiln plugin: it lacks kiln_plugin_entry", path);
  if (plugin->abi_version != KILN_PLUGIN_ABI_VERSION) {
    return Invalid("the plugin {} is for ABI version {}, and this Kiln has version {}; rebuild it",
                   path, plugin->abi_version, KILN_PLUGIN_ABI_VERSION);
  }
  if (plugin->struct_size < kPluginSize) return Invalid("the plugin {} has no struct_size", path);
  for (const kiln_backend* raw : std::span(plugin->backends, plugin->backend_count)) {
    KILN_TRY(Add(*raw, path));
  }
  return {};
}

Result<std::vector<Backend*>> Registry::Backends(bool with_ir_plugin) {
  const std::scoped_lock lock(mutex_);
  if (with_ir_plugin && !has_ir_plugin_ && !installation_.ir_plugin.empty()) {
    KILN_TRY(AddPlugin(installation_.ir_plugin));
    has_ir_plugin_ = true;
  }
  std::vector<Backend*> ordered;
  ordered.reserve(backends_.size());
  for (Backend& backend : backends_) ordered.push_back(&backend);
  std::stable_sort(ordered.begin(), ordered.end(), [](const Backend* a, const Backend* b) {
    return PreferenceOf(a->name()) < PreferenceOf(b->name());
  });
  return ordered;
}

}  // namespace kiln
