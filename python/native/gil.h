// Lets go of the GIL around calls that can wait.
//
// Nearly any call of the CUDA driver can wait for the device: one that frees memory, one that loads
// or unloads code, and a launch into a full queue. The device in turn may be waiting for a host
// callback that is written in Python, so a thread that kept the GIL would wait for ever.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <mutex>
#include <utility>

namespace kiln::python {

// Once the interpreter is exiting, Python before 3.14 ends a daemon thread that asks for the GIL by
// unwinding its stack, which aborts the process in C++. Such a thread sleeps here instead, as it
// does in 3.14. Whatever may take the GIL or run Python code goes through this.
template <class Call>
auto SleepIfExiting(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// Releases the GIL for as long as it lives.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { Acquire(); }

  // Holds it again for one call on this thread, which must not throw.
  template <class Call>
  void Holding(Call call) {
    Acquire();
    SleepIfExiting(call);
    thread_ = PyEval_SaveThread();
  }

 private:
  void Acquire() {
    SleepIfExiting([&] { PyEval_RestoreThread(thread_); });
  }

  PyThreadState* thread_;
};

template <class Call>
auto WithoutGil(Call call) {
  const ReleasedGil released;
  return call();
}

// Never waits for the mutex with the GIL held, since its owner may be waiting for the GIL.
inline std::unique_lock<std::mutex> LockWithoutGil(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) WithoutGil([&] { lock.lock(); });
  return lock;
}

// A handle of the runtime, as a Python object holds it. Python destroys its objects with the GIL
// held, and the last copy of a handle frees memory or unloads code.
template <class Handle>
class FreedWithoutGil : public Handle {
 public:
  explicit FreedWithoutGil(Handle handle) : Handle(std::move(handle)) {}
  FreedWithoutGil(FreedWithoutGil&&) noexcept = default;
  ~FreedWithoutGil() {
    const ReleasedGil released;
    const Handle dropped = std::move(static_cast<Handle&>(*this));
  }
};

}  // namespace kiln::python
