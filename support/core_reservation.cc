#include "kiln/support/core_reservation.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

namespace kiln {
namespace {

void RunOn(const std::vector<int>& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int core : cores) CPU_SET(core, &mask);
  sched_setaffinity(0, sizeof(mask), &mask);
}

}  // namespace

CoreReservation::CoreReservation(int most, std::string_view family) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) return;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) allowed_.push_back(core);
  }
  // Starting where the thread runs, a single reservation mostly succeeds at once.
  std::ranges::rotate(allowed_, std::ranges::find(allowed_, sched_getcpu()));
  Descriptor name;
  for (const int core : allowed_) {
    if (std::ssize(reserved_) >= most) break;
    if (!name) name = Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_un address = {.sun_family = AF_UNIX};
    Fmt("{}-core-{}", family, core).copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
    const bool bound =
        bind(name.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
    // Where a sandbox has no such names, every core counts as free.
    if (!bound && errno == EADDRINUSE) continue;
    reserved_.push_back(core);
    names_.push_back(std::exchange(name, Descriptor()));
  }
}

CoreReservation::~CoreReservation() {
  if (is_confined_) RunOn(allowed_);
}

void CoreReservation::Confine() {
  if (allowed_.empty()) return;
  is_confined_ = true;
  RunOn(reserved_.empty() ? std::vector{allowed_[getpid() % allowed_.size()]} : reserved_);
}

}  // namespace kiln
