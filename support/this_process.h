// Facts about the calling process, and the few changes that only a worker makes to itself.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "kiln/support/environment.h"

namespace kiln {

// The value, or "" if the variable is unset.
std::string Variable(const Environment& environment, std::string_view name);

int ProcessId();
int ParentProcessId();
// Whether that process is stopped, by a signal or by a debugger.
bool IsStopped(int process);
// The path that the program was started by, links unresolved.
std::string StartedAs();
// Cores that the affinity mask and the cgroup's quota allow; at least 1.
int UsableCores();
bool StandardErrorIsTerminal();
// The list may hold one more, which was open only while the list was read.
std::vector<int> OpenDescriptors();

// A thread with every signal blocked, so that the host's handlers run on the host's threads.
Result<std::thread> StartThread(std::function<void()> body);

// Lets the calling thread change its working folder without changing that of the others. False
// where a sandbox forbids that.
bool DetachWorkingFolder();

// For workers only.

// Closes what the host leaked, turns core dumps off, and fits the stack and malloc to compilers.
void PrepareForCompiling();
void UnsetVariables(const std::vector<std::string>& names);
// What was printed since the last call, when standard error is a capture file.
std::string TakeOwnOutput(size_t limit);
// Kills the process and all that it started.
[[noreturn]] void KillOwnGroup();

}  // namespace kiln
