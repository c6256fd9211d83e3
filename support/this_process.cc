#include "kiln/support/this_process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "kiln/support/cgroup.h"
#include "kiln/support/file.h"
#include "kiln/support/memory.h"
#include "kiln/support/process.h"

namespace kiln {

Environment CurrentEnvironment() {
  Environment environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

std::string Variable(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

int ProcessId() { return getpid(); }

int ParentProcessId() { return getppid(); }

bool IsStopped(int process) {
  const Result<std::string> status = ReadFile(Fmt("/proc/{}/status", process));
  return status && Contains(Lower(*status), "\nstate:\tt");
}

std::string StartedAs() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  return path != nullptr ? path : "";
}

int UsableCores() {
  cpu_set_t mask;
  const bool known = sched_getaffinity(0, sizeof(mask), &mask) == 0;
  const int64_t allowed = known ? CPU_COUNT(&mask) : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::max<int64_t>(std::min(allowed, CgroupCores().value_or(allowed)), 1));
}

bool StandardErrorIsTerminal() { return isatty(STDERR_FILENO) != 0; }

std::vector<int> OpenDescriptors() {
  std::vector<int> descriptors;
  for (const std::string& name : ListFolder("/proc/self/fd")) {
    descriptors.push_back(static_cast<int>(ParseInteger(name).value_or(0)));
  }
  return descriptors;
}

Result<std::thread> StartThread(std::function<void()> body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  Result<std::thread> thread = Error();
  try {
    thread = std::thread(std::move(body));
  } catch (const std::system_error& error) {
    thread = Fail(ErrorCode::kSystem, "cannot start a thread: {}", error.what());
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

bool DetachWorkingFolder() { return unshare(CLONE_FS) == 0; }

void PrepareForCompiling() {
  for (const int descriptor : OpenDescriptors()) {
    if (descriptor > kPassedDescriptor) close(descriptor);
  }
  fcntl(kPassedDescriptor, F_SETFD, FD_CLOEXEC);
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  // Compilers recurse deeply. Linux leaves a stack at least 128 MiB to grow into.
  rlimit stack = {};
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::min<rlim_t>(stack.rlim_max, rlim_t{120} << 20);
  if (!AddressSpaceIsLimited()) setrlimit(RLIMIT_STACK, &stack);
  // When memory runs out, the kernel should end a worker and not its host.
  std::ignore = WriteFile("/proc/self/oom_score_adj", "1000");
  // Compilers allocate and free the same few megabytes for every job. Keeping them saves the page
  // faults.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  mallopt(M_TOP_PAD, 4 << 20);
}

void UnsetVariables(const Strings& names) {
  for (const std::string& name : names) unsetenv(name.c_str());
}

std::string TakeOwnOutput(size_t limit) {
  std::ignore = fflush(nullptr);
  std::string text = CapturedOutput(STDERR_FILENO, limit);
  if (!text.empty()) std::ignore = ftruncate(STDERR_FILENO, 0);
  return text;
}

void KillOwnGroup() {
  if (getpgrp() == getpid()) kill(0, SIGKILL);
  _exit(0);
}

}  // namespace kiln
