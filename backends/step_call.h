// Kiln's side of the plugin interface: one call of a backend, and all that it reports.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/artifact/artifact.h"
#include "kiln/backends/plugin.h"
#include "kiln/backends/toolkit.h"
#include "kiln/config/policy.h"
#include "kiln/support/file_set.h"

namespace kiln {

inline constexpr auto kPreparedIr = static_cast<Format>(KILN_FORMAT_PREPARED_IR);

constexpr bool Holds(uint32_t formats, Format format) {
  return (formats & static_cast<uint32_t>(format)) != 0;
}

struct NamedBytes {
  Format format = Format::kCuda;
  std::string name;
  std::string bytes;
  void Fields(auto& archive) { archive(format, name, bytes); }
};

// What every backend of one worker shares.
struct Installation {
  Toolkit toolkit;
  Strings plugins;
  std::string ir_plugin;  // Kiln's own, loaded only when needed. Empty if it is not installed.
  Strings variables;      // NAME=VALUE
  std::string fingerprint;
  std::string temp_root;  // Made on demand.
  void Fields(auto& archive) {
    archive(toolkit, plugins, ir_plugin, variables, fingerprint, temp_root);
  }
};

struct StepRequest {
  std::vector<NamedBytes> inputs;
  std::vector<NamedBytes> headers;
  Strings name_expressions;
  std::string arch;
  Format output = Format::kCubin;
  bool is_part = false;
  std::string work_dir;
  bool work_dir_lasts = false;
  bool may_wait = true;
  const Policy* policy = nullptr;
  std::function<void(const std::string& path, bool found)> on_file;
  std::function<void(const Strings& flags_so_far)> on_flag;  // Called at once: the step may crash.
  std::function<void()> on_work_file;
  std::function<void(std::string_view name, std::string_view text)> on_dump;
};

struct StepReply {
  kiln_step_status status = KILN_STEP_FAILED;
  Strings outputs;
  std::string log;
  std::string uncacheable;
  std::string doubt;
  Strings honoured, warnings, flags, notes, lowered_names, kernels, archs, renamed;
};

// Builds a `kiln_step`, passes it to `call`, and collects the reports.
StepReply CallStep(const Installation& installation, const StepRequest& request,
                   const std::function<int(kiln_step*)>& call);

}  // namespace kiln
