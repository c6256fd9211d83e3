// A small process beside `kiln exec`, in the same process group. A signal does not say whether it
// was sent to one process or to its whole group, but the witness gets only the second kind.
#pragma once

#include <array>
#include <chrono>
#include <csignal>

#include "kiln/support/file.h"

namespace kiln::exec {

class SignalWitness {
 public:
  // Every signal must be blocked. If no process can be started, the witness sees nothing.
  explicit SignalWitness(pid_t command);
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  // Whether the witness has just had this signal too.
  bool HasSeen(int number);
  // While this is on, the witness continues this process once the command is no longer stopped.
  void WatchStop(bool is_on) const;
  pid_t id() const { return id_; }

 private:
  pid_t id_ = -1;
  Descriptor sightings_;
  std::array<std::chrono::steady_clock::time_point, NSIG> last_seen_ = {};
};

}  // namespace kiln::exec
