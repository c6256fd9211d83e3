// Public: every fallible call in Kiln returns a `Result`, so hosts need no exceptions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

// Marks what libkiln.so exports.
#define KILN_API __attribute__((visibility("default")))

namespace kiln {

enum class ErrorCode : uint8_t {
  kInvalidArgument = 1,  // Bad usage: an option, a target, a launch's arguments.
  kCompileFailed = 2,    // The input does not compile. The message holds the compiler's log.
  kUnsupported = 3,      // Nothing installed, or not the named backend, can do the job.
  kNotFound = 4,         // A file, toolkit, driver, device or kernel is absent.
  kCorrupt = 5,          // A cubin, bundle or other stored file is damaged.
  kLimit = 6,            // A size, time or memory limit was passed.
  kCrashed = 7,          // A worker died.
  kCancelled = 8,
  kDevice = 9,  // The driver reported an error.
  kSystem = 10,
};

struct Error {
  ErrorCode code = ErrorCode::kSystem;
  std::string message;
};

// A value or an error. Reading the side that is absent is undefined, as with `std::optional`.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return *std::get_if<1>(&state_); }

  T& operator*() & { return *std::get_if<0>(&state_); }
  const T& operator*() const& { return *std::get_if<0>(&state_); }
  T operator*() && { return std::move(*std::get_if<0>(&state_)); }
  T* operator->() { return std::get_if<0>(&state_); }
  const T* operator->() const { return std::get_if<0>(&state_); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_.has_value(); }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return *error_; }

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;

}  // namespace kiln

// `KILN_TRY(auto x, F());` binds the value or returns the error. `KILN_TRY(F());` only returns it.
#define KILN_TRY(...) KILN_PICK_(__VA_ARGS__, KILN_BIND_, KILN_CHECK_, )(__VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define KILN_PICK_(a, b, chosen, ...) chosen
#define KILN_JOIN_(a, b) a##b
#define KILN_NAME_(counter) KILN_JOIN_(kiln_result_, counter)
#define KILN_BIND_(target, call) KILN_BIND_AS_(KILN_NAME_(__COUNTER__), target, call)
#define KILN_BIND_AS_(result, target, call) \
  auto result = (call);                     \
  if (!result.ok()) return result.error();  \
  target = std::move(*result)
#define KILN_CHECK_(call)                                                         \
  do {                                                                            \
    if (auto kiln_status = (call); !kiln_status.ok()) return kiln_status.error(); \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)
