#include "kiln/exec/supervise.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "kiln/exec/signal_witness.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

std::vector<char*> NullEnded(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// The handling of signals that a child must get back.
struct InheritedSignals {
  // From now on this process takes every signal by `sigwaitinfo`.
  InheritedSignals() : on_child(signal(SIGCHLD, SIG_DFL)) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
  }
  void Restore() const {
    std::ignore = signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
  }

  sighandler_t on_child;
  sigset_t mask = {};
};

// Takes the signal's default action, although this thread blocks it.
void ActOnSignal(int number) {
  std::ignore = signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  std::ignore = raise(number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

Descriptor ReopenErrors(int flags) {
  return Descriptor(open("/proc/self/fd/2", flags | O_CLOEXEC));
}

void ReleaseInheritedDescriptors(bool keeps_errors) {
  for (const int descriptor : OpenDescriptors()) {
    if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) close(descriptor);
  }
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing.get(), stream);
  // A descriptor that only names a pipe does not keep it open, and can be opened again to write.
  struct stat errors = {};
  if (!keeps_errors && fstat(STDERR_FILENO, &errors) == 0 && S_ISFIFO(errors.st_mode) &&
      ReopenErrors(O_WRONLY | O_NONBLOCK)) {
    dup2(ReopenErrors(O_PATH).get(), STDERR_FILENO);
  }
}

// A command that leads a job may make a group of its own, as `timeout` does, and keep the terminal.
// Here that takes it out of the job's group, so it gets the terminal when it first asks.
bool HandOverTerminal(pid_t child, int stop_signal) {
  if ((stop_signal != SIGTTIN && stop_signal != SIGTTOU) || getpgrp() != getpid() ||
      getpgid(child) != child) {
    return false;
  }
  const Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC));
  return tcgetpgrp(terminal.get()) == getpgrp() && tcsetpgrp(terminal.get(), child) == 0 &&
         kill(-child, SIGCONT) == 0;
}

void PassOn(const siginfo_t& info, pid_t child, SignalWitness& witness) {
  const int number = info.si_signo;
  const bool is_from_kernel = info.si_code > 0;
  if (is_from_kernel ? number == SIGCHLD : info.si_pid == getpid() || info.si_pid == witness.id()) {
    return;
  }
  const bool is_for_group = witness.HasSeen(number);
  if (is_for_group && getpgid(child) == child) {
    kill(-child, number);
  } else if (!is_for_group && (is_from_kernel || info.si_pid != child)) {
    kill(child, number);
  }
}

int WaitFor(pid_t child, bool reaps_all) {
  SignalWitness witness(child);
  sigset_t all;
  sigfillset(&all);
  while (true) {
    int status = 0;
    const pid_t changed = waitpid(reaps_all ? -1 : child, &status, WNOHANG | WUNTRACED);
    if (changed == child && !WIFSTOPPED(status)) return status;
    if (changed == child && !HandOverTerminal(child, WSTOPSIG(status))) {
      witness.WatchStop(true);
      ActOnSignal(WSTOPSIG(status));
      witness.WatchStop(false);
    }
    if (siginfo_t info = {}; changed <= 0 && sigwaitinfo(&all, &info) > 0) {
      PassOn(info, child, witness);
    }
  }
}

}  // namespace

std::optional<int> SplitOffReaper() {
  if (getpid() != 1) return std::nullopt;
  const InheritedSignals inherited;
  const pid_t child = fork();
  if (child <= 0) {
    inherited.Restore();
    return std::nullopt;
  }
  ReleaseInheritedDescriptors(/*keeps_errors=*/false);
  return WaitFor(child, /*reaps_all=*/true);
}

Result<int> Supervise(const Strings& command, const Environment& environment, bool keeps_errors) {
  Strings variables;
  for (const auto& [name, value] : environment) variables.push_back(Fmt("{}={}", name, value));
  const std::vector<char*> arguments = NullEnded(command);
  const std::vector<char*> variable_list = NullEnded(variables);
  // The child writes its errno here if it cannot run the command.
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError("make", "a pipe");
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);

  const InheritedSignals inherited;
  const pid_t child = fork();
  if (child < 0) return SystemError("run", command[0]);
  if (child == 0) {
    inherited.Restore();
    execvpe(arguments[0], arguments.data(), variable_list.data());
    std::ignore = write(ends[1], &errno, sizeof(errno));
    _exit(127);
  }
  writing = Descriptor();
  if (int failure = 0; read(reading.get(), &failure, sizeof(failure)) > 0) {
    errno = failure;
    return SystemError("run", command[0]);
  }
  ReleaseInheritedDescriptors(keeps_errors);
  return WaitFor(child, /*reaps_all=*/false);
}

void PrintToErrors(std::string_view text) {
  if ((fcntl(STDERR_FILENO, F_GETFL) & O_PATH) == 0) {
    std::ignore = WriteAll(STDERR_FILENO, text, "");
  } else if (const Descriptor pipe = ReopenErrors(O_WRONLY | O_NONBLOCK)) {
    fcntl(pipe.get(), F_SETFL, 0);
    std::ignore = WriteAll(pipe.get(), text, "");
  }
}

int EndLike(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  ActOnSignal(number);
  return 128 + number;  // The first process of a container outlives its own signals.
}

}  // namespace kiln::exec
