// The backends of one worker: the built-in ones, and those of plugins. Thread-safe.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "kiln/backends/step_call.h"

namespace kiln {

// What a host learns about a backend without loading it.
struct BackendInfo {
  std::string name;
  std::string description;
  uint32_t reads = 0;
  uint32_t writes = 0;
  bool available = false;
  std::string status;  // Its version, or what is missing.
  std::vector<OptionSpec> options;
  void Fields(auto& archive) {
    archive(name, description, reads, writes, available, status, options);
  }
};

class Backend {
 public:
  Backend(const kiln_backend& raw, const Installation& installation)
      : raw_(raw), installation_(installation) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  std::string name() const { return raw_.name; }
  bool Reads(Format format) const { return Holds(raw_.reads, format); }
  bool Writes(Format format) const { return Holds(raw_.writes, format); }
  const kiln_backend& raw() const { return raw_; }
  std::vector<OptionSpec> Options() const;

  // Loads its tools, once. The reply's log is a version or a reason.
  const StepReply& Open();
  bool IsAvailable() { return Open().status == KILN_STEP_DONE; }
  StepReply Run(const StepRequest& request);
  BackendInfo Describe();

 private:
  const kiln_backend& raw_;
  const Installation& installation_;
  std::once_flag once_;
  StepReply opened_;
  void* state_ = nullptr;
};

class Registry {
 public:
  explicit Registry(Installation installation) : installation_(std::move(installation)) {}

  // Call once, first. Fails on a plugin that cannot be loaded or is of another ABI version.
  Status Load();
  // In order of preference. Kiln's IR plugin is large, so it joins only once it is asked for.
  Result<std::vector<Backend*>> Backends(bool with_ir_plugin);
  const OptionTable& options() const { return options_; }
  const Installation& installation() const { return installation_; }

 private:
  Status Add(const kiln_backend& raw, const std::string& source);
  Status AddPlugin(const std::string& path);

  Installation installation_;
  OptionTable options_;
  std::mutex mutex_;
  std::deque<Backend> backends_;
  bool has_ir_plugin_ = false;
};

}  // namespace kiln
