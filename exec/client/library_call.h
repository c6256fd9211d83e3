// What the answers to the C APIs of the vendor's libraries share.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "kiln/exec/client_interface.h"
#include "kiln/support/text.h"
#include "offer.h"

namespace kiln::exec {

// What Kiln knows of each of a library's objects. As in the library, only one thread at a time may
// use an object.
template <class State>
class Objects {
 public:
  static Objects& Get() {
    // Never destroyed, since a program's own destructors may call the library.
    static Objects* const objects = [] {
      const auto unlock = [] { Get().mutex_.unlock(); };
      pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
      return new Objects;
    }();
    return *objects;
  }

  void Add(uintptr_t handle, State state) {
    const std::scoped_lock lock(mutex_);
    states_[handle] = std::move(state);
  }

  void Remove(uintptr_t handle) {
    const std::scoped_lock lock(mutex_);
    states_.erase(handle);
  }

  State* Find(uintptr_t handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = states_.find(handle);
    return found != states_.end() ? &found->second : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<uintptr_t, State> states_;
};

// A call that the program's object stands for, and Kiln's answer to it.
struct OfferedCall {
  bool IsAnsweredByKiln() const { return result.ending == ToolResult::Ending::kDone; }

  const std::string* Buffer(std::string_view name) const {
    const auto found = std::ranges::find(result.buffers, name, &ToolResult::Output::name);
    return found != result.buffers.end() ? &found->bytes : nullptr;
  }

  // From now on the library itself compiles, and that is reported.
  void LeaveToTool(const char* reason) {
    call.action = ToolCall::Action::kReportBypass;
    call.bypass_reason = reason;
  }

  ToolCall call;
  // Of the latest compile. Unless Kiln left that to the library, it answers every question about
  // it.
  ToolResult result;
  bool has_been_compiled = false;
  bool has_caught_up = false;  // The library has repeated the compile that Kiln made.
  bool has_overrides = false;
};

class LibraryCall {
 public:
  explicit LibraryCall(const kiln_call& call)
      : library_(*call.library),
        function_(call.function),
        arguments_(call.arguments),
        real_(call.real) {}

  int Forward() const {
    const uintptr_t* a = arguments_;
    return real_(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
  }

 protected:
  template <class T>
  T* Pointer(size_t index) const {
    return reinterpret_cast<T*>(arguments_[index]);  // NOLINT(performance-no-int-to-ptr)
  }

  int Integer(size_t index) const { return static_cast<int>(arguments_[index]); }

  // The texts that two arguments give as a count and a list. Nothing if a pointer is null.
  std::optional<Strings> Texts(size_t count_index) const {
    const int count = Integer(count_index);
    const auto* texts = Pointer<const char*>(count_index + 1);
    if (count < 0 || (count > 0 && texts == nullptr) ||
        std::count(texts, texts + count, nullptr) > 0) {
      return std::nullopt;
    }
    return Strings(texts, texts + count);
  }

  // Has the library compile the object of this call, whose compile function takes a list of flags.
  void CatchUpOnCompile(OfferedCall& object, int compile_function) const {
    if (!object.IsAnsweredByKiln() || std::exchange(object.has_caught_up, true)) return;
    const std::vector<const char*> flags = Pointers(object.call.arguments);
    library_.real[compile_function](arguments_[0], flags.size(),
                                    reinterpret_cast<uintptr_t>(flags.data()), 0, 0, 0, 0, 0);
  }

  // Offers the object's call. If that is left to the library, this call goes there, and its status
  // is the value. Otherwise the result is done or has failed, and its log says which.
  std::optional<int> OfferOrForward(OfferedCall& object) const {
    ToolResult& result = object.result = Offer(object.call);
    object.has_overrides = !result.overrides.empty();
    if (result.ending == ToolResult::Ending::kFailed) result.log = LogOf(result.error);
    if (result.ending != ToolResult::Ending::kLeftToTool) return std::nullopt;
    const BypassTimer timer(std::exchange(result, {}));
    const int status = Forward();
    timer.Report();
    return status;
  }

  static std::string LogOf(const Error& error) { return Fmt("kiln: error: {}\n", error.message); }

  // Each output has one function for its size, and one for its bytes. The library itself answers
  // for an output that the compile did not have, and refuses a null pointer.
  int Give(const std::string* bytes, int function_for_size) const {
    if (bytes == nullptr || arguments_[1] == 0) return Forward();
    if (function_ == function_for_size) {
      *Pointer<size_t>(1) = bytes->size();
    } else {
      bytes->copy(Pointer<char>(1), bytes->size());
    }
    return 0;
  }

  const kiln_library& library_;
  const int function_;
  const uintptr_t* const arguments_;

 private:
  const kiln_function real_;
};

// While it is on, the calling thread's compiles go straight to NVRTC.
void PauseNvrtc(bool is_on);

int AnswerNvrtc(const kiln_call& call);
int AnswerNvvm(const kiln_call& call);
int AnswerNvjitlink(const kiln_call& call);
int AnswerDriver(const kiln_call& call);

}  // namespace kiln::exec
