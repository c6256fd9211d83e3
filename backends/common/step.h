// The plugin interface as Kiln's own backends see it from C++.
#pragma once

#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "kiln/backends/common/step_result.h"
#include "kiln/backends/plugin.h"
#include "kiln/config/option_keys.h"
#include "kiln/support/arch.h"
#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln {

inline std::string_view BytesOf(const kiln_file& file) { return {file.data, file.size}; }

class Step {
 public:
  explicit Step(kiln_step* raw) : raw_(raw) {}

  const kiln_step& raw() const { return *raw_; }
  std::span<const kiln_file* const> inputs() const { return {raw_->inputs, raw_->input_count}; }
  std::span<const kiln_file* const> headers() const { return {raw_->headers, raw_->header_count}; }
  const kiln_file& input() const { return *raw_->inputs[0]; }
  Strings name_expressions() const;
  Strings command() const;
  Environment command_variables() const;
  Arch arch() const { return *Arch::Parse(raw_->arch); }
  bool Writes(uint32_t formats) const { return (raw_->output_format & formats) != 0; }
  bool MakesMachineCode() const { return Writes(KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT); }

  // These only read an option. `Honour`, `Use` and `Flags` also report that it takes effect.
  Strings Texts(OptionName key) const;
  template <class T>
  T Get(OptionKey<T> key) const {
    return key.Read(Texts(key));
  }
  bool IsSet(OptionName key) const { return raw_->option_is_set(raw_, key.name) != 0; }

  void Honour(OptionName key) const { raw_->report(raw_, KILN_REPORT_HONOURED, key.name); }
  template <class T>
  T Use(OptionKey<T> key) const {
    Honour(key);
    return Get(key);
  }
  // Honours `debug` and `device_code_optimize`, which decide this together.
  bool Optimizes() const {
    const bool debug = Use(option::kDebug);
    return IsSet(option::kDeviceCodeOptimize) ? Use(option::kDeviceCodeOptimize) : !debug;
  }
  // Reports why the option, or just the words `item` of its list, has no effect.
  void Ignore(OptionName key, std::string_view item, std::string_view reason) const;

  Strings Tools(const char* name) const;
  // If it is absent, the step declines and lists where Kiln looked.
  StepResult<std::string> Tool(const char* name) const;
  // Those of the host's variables with these `names` that are set. The result depends on them.
  Environment Variables(std::initializer_list<const char*> names) const;
  std::string FindProgram(const std::string& name) const {
    return raw_->find_program(raw_, name.c_str());
  }
  Result<std::string> TempDir() const;
  // A folder of this process that outlasts the step. It is removed with the pool of workers.
  Result<std::string> WorkerDir() const;

  void Report(kiln_report kind, const std::string& text) const {
    raw_->report(raw_, kind, text.c_str());
  }
  void ReportOpenFile(const std::string& path, int descriptor) const {
    raw_->report_open_file(raw_, path.c_str(), descriptor);
  }
  void Log(const std::string& text) const { Report(KILN_REPORT_LOG, text); }
  void ReportFlags(const Strings& flags) const;
  void AddOutput(std::string_view bytes) const {
    raw_->add_output(raw_, bytes.data(), bytes.size());
  }

 private:
  kiln_step* raw_;
};

// The barrier between a C++ backend and the C interface.
template <class Call>
int Guard(const Step& step, Call call) {
  try {
    const StepStatus status = call();
    if (status) return KILN_STEP_DONE;
    step.Log(status.error().reason);
    return status.error().status;
  } catch (const std::exception& exception) {
    step.Log(exception.what());
    step.Report(KILN_REPORT_WORKER_SPOILED, "the backend threw an exception");
    return KILN_STEP_FAILED;
  }
}

// Completes `backend` from a class whose `Open` and `Run` take a `Step` and give a `StepStatus`.
template <class Backend>
constexpr kiln_backend Implement(kiln_backend backend) {
  backend.struct_size = sizeof(kiln_backend);
  backend.traits |= KILN_BACKEND_READS_VARIABLES_BY_STEP;
  backend.open = [](kiln_step* raw, void** state) {
    return Guard(Step(raw), [&]() -> StepStatus {
      auto instance = std::make_unique<Backend>();
      KILN_TRY(instance->Open(Step(raw)));
      *state = instance.release();
      return {};
    });
  };
  backend.run = [](kiln_step* raw, void* state) {
    return Guard(Step(raw), [&] { return static_cast<Backend*>(state)->Run(Step(raw)); });
  };
  backend.close = [](void* state) { delete static_cast<Backend*>(state); };
  return backend;
}

}  // namespace kiln
