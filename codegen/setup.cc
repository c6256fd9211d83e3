#include "kiln/codegen/setup.h"

#include <algorithm>
#include <cstdlib>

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

std::string DefaultCacheDir(const Environment& environment) {
  std::string folder = Variable(environment, "XDG_CACHE_HOME");
  if (!folder.starts_with('/')) folder = JoinPath(Variable(environment, "HOME"), ".cache");
  return folder.starts_with('/') ? JoinPath(folder, "kiln") : "";
}

// nvcc pastes temporary paths into shell commands, so they must be plain.
std::string TempRoot(const Environment& environment) {
  const std::string folder = Variable(environment, "TMPDIR");
  const bool is_plain =
      folder.starts_with('/') && std::ranges::all_of(folder, [](char c) {
        return (IsWordCharacter(c) && c != '$') || c == '/' || c == '.' || c == '-';
      });
  return TemporaryName(JoinPath(is_plain ? folder : "/tmp", "kiln"));
}

Status ReadLayers(const CompilerConfig& config, Setup& setup) {
  KILN_TRY(const RawSettings file,
           ReadConfigFile(config.config_file, setup.environment, setup.config_file));
  KILN_TRY(const RawSettings variables, ReadVariables(setup.environment, config.tvm_variables));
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
  KILN_TRY(settings.Add(core, setup.table, Variable(setup.environment, "HOME")));
  KILN_TRY(setup.fixed, Policy::Merge(setup.table, settings.list));
  return {};
}

Status FindTools(const CompilerConfig& config, std::optional<Toolkit> toolkit, Setup& setup) {
  const Policy& fixed = setup.fixed;
  Installation& installation = setup.hello.installation;
  Strings hints = config.toolkit_hints;
  // The Python package's own command has no host to tell it where NVIDIA's wheels are.
  const std::string module = ThisModulePath();
  if (const size_t at = module.rfind("-packages/"); at != std::string::npos) {
    hints.push_back(module.substr(0, module.find('/', at)));
  }
  installation.toolkit = toolkit && !fixed.IsSet(option::kToolkit)
                             ? std::move(*toolkit)
                             : Toolkit::Find(fixed.Get(option::kToolkit), setup.environment, hints);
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
  installation.is_isolated = fixed.Get(option::kIsolation) != "none" || !setup.session.empty();
  // Kiln's own code shapes the output too.
  setup.hello.programs = {installation.is_isolated && setup.worker ? *setup.worker : module,
                          installation.ir_plugin};
  setup.fingerprint = setup.hello.Fingerprint();
  installation.fingerprint = setup.fingerprint.Hex();
  return {};
}

}  // namespace

PooledRunner::Config Setup::PoolConfig() const {
  return {worker, hello, workers,
          std::chrono::milliseconds(fixed.Get(option::kIdleTimeout).value_or(0))};
}

Result<Setup> Setup::Read(CompilerConfig config, std::optional<Toolkit> toolkit) {
  Setup setup;
  setup.environment = config.environment ? std::move(*config.environment) : CurrentEnvironment();
  KILN_TRY(ReadLayers(config, setup));
  // Workers need neither the policy's variables nor the password that one of them may hold.
  for (const auto& [name, value] : setup.environment) {
    if (!name.starts_with("KILN_") && name != "LD_AUDIT")
      setup.hello.installation.variables.push_back(Fmt("{}={}", name, value));
  }
  // Even a host that hides its variables from Kiln runs under the session.
  if (const char* session = std::getenv(kSessionVariable)) setup.session = session;
  if (!setup.session.empty() && IsFile(JoinPath(setup.session, kSessionLogName))) {
    setup.session_log = JoinPath(setup.session, kSessionLogName);
  }
  KILN_TRY(FindTools(config, std::move(toolkit), setup));
  setup.hello.installation.temp_root = TempRoot(setup.environment);
  setup.hello.host = ProcessId();
  setup.cache_dir = setup.fixed.IsSet(option::kCacheDir)
                        ? Absolute(setup.fixed.Get(option::kCacheDir))
                        : DefaultCacheDir(setup.environment);
  const int64_t workers = setup.fixed.Get(option::kWorkers).value_or(0);
  const auto affordable = static_cast<int64_t>(UsableMemory() / kMemoryForEachWorker);
  setup.workers = workers > 0 ? workers : std::clamp<int64_t>(affordable, 1, UsableCores());
  return setup;
}

}  // namespace kiln
