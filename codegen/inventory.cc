// The methods of Compiler that look at its set-up and its cache, and compile nothing.
#include "kiln/codegen/inventory.h"

#include "kiln/codegen/engine.h"
#include "kiln/config/values.h"

namespace kiln {
namespace {

std::vector<Format> FormatsIn(uint32_t set) {
  std::vector<Format> formats;
  for (uint32_t bit = 1; bit <= KILN_FORMAT_CUBIN; bit *= 2) {
    if ((set & bit) != 0) formats.push_back(static_cast<Format>(bit));
  }
  return formats;
}

// Its folder may hold entries even while the tier is off.
DiskStore OpenDisk(const Setup& setup) {
  return {setup.cache_dir, static_cast<uint64_t>(setup.fixed.Get(option::kCacheSize).value_or(0)),
          DiskStore::Use::kShared};
}

}  // namespace

CompilerInfo Compiler::Info() const {
  const Setup& setup = Engine::Of(*this).setup();
  const Toolkit& toolkit = setup.worker_config.installation.toolkit;
  CompilerInfo info = {setup.config_file, toolkit.root, setup.worker, setup.workers};
  if (toolkit.root.empty()) {
    info.toolkit =
        Fail(ErrorCode::kNotFound, "none found (looked in {}); set CUDA_HOME or the option toolkit",
             Join(toolkit.Paths("searched"), ", "));
  }
  return info;
}

Result<std::vector<BackendInfo>> Compiler::ListBackends() const {
  KILN_TRY(const std::vector<BackendFacts> found, Engine::Of(*this).Backends());
  std::vector<BackendInfo> backends;
  for (const auto& [backend, is_available, status] : found) {
    if (backend.OnlyPrepares()) continue;
    backends.push_back({backend.name, backend.description, FormatsIn(backend.reads),
                        FormatsIn(backend.writes), is_available, status});
  }
  return backends;
}

std::vector<OptionInfo> Compiler::ListOptions() const {
  std::vector<OptionInfo> options;
  for (const OptionSpec* spec : Engine::Of(*this).setup().table.All()) {
    options.push_back({spec->name, spec->TypeName(), spec->fallback, spec->help,
                       Split(spec->aliases, " "), !spec->Is(kTrusted)});
  }
  return options;
}

CacheInfo Compiler::InspectCache() const {
  Engine& engine = Engine::Of(*this);
  if (engine.setup().cache_dir.empty()) return {};
  const DiskStore disk = OpenDisk(engine.setup());
  const DiskUsage usage = disk.Usage();
  CacheInfo info = {disk.Name(), disk.capacity(), usage.entries, usage.entry_bytes,
                    usage.work_bytes};
  if (engine.disk() != nullptr) {
    const Result<Store::Lock> lock = engine.disk()->TryLock({}, {});
    if (!lock) info.writable = lock.error();
  }
  return info;
}

Result<std::string> Compiler::CheckDriver() const {
  const int driver = InstalledDriverVersion();
  if (driver == 0) return Error{ErrorCode::kNotFound, "there is no CUDA driver"};
  const int toolkit = Engine::Of(*this).setup().worker_config.installation.toolkit.Version();
  KILN_TRY(CheckDriverLoads(driver, toolkit));
  const std::string text = "CUDA " + CudaVersionText(driver);
  return toolkit == 0 ? text
                      : Fmt("{}, which loads the cubins of the toolkit's CUDA {}", text,
                            CudaVersionText(toolkit));
}

Result<std::string> Compiler::CheckRemoteCache() const {
  // A connection of its own, since trouble makes a store rest.
  KILN_TRY(const std::unique_ptr<Store> store, Engine::Of(*this).OpenRemote());
  if (store == nullptr) return std::string();
  const Status status = store->Check();
  if (!status) return Fail(status.error().code, "{}: {}", store->Name(), status.error().message);
  return store->Name();
}

Status Compiler::PruneCache(std::string_view size) const {
  const Setup& setup = Engine::Of(*this).setup();
  if (setup.cache_dir.empty()) return Invalid("there is no cache: set HOME or cache_dir");
  DiskStore disk = OpenDisk(setup);
  if (size.empty()) return disk.Prune(disk.capacity());
  const Result<Strings> bytes =
      ParseValue(*setup.table.Find(option::kCacheSize), {"", std::string(size)});
  if (!bytes) return Invalid("bad size '{}': {}", size, bytes.error().message);
  return disk.Prune(NumberKey::Read(*bytes).value_or(0));
}

Result<uint64_t> Compiler::PushCache() const {
  const Engine& engine = Engine::Of(*this);
  KILN_TRY(const std::unique_ptr<Store> store, engine.OpenRemote());
  if (store == nullptr) return Invalid("there is no store to push to: set cache_url");
  uint64_t count = 0;
  for (const std::string& path : OpenDisk(engine.setup()).ListFiles()) {
    const Result<std::string> bytes = ReadFile(path);
    if (!bytes) continue;  // It has just been evicted.
    Status status;
    if (const std::optional<Digest> input = Digest::FromHex(StemOf(path));
        input && path.ends_with(".history")) {
      status = store->Put({*input, /*names_history=*/true}, *bytes, Store::TimePoint::max());
    } else if (const std::optional<StoredEntry> entry = StoredEntry::Parse(*bytes)) {
      status = entry->PutInto(*store, Store::TimePoint::max());
      ++count;
    }
    if (!status) return Fail(status.error().code, "{}: {}", store->Name(), status.error().message);
  }
  return count;
}

Result<Source> Compiler::ReadSource(const std::string& path) const {
  const int64_t limit = Engine::Of(*this).setup().fixed.Get(option::kMaxSourceSize).value_or(0);
  Result<Source> source = Source::FromFile(path, limit > 0 ? limit : UINT64_MAX);
  if (source || source.error().code != ErrorCode::kLimit) return source;
  return Error{ErrorCode::kLimit, source.error().message + ", which is max_source_size"};
}

}  // namespace kiln
