// Runs a command as if it had been started in this process's place.
#pragma once

#include <optional>

#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln::exec {

// The first process of a container must reap every orphan, and would then take the statuses of its
// own workers. So it forks, and only reaps and passes signals on. That process gets the child's
// status as waitpid gives it, and every other gets nothing. Call it before any thread has started.
std::optional<int> SplitOffReaper();

// Finds the command on PATH as a shell would. It inherits the descriptors and the handling of
// signals, gets each signal that is sent to this process once, and this process stops and continues
// with it. Every other thread must have all signals blocked, and every descriptor of Kiln's own
// must close on exec. The value is a status as waitpid gives it.
//
// This process lets go of what the command has inherited, so that the other end of a pipe notices
// when the command closes it. With `keeps_errors`, it holds on to standard error.
Result<int> Supervise(const Strings& command, const Environment& environment, bool keeps_errors);

// Writes to standard error, also after `Supervise` has let go of it.
void PrintToErrors(std::string_view text);

// The exit status for a wait status. If a signal ended the command, this process dies of the same.
int EndLike(int wait_status);

}  // namespace kiln::exec
