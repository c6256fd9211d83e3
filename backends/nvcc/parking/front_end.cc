#include "kiln/backends/nvcc/parking/front_end.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace kiln::nvcc {
namespace {

// What the forks print stays in memory until the parked process ends.
constexpr size_t kMostPrinted = size_t{16} << 20;

}  // namespace

Result<std::unique_ptr<ParkedFrontEnd>> ParkedFrontEnd::Start(const Strings& command,
                                                              Environment environment,
                                                              const std::string& input,
                                                              size_t offset) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("make", "a socket");
  }
  Descriptor ours(ends[0]);
  std::optional<Descriptor> theirs(ends[1]);
  environment["KILN_PARK_FILE"] = input;
  environment["KILN_PARK_AT"] = std::to_string(offset);
  KILN_TRY(Process process,
           Process::Spawn({.arguments = command, .environment = environment, .pass = &*theirs}));
  theirs.reset();
  auto parked = std::make_unique<ParkedFrontEnd>(std::move(ours), std::move(process));
  const int answer = parked->AwaitAnswer();
  if (answer < 0) return Invalid("the front end did not stop after the preamble");
  parked->has_used_module_id_ = answer != 0;
  parked->printed_before_ = parked->process_.Output(SIZE_MAX);
  parked->printed_size_ = parked->printed_before_.size();
  return parked;
}

int ParkedFrontEnd::AwaitAnswer() const {
  unsigned char answer = 0;
  return TEMP_FAILURE_RETRY(read(socket_.get(), &answer, 1)) == 1 ? answer : -1;
}

Result<std::string> ParkedFrontEnd::Finish() {
  has_forked_ahead_ = false;
  const bool succeeded = send(socket_.get(), "", 1, MSG_NOSIGNAL) == 1 && AwaitAnswer() == 0;
  const std::string printed = process_.Output(SIZE_MAX);
  const size_t start = std::exchange(printed_size_, printed.size());
  if (!succeeded || start > printed.size()) return Invalid("the front end failed");
  return printed_before_ + printed.substr(start);
}

void ParkedFrontEnd::ForkAhead() {
  if (!std::exchange(has_forked_ahead_, true)) send(socket_.get(), "\1", 1, MSG_NOSIGNAL);
}

bool ParkedFrontEnd::IsWaiting() const {
  pollfd ended = {socket_.get(), POLLIN, 0};
  return printed_size_ < kMostPrinted && poll(&ended, 1, 0) == 0;
}

}  // namespace kiln::nvcc
