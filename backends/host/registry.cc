#include "kiln/backends/host/registry.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "kiln/backends/builtins.h"
#include "kiln/config/flags.h"
#include "kiln/support/shared_library.h"
#include "kiln/support/this_process.h"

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

// The fingerprint covers a plugin's own file. `libraries` receives those that outside plugins have
// brought into the process, since one plugin may use what another has loaded.
Result<SharedLibrary> OpenOutsidePlugin(const std::string& path, FileHashes& hashes,
                                        FileSet& libraries) {
  // A library stays loaded for good, so this is the process's knowledge and not one registry's.
  static std::mutex mutex;
  static auto* const plugins = new std::map<std::string, Digest>;
  static auto* const brought_in = new FileSet;
  const std::scoped_lock lock(mutex);
  KILN_TRY(const Digest content, HashFile(path));
  if (plugins->contains(path) && plugins->at(path) != content) {
    return Invalid(
        "it has changed since this process loaded it; restart, or use isolation=process");
  }
  const Strings before = LoadedLibraries();
  KILN_TRY(SharedLibrary library, SharedLibrary::Open(path));
  plugins->emplace(path, content);
  for (const std::string& loaded : LoadedLibraries()) {
    if (loaded == path || Contains(before, loaded)) continue;
    if (auto file = hashes.Of(loaded)) brought_in->files.push_back(std::move(*file));
  }
  libraries = *brought_in;
  return library;
}

}  // namespace

Backend::Backend(const kiln_backend& raw, const Installation& installation, FileHashes& hashes,
                 const FileSet& libraries)
    : installation_(installation), files_(hashes) {
  std::memcpy(&raw_, &raw, std::min(raw.struct_size, sizeof(raw_)));
  declaration_ = {.name = raw_.name,
                  .description = OrEmpty(raw_.description),
                  .reads = raw_.reads,
                  .writes = raw_.writes,
                  .links = raw_.links != 0,
                  .priority = raw_.priority,
                  .traits = raw_.traits,
                  .withheld_variables = OrEmpty(raw_.withheld_variables)};
  for (const kiln_option_spec* option : std::span(raw_.options, raw_.option_count)) {
    declaration_.options.push_back({.name = option->name,
                                    .type = static_cast<OptionType>(option->type),
                                    .fallback = OrEmpty(option->default_value),
                                    .help = OrEmpty(option->help)});
  }
  files_.Add(libraries);
  if (!libraries.files.empty()) variables_.Add("LD_LIBRARY_PATH", installation_.variables);
}

Backend::~Backend() {
  if (opened_.status == KILN_STEP_DONE && raw_.close != nullptr) raw_.close(state_);
}

const StepReply& Backend::Open() {
  std::call_once(once_, [&] {
    const auto open = [&](kiln_step* step) {
      return raw_.open != nullptr ? raw_.open(step, &state_) : KILN_STEP_DONE;
    };
    opened_ = CallStep(installation_, {.files = &files_, .variables = &variables_}, open);
  });
  return opened_;
}

void Backend::AddOwnDependencies(const StepRequest& request) const {
  request.files->Add(files_.set());
  request.variables->Add(variables_);
  if (!declaration_.Has(KILN_BACKEND_READS_VARIABLES_BY_STEP)) {
    request.variables->AddAll(installation_.variables);
  }
  if (declaration_.Has(KILN_BACKEND_IS_LIBRARY) && !installation_.is_isolated) {
    for (const std::string& name : Split(declaration_.withheld_variables, " ")) {
      request.variables->Add(name, installation_.variables);
    }
  }
}

StepReply Backend::Run(const StepRequest& request) {
  const kiln_step_status opening = Open().status;
  AddOwnDependencies(request);
  if (opening == KILN_STEP_DECLINED) return {.status = KILN_STEP_DECLINED, .log = opened_.log};
  if (opening != KILN_STEP_DONE) {
    // A new worker tries to load it again.
    return {.status = KILN_STEP_DECLINED,
            .log = opened_.log,
            .uncacheable = declaration_.name + " could not be loaded, which may pass",
            .spoiled_worker = true};
  }
  // Such as ptxas's file of controls.
  for (const ListKey key : {option::kPtxasOptions, option::kExtraOptions}) {
    for (const std::string& path : FilesNamedBy(request.policy->Get(key)))
      request.files->AddRead(path);
  }
  return CallStep(installation_, request, [&](kiln_step* step) { return raw_.run(step, state_); });
}

Status Registry::Load() {
  for (const kiln_backend* raw : BuiltinBackends()) KILN_TRY(Add(*raw, "Kiln", {}));
  for (const std::string& path : installation_.plugins) KILN_TRY(AddPlugin(path));
  return {};
}

Status Registry::Add(const kiln_backend& raw, const std::string& source, const FileSet& libraries) {
  if (!IsComplete(raw)) return Invalid("a backend of {} lacks a size, a name or `run`", source);
  for (const Backend& other : backends_) {
    if (other.declaration().name == raw.name) {
      return Invalid("{} has a second backend {}", source, raw.name);
    }
  }
  if (Lower(raw.name) != raw.name) return Invalid("{}: {} is not lower case", source, raw.name);
  Backend& backend = backends_.emplace_back(raw, installation_, hashes_, libraries);
  for (const OptionSpec& spec : backend.declaration().options) KILN_TRY(options_.Add(spec));
  if (installation_.is_isolated)
    UnsetVariables(Split(backend.declaration().withheld_variables, " "));
  if (backend.opens_early()) backend.Open();
  return {};
}

Status Registry::AddPlugin(const std::string& path) {
  FileSet libraries;
  const Result<SharedLibrary> library = path == installation_.ir_plugin
                                            ? SharedLibrary::Open(path)
                                            : OpenOutsidePlugin(path, hashes_, libraries);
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
    KILN_TRY(Add(*raw, path, libraries));
  }
  return {};
}

Backend& Registry::Get(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  return *std::ranges::find(backends_, name, [](const Backend& b) { return b.declaration().name; });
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
    return a->declaration().priority > b->declaration().priority;
  });
  return ordered;
}

}  // namespace kiln
