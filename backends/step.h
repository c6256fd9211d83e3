// The plugin interface as Kiln's own backends see it from C++.
#pragma once

#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "kiln/backends/plugin.h"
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
  Arch arch() const { return *Arch::Parse(raw_->arch); }
  bool Writes(uint32_t formats) const { return (raw_->output_format & formats) != 0; }
  bool MakesMachineCode() const { return Writes(KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT); }

  // These only look. `Honour`, `Use` and the methods of `Flags` also vouch for the option.
  Strings List(const char* option) const;
  std::string Text(const char* option) const;
  bool Bool(const char* option) const { return Text(option) == "true"; }
  bool IsSet(const char* option) const { return raw_->option_is_set(raw_, option) != 0; }
  void Honour(const char* option) const { raw_->report(raw_, KILN_REPORT_HONOURED, option); }
  bool Use(const char* option) const {
    Honour(option);
    return Bool(option);
  }
  // Honours `debug` and `device_code_optimize`, which decide this together.
  bool Optimizes() const {
    const bool debug = Use("debug");
    return IsSet("device_code_optimize") ? Use("device_code_optimize") : !debug;
  }

  Strings Tools(const char* name) const;
  // If it is absent, the error declines the step and lists where Kiln looked.
  Result<std::string> Tool(const char* name) const;
  Environment environment() const;
  Result<std::string> TempDir() const;

  void Report(kiln_report kind, const std::string& text) const {
    raw_->report(raw_, kind, text.c_str());
  }
  void Log(const std::string& text) const { Report(KILN_REPORT_LOG, text); }
  void ReportFlags(const Strings& flags) const;
  void AddOutput(std::string_view bytes) const {
    raw_->add_output(raw_, bytes.data(), bytes.size());
  }

  // Return this to give the worker back while another makes something that this step needs.
  static Error Busy() { return {ErrorCode::kCancelled, ""}; }

 private:
  kiln_step* raw_;
};

template <class... Args>
Error Decline(fmt::format_string<Args...> reason, Args&&... arguments) {
  return Fail(ErrorCode::kUnsupported, reason, std::forward<Args>(arguments)...);
}

// Spells options as a tool's flags, and honours each option that it is asked about.
class Flags {
 public:
  explicit Flags(const Step& step) : step_(step) {}

  void Add(std::string flag) { list_.push_back(std::move(flag)); }
  // `flag` if the option is true.
  void Switch(const char* option, std::string flag);
  // `prefix` and each item, if the option is set.
  void Values(const char* option, std::string_view prefix);
  // `prefix` and 0 or 1, set or not.
  void Bit(const char* option, std::string_view prefix);
  // Appends `extra_options`, less exact repeats, which some tools reject.
  void Extra();

  const Strings& list() const { return list_; }

 private:
  Step step_;
  Strings list_;
};

// The flags that the policy asks of ptxas, for each backend that runs or embeds it.
Strings PtxasFlags(const Step& step);

// Runs a program to its end and returns what it printed. On failure that is the error's message.
Result<std::string> RunTool(const Strings& arguments, const Environment& environment,
                            const std::string& folder);

struct Assembled {
  std::string cubin;
  std::string log;
};
// Runs the toolkit's ptxas. Its log names the step's input.
Result<Assembled> RunPtxas(const Step& step, std::string_view ptx, const Strings& flags);

// The barrier between a C++ backend and the C interface.
template <class Call>
int Guard(const Step& step, Call call) {
  try {
    const Status status = call();
    if (status) return KILN_STEP_DONE;
    if (status.error().code == ErrorCode::kCancelled) return KILN_STEP_BUSY;
    step.Log(status.error().message);
    if (status.error().code == ErrorCode::kInvalidArgument) return KILN_STEP_BAD_OPTION;
    return status.error().code == ErrorCode::kUnsupported ? KILN_STEP_DECLINED : KILN_STEP_FAILED;
  } catch (const std::exception& exception) {
    step.Log(exception.what());
    return KILN_STEP_FAILED;
  }
}

// Completes `backend` from a class with `Status Open(const Step&)` and `Status Run(const Step&)`.
template <class Backend>
constexpr kiln_backend Implement(kiln_backend backend) {
  backend.struct_size = sizeof(kiln_backend);
  backend.open = [](kiln_step* raw, void** state) {
    return Guard(Step(raw), [&]() -> Status {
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
