// The backends of one worker: the built-in ones, and those of plugins. Thread-safe.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "kiln/backends/host/step_call.h"

namespace kiln {

class Backend {
 public:
  // `libraries` are those that were loaded along with its plugin.
  Backend(const kiln_backend& raw, const Installation& installation, FileHashes& hashes,
          const FileSet& libraries);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  const Declaration& declaration() const { return declaration_; }
  bool opens_early() const { return raw_.opens_early != 0; }

  // Loads its tools, once. The reply's log is a version or a reason.
  const StepReply& Open();
  bool IsAvailable() { return Open().status == KILN_STEP_DONE; }
  // Declines if the backend is not available.
  StepReply Run(const StepRequest& request);

 private:
  void AddOwnDependencies(const StepRequest& request) const;

  kiln_backend raw_ = {};  // Fields that an older plugin lacks are 0.
  Declaration declaration_;
  const Installation& installation_;
  std::once_flag once_;
  StepReply opened_;
  void* state_ = nullptr;
  // What loading and opening it read, on which every result of its depends.
  FileSetBuilder files_;
  VariableSet variables_;
};

class Registry {
 public:
  explicit Registry(Installation installation) : installation_(std::move(installation)) {}

  // Call once, first. Fails on a plugin that cannot be loaded or is of another ABI version.
  Status Load();
  // In order of preference. Kiln's IR plugin is large, so it joins only once it is asked for.
  Result<std::vector<Backend*>> Backends(bool with_ir_plugin);
  // One of those that `Backends` gave.
  Backend& Get(std::string_view name);
  const OptionTable& options() const { return options_; }
  const Installation& installation() const { return installation_; }
  // Only while no step runs.
  void SetVariables(Strings variables) { installation_.variables = std::move(variables); }
  FileHashes& hashes() { return hashes_; }

 private:
  Status Add(const kiln_backend& raw, const std::string& source, const FileSet& libraries);
  Status AddPlugin(const std::string& path);

  Installation installation_;
  OptionTable options_;
  FileHashes hashes_;
  std::mutex mutex_;
  std::deque<Backend> backends_;
  bool has_ir_plugin_ = false;
};

}  // namespace kiln
