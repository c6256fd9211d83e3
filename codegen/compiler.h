// Public: the way from generated code to an Artifact.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "kiln/artifact/bundle.h"
#include "kiln/codegen/explanation.h"
#include "kiln/codegen/inventory.h"
#include "kiln/codegen/source.h"
#include "kiln/config/target.h"
#include "kiln/support/environment.h"

namespace kiln {

struct CompilerConfig {
  // The host's defaults, the lowest layer. They are not reported where they have no effect.
  Options defaults;
  // The call's layer, for every call. Options such as cache_dir are fixed from here on.
  Options options;
  // In place of KILN_CONFIG and the user's kiln.toml.
  std::string config_file;
  // The process's own if absent.
  std::optional<Environment> environment;
  // Whether TVM's variables count, below Kiln's.
  bool tvm_variables = true;
  // More folders that may hold NVIDIA's wheels, such as Python's site-packages.
  std::vector<std::string> toolkit_hints;
};

enum class Emit : uint8_t {
  kAuto,  // A cubin; PTX for a compute_ arch, or for a device that is newer than the toolkit.
  kCubin,
  kPtx,
  kLtoIr,
};

// "cubin", "ptx", "ltoir", or "" for kAuto.
KILN_API Result<Emit> ParseEmit(std::string_view name);

struct CompileOptions {
  Options options;  // The highest layer.
  Emit emit = Emit::kAuto;
  Options defaults;      // More of the host's defaults.
  std::stop_token stop;  // A stop request ends the compile with kCancelled.
  // Runs on the calling thread, some dozens of times a second, while a call waits. A host that must
  // poll for interrupts does it here, and requests the stop. `CompileAsync` never calls it.
  std::function<void()> on_wait;
};

// One source of a batch, with options that beat those of the call.
struct BatchItem {
  Source source;
  Options options;
};

// Call it when the program has compiled all that it will. It gives a warning for each rule that has
// matched no kernel in this process, or under `strict` an error, and says each only once. Under
// `kiln exec` it gives nothing, since that command reports for all of its processes.
KILN_API Result<std::vector<std::string>> CheckRules();

// Owns a policy's lower layers, a cache and a pool of workers. Thread-safe, and usable in a child
// after fork(). The destructor waits for asynchronous compiles, then ends the workers.
class KILN_API Compiler {
 public:
  // Reads kiln.toml and the environment, and finds the toolkit. It does not start CUDA.
  static Result<Compiler> Create(CompilerConfig config = {});

  Compiler(Compiler&&) noexcept;
  Compiler& operator=(Compiler&&) noexcept;
  ~Compiler();

  Result<Artifact> Compile(const Source& source, const Target& target = {},
                           const CompileOptions& call = {}) const;

  // Relative paths stay those of the working folder at the time of the call.
  std::future<Result<Artifact>> CompileAsync(Source source, Target target = {},
                                             CompileOptions call = {}) const;
  // The same for a host with an event loop. `on_done` runs once, on any thread, and must not throw
  // or destroy the Compiler.
  void CompileAsync(Source source, const Target& target, const CompileOptions& call,
                    std::function<void(Result<Artifact>)> on_done) const;

  // One result a source, in their order. `on_done` runs on the calling thread as each one ends.
  // `timeout` holds for each source, and does not count its wait behind the others of this call.
  using Progress = std::function<void(size_t index, const Result<Artifact>& result)>;
  std::vector<Result<Artifact>> CompileMany(std::span<const Source> sources,
                                            const Target& target = {},
                                            const CompileOptions& call = {},
                                            const Progress& on_done = {}) const;

  // The same with options for each source, as a tuner's candidates have them.
  std::vector<Result<Artifact>> CompileBatch(std::span<const BatchItem> items,
                                             const Target& target = {},
                                             const CompileOptions& call = {},
                                             const Progress& on_done = {}) const;

  // One image from any mix of source, IR, PTX, LTO IR, relocatable cubins and device libraries.
  Result<Artifact> Link(std::span<const Source> sources, const Target& target = {},
                        const CompileOptions& call = {}) const;

  // Compiles or links for each arch. A compute_ arch adds PTX as a fallback. The bundle's images
  // carry the logs and warnings.
  Result<Bundle> CompileBundle(std::span<const Source> sources, std::span<const std::string> archs,
                               const Target& target = {}, const CompileOptions& call = {}) const;

  // A bundle of independent modules, as by `Bundle::Join`. Source, IR and PTX are compiled for each
  // arch, each by itself. A finished cubin, a fatbin or a bundle goes in as it is.
  Result<Bundle> CompileModules(std::span<const Source> sources, std::span<const std::string> archs,
                                const Target& target = {}, const CompileOptions& call = {}) const;

  // Compiles, or links, to see what really happens; with no source, a small kernel stands in.
  // Fails only on a bad policy. A failed compile is explained as far as it got.
  Result<Explanation> Explain(std::span<const Source> sources, const Target& target = {},
                              const CompileOptions& call = {}) const;

  // As `Source::FromFile`, but it does not read a file that is over `max_source_size`.
  Result<Source> ReadSource(const std::string& path) const;

  CompilerInfo Info() const;
  // Loads every backend, in a worker, to see which are installed.
  Result<std::vector<BackendInfo>> ListBackends() const;
  // The built-in options in the order of docs/options.md, then those of plugins.
  std::vector<OptionInfo> ListOptions() const;
  CacheInfo InspectCache() const;
  // Whether the driver can load the toolkit's cubins. The value names both versions. The error is
  // kNotFound where there is no driver.
  Result<std::string> CheckDriver() const;
  // Reads from and writes to the server that `cache_url` names. The value is its address, or empty
  // if there is no such option.
  Result<std::string> CheckRemoteCache() const;
  // Removes the least recently used from the disk cache until at most `size` is left, such as
  // "1 GiB" or "0". An empty one stands for `cache_size`.
  Status PruneCache(std::string_view size = "") const;
  // Copies the disk cache to the store that `cache_url` names, and returns the number of entries.
  Result<uint64_t> PushCache() const;

 private:
  struct State;
  friend class Engine;
  explicit Compiler(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace kiln
