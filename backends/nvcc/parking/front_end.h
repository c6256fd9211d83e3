// A front end that has read the start of its input and waits there, to be forked for each compile.
#pragma once

#include <memory>
#include <string>

#include "kiln/support/process.h"

namespace kiln::nvcc {

class ParkedFrontEnd {
 public:
  // Runs `command` until it has read `offset` bytes of `input`. The environment must preload the
  // library of preload/parking.c.
  static Result<std::unique_ptr<ParkedFrontEnd>> Start(const Strings& command,
                                                       Environment environment,
                                                       const std::string& input, size_t offset);

  ParkedFrontEnd(Descriptor socket, Process process)
      : socket_(std::move(socket)), process_(std::move(process)) {}

  // Compiles what the input file holds now, whose start must be unchanged. Returns all that a
  // process of its own would have printed.
  Result<std::string> Finish();
  // Has the fork for the next `Finish` made now, with its own copy of the memory.
  void ForkAhead();
  // False once it has ended, as it does when it is idle for long.
  bool IsWaiting() const;
  uint64_t ResidentBytes() const { return process_.ResidentBytes(); }
  bool has_used_module_id() const { return has_used_module_id_; }

 private:
  // Negative if the front end has ended.
  int AwaitAnswer() const;

  Descriptor socket_;
  Process process_;
  std::string printed_before_;  // Before it was parked.
  size_t printed_size_ = 0;     // Of all that it and its forks have printed.
  bool has_used_module_id_ = false;
  bool has_forked_ahead_ = false;
};

}  // namespace kiln::nvcc
