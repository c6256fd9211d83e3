// How a step of one of Kiln's own backends ends, as a value that KILN_TRY passes on.
#pragma once

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "kiln/backends/plugin.h"
#include "kiln/support/text.h"

namespace kiln {

// Any end but KILN_STEP_DONE.
struct Stop {
  kiln_step_status status = KILN_STEP_FAILED;
  std::string reason;
};

// The backend cannot take this input, and another may.
template <class... Args>
Stop Decline(fmt::format_string<Args...> reason, Args&&... arguments) {
  return {KILN_STEP_DECLINED, Fmt(reason, std::forward<Args>(arguments)...)};
}

// The policy is at fault, and not the input.
template <class... Args>
Stop BadOption(fmt::format_string<Args...> reason, Args&&... arguments) {
  return {KILN_STEP_BAD_OPTION, Fmt(reason, std::forward<Args>(arguments)...)};
}

inline Stop Failed(std::string reason) { return {KILN_STEP_FAILED, std::move(reason)}; }

// Gives the worker back while another one makes something that this step needs.
inline Stop Busy() { return {KILN_STEP_BUSY, ""}; }

// A value, or the reason why the step stops. An `Error` of any code is a failure.
template <class T>
class [[nodiscard]] StepResult {
 public:
  StepResult()
    requires std::is_same_v<T, std::monostate>
      : value_(T()) {}
  StepResult(T value) : value_(std::move(value)) {}
  StepResult(Stop stop) : stop_(std::move(stop)) {}
  StepResult(Error error) : stop_(Failed(std::move(error.message))) {}

  bool ok() const { return value_.has_value(); }
  explicit operator bool() const { return ok(); }
  const Stop& error() const { return stop_; }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Stop stop_;
};

using StepStatus = StepResult<std::monostate>;

}  // namespace kiln
