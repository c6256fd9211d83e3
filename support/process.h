// Child processes. They are spawned, never forked, and no shell is involved.
#pragma once

#include <cstdint>
#include <string>

#include "kiln/support/environment.h"
#include "kiln/support/file.h"

namespace kiln {

// The descriptor at which a child finds `SpawnOptions::pass`.
inline constexpr int kPassedDescriptor = 3;

struct SpawnOptions {
  Strings arguments;  // The first is the program's path.
  Environment environment;
  std::string folder;  // Empty for the caller's.
  const Descriptor* pass = nullptr;
  // In a group of its own the child misses the terminal's Ctrl-C, and dies with its descendants.
  bool own_group = false;
  const Descriptor* standard_output = nullptr;  // If null, it is captured with standard error.
};

// A child with default signal handling, whose standard output and error are captured.
class Process {
 public:
  static Result<Process> Spawn(const SpawnOptions& options);

  Process(Process&& other) noexcept;
  Process& operator=(Process&&) = delete;
  ~Process();  // Kills the child if it still runs.

  struct Exit {
    bool succeeded = false;
    bool has_status = false;  // It exited by itself, and its status was collected.
    int signal = 0;           // The one that killed it, if any.
    std::string description;  // "exited with status 1", "was killed by signal 11 (SIGSEGV)".
  };
  Exit Wait();
  void Signal() const;  // Sends SIGKILL and does not wait.
  Exit Kill();

  // The last `limit` bytes that the child printed.
  std::string Output(size_t limit) const;
  // Of the child and its descendants.
  uint64_t ResidentBytes() const;
  int id() const { return id_; }

 private:
  Process(int id, bool own_group, Descriptor output)
      : id_(id), own_group_(own_group), output_(std::move(output)) {}

  int id_;
  bool own_group_;
  Descriptor output_;
};

// Runs a program to its end and returns what it printed. On failure that is the error's message.
Result<std::string> RunProgram(const SpawnOptions& options);

// The file that a shell in `folder` would run for this name and this PATH. If there is none, it is
// the name itself.
std::string FindProgram(const std::string& name, std::string_view path,
                        const std::string& folder = "");

// The last `limit` bytes of a file that captures output.
std::string CapturedOutput(int descriptor, size_t limit);

}  // namespace kiln
