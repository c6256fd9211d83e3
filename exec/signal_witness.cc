#include "kiln/exec/signal_witness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "kiln/support/this_process.h"

namespace kiln::exec {
namespace {

using Clock = std::chrono::steady_clock;

// A service manager signals its processes one by one, so the witness may be a little late.
constexpr int kLongestDelayMs = 20;
constexpr std::chrono::seconds kOldestSighting(1);

struct Sighting {
  int number;
  Clock::time_point time;
};

// So that `pkill kiln`, which misses the command, is not taken for a signal to the whole group.
void TakeOwnName() {
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  const Result<std::string> words = ReadFile("/proc/self/cmdline");
  if (!words || words->empty()) return;
  std::memset(program_invocation_name, 0, words->size());
  kName.copy(program_invocation_name, words->size() - 1);
}

[[noreturn]] void Witness(pid_t parent, pid_t command, int sightings) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  TakeOwnName();
  for (const int descriptor : OpenDescriptors()) {
    if (descriptor != sightings) close(descriptor);
  }
  sigset_t all;
  sigfillset(&all);
  const timespec interval = {0, 100'000'000};
  for (bool watches_stop = false; getppid() == parent;) {
    siginfo_t info = {};
    const Sighting sighting = {sigtimedwait(&all, &info, watches_stop ? &interval : nullptr),
                               Clock::now()};
    if (sighting.number > 0 && info.si_code == SI_QUEUE && info.si_pid == parent) {
      watches_stop = info.si_value.sival_int != 0;
    } else if (sighting.number > 0) {
      std::ignore = write(sightings, &sighting, sizeof(sighting));
    } else if (watches_stop && IsStopped(parent) && !IsStopped(command)) {
      kill(parent, SIGCONT);
    }
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness(pid_t command) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
  sightings_ = Descriptor(ends[0]);
  const Descriptor writing(ends[1]);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) Witness(parent, command, writing.get());
}

SignalWitness::~SignalWitness() {
  if (id_ > 0 && kill(id_, SIGKILL) == 0) waitpid(id_, nullptr, 0);
}

bool SignalWitness::HasSeen(int number) {
  const auto is_fresh = [&] { return Clock::now() - last_seen_[number] < kOldestSighting; };
  pollfd entry = {sightings_.get(), POLLIN, 0};
  Sighting sighting = {};
  while (!is_fresh() && poll(&entry, 1, kLongestDelayMs) > 0 &&
         read(entry.fd, &sighting, sizeof(sighting)) > 0) {
    last_seen_[sighting.number] = sighting.time;
  }
  const bool has_seen = is_fresh();
  last_seen_[number] = {};
  return has_seen;
}

void SignalWitness::WatchStop(bool is_on) const {
  if (id_ > 0) sigqueue(id_, SIGRTMIN, {.sival_int = is_on ? 1 : 0});
}

}  // namespace kiln::exec
