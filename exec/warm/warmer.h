// Compiles recordings into the cache, on threads of its own and behind the requests of any program.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "kiln/codegen/tool_calls/tool_service.h"
#include "kiln/exec/warm/recordings.h"

namespace kiln::exec {

class Warmer {
 public:
  struct Outcome {
    std::string name;
    Result<CacheStatus> result;  // The error says why the request was skipped.
    Strings warnings;
  };

  struct Config {
    Environment environment;  // With the session's policy.
    Toolkit toolkit;          // For a request whose own is gone.
    std::string temp;         // A folder for generated files.
    size_t threads = 1;
    Strings archs;  // Each request is compiled for each, in place of its own.
    // What a request has set for these options gives way. Of a list, only equal values do.
    Options replaced;
    bool is_logged = false;
    // Called for one outcome at a time, on the warmer's threads.
    std::function<void(const Outcome&)> on_outcome;
  };

  // The service must outlive it.
  Warmer(Recordings recordings, ToolService& service, Config config);
  Warmer(const Warmer&) = delete;
  Warmer& operator=(const Warmer&) = delete;
  // Cancels what is left.
  ~Warmer();

  // It stops early once `should_stop` says so.
  void Wait(const std::function<bool()>& should_stop);

 private:
  void Work();
  Outcome Warm(size_t index) const;
  Outcome Replay(const RecordedRequest& request) const;
  Outcome ReplayOwnCall(const RecordedRequest& request) const;

  const Recordings recordings_;
  ToolService& service_;
  const Config config_;
  const size_t total_;
  std::stop_source stop_;
  std::atomic<size_t> next_ = 0, done_ = 0;
  std::mutex mutex_;
  std::vector<std::thread> threads_;
};

}  // namespace kiln::exec
