// What the parts of the executor share while one job runs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kiln/backends/host/registry.h"
#include "kiln/codegen/job/job.h"
#include "kiln/support/arch.h"

namespace kiln {

// Sent before each step, so that the host can name the one that took a worker down.
struct StepNotice {
  std::string backend;
  bool has_fallback = false;  // After a crash, another backend may get the input.
  bool uses_work_file = false;
  bool takes_shortcut = false;
  void Fields(auto& archive) { archive(backend, has_fallback, uses_work_file, takes_shortcut); }
};

// How a worker process takes part. Without isolation these are empty.
struct WorkerHooks {
  std::function<void(const StepNotice&)> on_step;
  std::function<std::string()> take_printed;  // What libraries have printed since the last call.
};

// Code on its way along a route, with what its steps have said of it.
struct Unit {
  std::vector<NamedBytes> files;
  std::optional<uint32_t> source;  // Which of the job's; none once they are together.
  bool is_as_given = true;         // No step has lowered it, though one may have rewritten it.
  Strings via;                     // The backends that it has been through.
  std::string log;
  Strings kernels;  // They must reach the output.
  std::vector<LoweredName> names;
  Strings signatures;        // As KILN_REPORT_SIGNATURE has them.
  std::string ptx_of_cubin;  // If the last step has reported it.
  Strings kernels_with_setmaxnreg;
  std::optional<int64_t> register_cap;
  std::string register_cap_origin;

  Format format() const { return files[0].format; }
  std::string Describe() const;  // "a.cu (CUDA source)"
};

// How a step, or a pass along a whole route, ended.
struct StepEnd {
  StepEnd(Unit unit) : ending(Ending::kDone), unit(std::move(unit)) {}
  StepEnd(Error error) : error(std::move(error)) {}
  StepEnd(Ending ending, std::string reason)
      : ending(ending), error{ErrorCode::kUnsupported, std::move(reason)} {}

  Ending ending = Ending::kFailed;
  Unit unit;                        // If done.
  Error error;                      // If failed or declined.
  bool input_may_be_valid = false;  // It failed, and another backend may take the input.
};

inline constexpr const char* kFileChanged =
    "one of its files changed during the compile, or is no regular file";

// One job's run, over all its passes along the route.
struct Trace {
  const Job& job;
  const Policy& policy;  // Without the settings that are for one backend.
  Registry& registry;
  const WorkerHooks& hooks;
  Arch arch;

  Record record;  // Its steps are those of the latest pass.
  std::vector<TakenShortcut> shortcuts;
  FileSetBuilder files;
  VariableSet variables;
  // Whether the job, or one of these files, names a macro such as __TIME__.
  std::function<bool(FileSet)> uses_the_clock;
  Strings wrote_invalid_ptx;  // Backends that later passes leave out.
  std::string uncacheable;
  bool spoiled_worker = false;
  int dumped_steps = 0;
};

}  // namespace kiln
