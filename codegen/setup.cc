#include "kiln/codegen/setup.h"

#include <unistd.h>

#include <algorithm>

#include "kiln/backends/builtins.h"
#include "kiln/codegen/workers/locate.h"
#include "kiln/config/config_file.h"
#include "kiln/config/variables.h"
#include "kiln/support/memory.h"
#include "kiln/support/shared_library.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// Twice what a worker needs for a large kernel, which leaves half of the memory to the host.
constexpr uint64_t kMemoryForEachWorker = uint64_t{512} << 20;

std::string Absolute(const std::string& path) {
  return path.empty() ? "" : JoinPath(CurrentFolder(), path);
}

std::string DefaultCacheDir(const Environment& environment, const std::string& home) {
  std::string folder = Variable(environment, "XDG_CACHE_HOME");
  if (!folder.starts_with('/')) folder = JoinPath(home, ".cache");
  return folder.starts_with('/') ? JoinPath(folder, "kiln") : "";
}

std::string TempRoot(const Environment& environment) {
  // nvcc pastes temporary paths into shell commands, so they must be plain.
  const auto is_plain = [](char c) {
    return (IsWordCharacter(c) && c != '$') || c == '/' || c == '.' || c == '-';
  };
  for (const std::string& folder :
       Strings{Variable(environment, "TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"}) {
    if (folder.starts_with('/') && std::ranges::all_of(folder, is_plain) && IsFolder(folder) &&
        access(folder.c_str(), W_OK | X_OK) == 0) {
      return TemporaryName(JoinPath(folder, "kiln"));
    }
  }
  return TemporaryName("/tmp/kiln");
}

// Workers need neither the policy's variables nor the password that one of them may hold. Nor may
// `kiln exec` take their calls of the vendor's tools for those of its program.
Strings VariablesForWorkers(Environment environment) {
  Strings preloaded = Split(Variable(environment, "LD_PRELOAD"), ": ");
  if (std::erase_if(preloaded, [](const auto& path) { return NameOf(path) == kPreloadName; }) > 0) {
    environment["LD_PRELOAD"] = Join(preloaded, ":");
    if (preloaded.empty()) environment.erase("LD_PRELOAD");
  }
  Strings variables;
  for (const auto& [name, value] : environment) {
    if (!name.starts_with("KILN_")) variables.push_back(Fmt("{}={}", name, value));
  }
  return variables;
}

Status ReadLayers(Setup& setup) {
  const CompilerConfig& config = setup.host->config;
  KILN_TRY(const RawSettings file,
           ReadConfigFile(config.config_file, setup.environment, setup.config_file));
  KILN_TRY(const RawSettings variables,
           ReadVariables(setup.environment, config.tvm_variables, setup.host->folder));
  for (const RawSettings& layer : {AtLayer(config.defaults, Layer::kHost), file, variables,
                                   AtLayer(config.options, Layer::kCall)}) {
    setup.raw.insert(setup.raw.end(), layer.begin(), layer.end());
  }
  RawSettings core = setup.raw;
  std::erase_if(core, [&](const RawSetting& setting) {
    const OptionSpec* spec = setup.table.Find(setting.option.name);
    return spec == nullptr || !(spec->Is(kOfCore) || spec->Is(kOfCompiler));
  });
  Settings settings;
  KILN_TRY(settings.Add(core, setup.table, setup.home));
  KILN_TRY(setup.fixed, Policy::Merge(setup.table, settings.list));
  return {};
}

Toolkit ToolkitOf(const Setup& setup) {
  const Toolchain& toolchain = setup.host->toolchain;
  if (!toolchain.path.empty() && !setup.fixed.IsSet(option::kToolkit)) {
    Toolkit toolkit = Toolkit::Around(toolchain.backend, toolchain.path);
    if (toolchain.include_folders) toolkit.Set("include", *toolchain.include_folders);
    return toolkit;
  }
  Strings hints = setup.host->config.toolkit_hints;
  // The Python package's own command has no host to tell it where NVIDIA's wheels are.
  const std::string module = ThisModulePath();
  if (const size_t at = module.rfind("-packages/"); at != std::string::npos) {
    hints.push_back(module.substr(0, module.find('/', at)));
  }
  return Toolkit::Find(setup.fixed.Get(option::kToolkit), setup.environment, hints);
}

KeyPart KeyPartOfTools(const WorkerConfig& config, const std::map<std::string, Digest>& digests) {
  const Toolkit& toolkit = config.installation.toolkit;
  std::vector<Trait> traits;
  traits.reserve(traits.size() + digests.size());
  for (const auto& [name, digest] : digests)
    traits.push_back({name, {digest.Hex()}, /*is_opaque=*/true});
  traits.push_back(
      {"the toolkit's count of header folders", {std::to_string(toolkit.Paths("include").size())}});
  // The libraries that a plugin loads lie near it, and those of Kiln's own two folders up.
  Strings roots = {toolkit.root, FolderOf(FolderOf(FolderOf(config.programs[0])))};
  if (roots[1] == "/") roots[1].clear();
  for (const auto& [name, paths] : toolkit.parts) {
    if (name != "searched" && name != "parking") Append(roots, paths);
  }
  for (const std::string& plugin : config.installation.plugins) roots.push_back(FolderOf(plugin));
  return {std::move(traits), std::move(roots)};
}

Status FindTools(Setup& setup) {
  const Policy& fixed = setup.fixed;
  Installation& installation = setup.worker_config.installation;
  installation.toolkit = ToolkitOf(setup);
  if (const std::string ptxas = Absolute(fixed.Get(option::kPtxasProgram)); !ptxas.empty()) {
    if (!IsFile(ptxas)) {
      return Invalid("ptxas_program={} (from {}) is no file", ptxas,
                     fixed.Origin(option::kPtxasProgram));
    }
    installation.toolkit.Set("ptxas", {ptxas});
  }
  for (const std::string& path : fixed.Get(option::kPlugins)) {
    if (!IsFile(path)) {
      return Invalid("the plugin {} (from {}) is no file", path, fixed.Origin(option::kPlugins));
    }
    if (!Contains(installation.plugins, RealPath(path)))
      installation.plugins.push_back(RealPath(path));
  }
  setup.worker = fixed.IsSet(option::kWorker)
                     ? Absolute(fixed.Get(option::kWorker))
                     : LocateCompanion("kiln-worker", "codegen/workers", setup.environment);
  const std::string beside_worker =
      setup.worker ? JoinPath(FolderOf(*setup.worker), kIrPluginName) : "";
  if (IsFile(beside_worker)) {
    installation.ir_plugin = beside_worker;
  } else if (auto found = LocateCompanion(kIrPluginName, kIrPluginPackage, setup.environment)) {
    installation.ir_plugin = *found;
  }

  if (auto found = LocateCompanion("libkiln_parking.so", "backends/nvcc", setup.environment)) {
    installation.toolkit.parts.push_back({"parking", {*found}});
  }

  // Under `kiln exec`, a call of NVRTC in this process would be taken for the program's own.
  installation.is_isolated = fixed.Get(option::kIsolation) != "none" || setup.session;
  // Kiln's own code shapes the output too.
  setup.worker_config.programs = {
      installation.is_isolated && setup.worker ? *setup.worker : ThisModulePath(),
      installation.ir_plugin};
  const std::map<std::string, Digest> digests = setup.worker_config.Fingerprints();
  installation.fingerprint = setup.worker_config.Fingerprint(digests);
  setup.tools = KeyPartOfTools(setup.worker_config, digests);
  return {};
}

}  // namespace

