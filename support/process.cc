#include "kiln/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <vector>

namespace kiln {
namespace {

std::vector<char*> NullEnded(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A copy that none of the child's first descriptors overwrites, even if the host closed its own.
Descriptor OutOfTheWay(const Descriptor& file) {
  return Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, kPassedDescriptor + 1));
}

// All that a child needs, made ready by its parent.
struct Child {
  char* const* arguments;
  char* const* variables;
  const char* folder;
  int output;
  int errors;
  int passed;  // Negative for none.
  bool own_group;
  volatile int failure = 0;  // The child leaves its errno here.
};

// It runs in its parent's memory, so it makes system calls and nothing else.
[[noreturn]] void Become(Child& child) {
  const struct sigaction by_default = {};
  for (int number = 1; number < NSIG; ++number) sigaction(number, &by_default, nullptr);
  sigset_t none;
  sigemptyset(&none);
  close(STDIN_FILENO);
  if (open("/dev/null", O_RDONLY) == STDIN_FILENO && dup2(child.output, STDOUT_FILENO) >= 0 &&
      dup2(child.errors, STDERR_FILENO) >= 0 &&
      (child.passed < 0 || dup2(child.passed, kPassedDescriptor) >= 0) &&
      (*child.folder == '\0' || chdir(child.folder) == 0) &&
      (!child.own_group || setpgid(0, 0) == 0) && sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
    // The C library's execve may be that of `kiln exec`, which would follow into Kiln's own tools.
    syscall(SYS_execve, child.arguments[0], child.arguments, child.variables);
  }
  child.failure = errno;
  _exit(127);
}

// posix_spawn would do, but before glibc 2.29 it cannot set the child's folder.
[[gnu::noinline]] pid_t Start(Child& child) {
  // NOLINTBEGIN(clang-analyzer-*, bugprone-unsafe-functions)
  const pid_t id = vfork();
  if (id == 0) Become(child);
  // NOLINTEND(clang-analyzer-*, bugprone-unsafe-functions)
  return id;
}

// Linux numbers these from 1. glibc has a function for this only from 2.32.
std::string SignalName(size_t number) {
  const Strings names = Split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH POLL PWR SYS",
      " ");
  return "SIG" + (number <= names.size() ? names[number - 1] : "RT");
}

uint64_t ResidentPages(const std::string& id) {
  const auto words = [&](const std::string& name) {
    const Result<std::string> text = ReadFile(Fmt("/proc/{}/{}", id, name));
    return text ? Split(*text, " \n") : Strings();
  };
  const Strings sizes = words("statm");
  uint64_t pages = sizes.size() > 1 ? ParseInteger(sizes[1]).value_or(0) : 0;
  for (const std::string& thread : ListFolder(Fmt("/proc/{}/task", id))) {
    for (const std::string& child : words(Fmt("task/{}/children", thread))) {
      pages += ResidentPages(child);
    }
  }
  return pages;
}

}  // namespace

Result<Process> Process::Spawn(const SpawnOptions& options) {
  Descriptor output = OutOfTheWay(Descriptor(memfd_create("kiln-output", MFD_CLOEXEC)));
  if (!output || fcntl(output.get(), F_SETFL, O_APPEND) != 0) return SystemError("make", "a memfd");
  const Descriptor passed = options.pass != nullptr ? OutOfTheWay(*options.pass) : Descriptor();

  Strings arguments = options.arguments;
  Strings variables;
  for (const auto& [name, value] : options.environment) {
    variables.push_back(Fmt("{}={}", name, value));
  }
  const std::vector<char*> argument_list = NullEnded(arguments);
  const std::vector<char*> variable_list = NullEnded(variables);
  const Descriptor own_output =
      options.standard_output != nullptr ? OutOfTheWay(*options.standard_output) : Descriptor();
  Child child = {.arguments = argument_list.data(),
                 .variables = variable_list.data(),
                 .folder = options.folder.c_str(),
                 .output = own_output ? own_output.get() : output.get(),
                 .errors = output.get(),
                 .passed = passed.get(),
                 .own_group = options.own_group};

  // The child shares this memory until it runs the program, so no handler of the host's may run.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t id = Start(child);
  const int failure = id < 0 ? errno : child.failure;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (failure == 0) return Process(id, options.own_group, std::move(output));
  if (id > 0) TEMP_FAILURE_RETRY(waitpid(id, nullptr, 0));
  errno = failure;
  return SystemError("run", arguments[0]);
}

Process::Process(Process&& other) noexcept
    : id_(std::exchange(other.id_, 0)),
      own_group_(other.own_group_),
      output_(std::move(other.output_)) {}

Process::~Process() { Kill(); }

Process::Exit Process::Wait() {
  int status = 0;
  const pid_t id = std::exchange(id_, 0);
  if (id == 0) return {.description = "ended"};
  if (TEMP_FAILURE_RETRY(waitpid(id, &status, 0)) < 0) {
    return {.description =
                "ended with an exit status that is lost, because this process ignores "
                "SIGCHLD or reaps every child itself"};
  }
  if (WIFSIGNALED(status)) {
    return {.signal = WTERMSIG(status),
            .description = Fmt("was killed by signal {} ({})", WTERMSIG(status),
                               SignalName(WTERMSIG(status)))};
  }
  return {.succeeded = WEXITSTATUS(status) == 0,
          .has_status = true,
          .description = Fmt("exited with status {}", WEXITSTATUS(status))};
}

void Process::Signal() const {
  // Once someone else has reaped the child, its number may belong to a stranger.
  siginfo_t info = {};
  if (id_ != 0 && waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
    kill(own_group_ ? -id_ : id_, SIGKILL);
  }
}

Process::Exit Process::Kill() {
  Signal();
  return Wait();
}

std::string Process::Output(size_t limit) const { return CapturedOutput(output_.get(), limit); }

uint64_t Process::ResidentBytes() const {
  return ResidentPages(std::to_string(id_)) * sysconf(_SC_PAGESIZE);
}

Result<std::string> RunProgram(const SpawnOptions& options) {
  constexpr size_t kMostOutput = size_t{64} << 20;
  KILN_TRY(Process process, Process::Spawn(options));
  const Process::Exit exit = process.Wait();
  std::string output = process.Output(kMostOutput);
  if (exit.succeeded) return output;
  if (!exit.has_status || output.empty()) {
    output += Fmt("{} {}\n", NameOf(options.arguments[0]), exit.description);
  }
  return Error{ErrorCode::kCompileFailed, output};
}

std::string FindProgram(const std::string& name, std::string_view path, const std::string& folder) {
  if (Contains(name, "/")) return JoinPath(folder, name);
  for (const std::string& place : Split(path, ":")) {
    std::string file = JoinPath(JoinPath(folder, place), name);
    const auto status = Stat(file);
    if (status && status->is_file && (status->permissions & 0111) != 0) return file;
  }
  return name;
}

std::string CapturedOutput(int descriptor, size_t limit) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return "";
  std::string text(std::min<size_t>(status.st_size, limit), '\0');
  const off_t start = status.st_size - static_cast<off_t>(text.size());
  text.resize(std::max<ssize_t>(pread(descriptor, text.data(), text.size(), start), 0));
  return text;
}

}  // namespace kiln
