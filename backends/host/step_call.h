// Kiln's side of the plugin interface: one call of a backend, and all that it reports.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/backends/host/declaration.h"
#include "kiln/backends/host/toolkit.h"
#include "kiln/config/policy.h"
#include "kiln/support/file_set.h"
#include "kiln/support/variable_set.h"

namespace kiln {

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
  Strings variables;      // The host's, as NAME=VALUE.
  std::string fingerprint;
  std::string temp_root;     // Made on demand.
  bool is_isolated = false;  // The backends run in a worker, and not in the host.
  void Fields(auto& archive) {
    archive(toolkit, plugins, ir_plugin, variables, fingerprint, temp_root, is_isolated);
  }
};

struct StepRequest {
  std::vector<NamedBytes> inputs;
  std::vector<NamedBytes> headers;
  Strings name_expressions;
  Strings command;
  Strings command_variables;
  std::string arch;
  Format output = Format::kCubin;
  bool is_part = false;
  std::string work_dir;
  bool work_dir_lasts = false;
  bool may_wait = true;
  bool wants_ptx = false;
  const Policy* policy = nullptr;
  // These collect what the step's result depends on.
  FileSetBuilder* files = nullptr;
  VariableSet* variables = nullptr;
  std::function<void(const Strings& flags_so_far)> on_flag;  // Called at once: the step may crash.
  std::function<void()> on_work_file;
  std::function<void()> on_shortcut;
  std::function<void(std::string_view name, std::string_view text)> on_dump;
};

struct StepReply {
  kiln_step_status status = KILN_STEP_FAILED;
  Strings outputs;
  std::string log;
  std::string ptx_of_cubin;
  std::string uncacheable;
  std::string doubt;  // Why another backend may take the input that this one failed on.
  bool spoiled_worker = false;
  // The texts of each kind of report.
  Strings honoured, ignored, approximations, warnings, flags, notes, lowered_names, kernels, archs,
      renamed, shortcuts, signatures, included;
  void Fields(auto& archive) {
    archive(outputs, log, honoured, ignored, approximations, warnings, flags, notes, lowered_names,
            kernels, renamed, signatures, ptx_of_cubin);
  }
};

// Builds a `kiln_step`, passes it to `call`, and collects the reports.
StepReply CallStep(const Installation& installation, const StepRequest& request,
                   const std::function<int(kiln_step*)>& call);

}  // namespace kiln
