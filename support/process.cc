#include "kiln/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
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

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
  if (passed) posix_spawn_file_actions_adddup2(&actions, passed.get(), kPassedDescriptor);
  if (!options.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  const int group = options.own_group ? POSIX_SPAWN_SETPGROUP : 0;
  posix_spawnattr_setflags(
      &attributes, static_cast<int16_t>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group));

  Strings arguments = options.arguments;
  Strings variables;
  for (const auto& [name, value] : options.environment) {
    variables.push_back(Fmt("{}={}", name, value));
  }
  pid_t id = 0;
  const int failure = posix_spawn(&id, arguments[0].c_str(), &actions, &attributes,
                                  NullEnded(arguments).data(), NullEnded(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (failure == 0) return Process(id, options.own_group, std::move(output));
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
    const char* name = sigabbrev_np(WTERMSIG(status));
    return {.signal = WTERMSIG(status),
            .description =
                Fmt("was killed by signal {} (SIG{})", WTERMSIG(status), name ? name : "RT")};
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

std::string CapturedOutput(int descriptor, size_t limit) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return "";
  std::string text(std::min<size_t>(status.st_size, limit), '\0');
  const off_t start = status.st_size - static_cast<off_t>(text.size());
  text.resize(std::max<ssize_t>(pread(descriptor, text.data(), text.size(), start), 0));
  return text;
}

}  // namespace kiln