PooledRunner::Config Setup::PoolConfig() const {
  return {worker, worker_config, workers,
          std::chrono::milliseconds(fixed.Get(option::kIdleTimeout).value_or(0))};
}

Result<Setup> Setup::Read(Host host) {
  Setup setup;
  const Environment own = ProgramEnvironment();
  setup.environment = host.config.environment.value_or(own);
  RestoreSessionVariables(setup.environment);
  setup.home = HomeFolder(setup.environment);
  setup.host = std::make_shared<const Host>(std::move(host));
  KILN_TRY(ReadLayers(setup));
  setup.worker_config.installation.variables = VariablesForWorkers(setup.environment);
  setup.session = SessionLink::Find(setup.environment);
  // Even a host that hides its variables from Kiln runs under the session.
  if (!setup.session) setup.session = SessionLink::Find(own);
  if (setup.session && IsFile(setup.session->LogPath())) {
    setup.session_log = setup.session->LogPath();
  }
  KILN_TRY(FindTools(setup));
  setup.worker_config.installation.temp_root = TempRoot(setup.environment);
  setup.worker_config.host = ProcessId();
  setup.cache_dir = setup.fixed.IsSet(option::kCacheDir)
                        ? Absolute(setup.fixed.Get(option::kCacheDir))
                        : DefaultCacheDir(setup.environment, setup.home);
  const int64_t workers = setup.fixed.Get(option::kWorkers).value_or(0);
  const auto affordable = static_cast<int64_t>(UsableMemory() / kMemoryForEachWorker);
  setup.workers = workers > 0 ? workers : std::clamp<int64_t>(affordable, 1, UsableCores());
  return setup;
}

}  // namespace kiln
