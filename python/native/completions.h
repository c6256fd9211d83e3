// Carries the results of asynchronous compiles from Kiln's threads, which never take the GIL, to
// one of Python's.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "call.h"

namespace kiln::python {

// Each function needs the GIL. A compile is known by a number of the caller's.
class Completions {
 public:
  void Start(uint64_t number, const Compiler& compiler, Source source, const nb::tuple& request);
  void Cancel(uint64_t number);
  // Waits for a compile to end. Gives its number, and its artifact or exception.
  nb::tuple Next();

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::pair<uint64_t, Result<Artifact>>> results;
  };

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::map<uint64_t, std::stop_source> running_;
};

}  // namespace kiln::python
