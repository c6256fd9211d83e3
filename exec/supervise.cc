#include "kiln/exec/supervise.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "kiln/support/file.h"

namespace kiln::exec {
namespace {

std::vector<char*> NullEnded(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Result<int> Supervise(const Strings& command, const Environment& environment) {
  Strings variables;
  for (const auto& [name, value] : environment) variables.push_back(Fmt("{}={}", name, value));
  const std::vector<char*> arguments = NullEnded(command);
  const std::vector<char*> variable_list = NullEnded(variables);
  // The child writes its errno here if it cannot run the command.
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError("make", "a pipe");
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);

  sigset_t awaited, before;
  sigfillset(&awaited);
  // These stop both processes, as the shell expects.
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&awaited, number);
  pthread_sigmask(SIG_BLOCK, &awaited, &before);
  const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) return SystemError("run", command[0]);
  if (child == 0) {
    std::ignore = signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    execvpe(arguments[0], arguments.data(), variable_list.data());
    std::ignore = write(ends[1], &errno, sizeof(errno));
    _exit(127);
  }
  writing = Descriptor();
  if (int failure = 0; read(reading.get(), &failure, sizeof(failure)) > 0) {
    errno = failure;
    return SystemError("run", command[0]);
  }
  // Whoever is at the other end of a pipe must notice when the command closes it.
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing.get(), stream);

  while (true) {
    siginfo_t info = {};
    const int number = sigwaitinfo(&awaited, &info);
    if (int status = 0; waitpid(child, &status, WNOHANG) == child) return status;
    // The terminal has sent its signals to the command too, except a hang-up of the session's
    // leader.
    const bool is_from_process =
        info.si_code <= 0 && info.si_pid != child && info.si_pid != getpid();
    const bool is_lone_hang_up = number == SIGHUP && getsid(0) == getpid();
    if (number > 0 && (is_from_process || is_lone_hang_up)) kill(child, number);
  }
}

int EndLike(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::ignore = signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::ignore = raise(number);
  return 128 + number;  // The first process of a container outlives its own signals.
}

}  // namespace kiln::exec
