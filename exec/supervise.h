// Runs a command as if it had been started in this process's place.
#pragma once

#include "kiln/support/environment.h"
#include "kiln/support/text.h"

namespace kiln::exec {

// Finds the command on PATH as a shell would. It inherits the streams and the handling of signals,
// and gets the signals that other processes send to this one. Every other thread must have all
// signals blocked. The value is a status as waitpid gives it.
Result<int> Supervise(const Strings& command, const Environment& environment);

// The exit status for that. If a signal ended the command, this process dies of the same one.
int EndLike(int wait_status);

}  // namespace kiln::exec
