#include "kiln/codegen/workers/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace kiln {
namespace {

constexpr uint64_t kLargestMessage = uint64_t{1} << 33;

Status SendAll(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0) return SystemError("write to", "the socket");
    bytes.remove_prefix(count);
  }
  return {};
}

Status ReceiveAll(int socket, char* buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, buffer + done, size - done, 0));
    if (count < 0) return SystemError("read from", "the socket");
    if (count == 0) return Error{ErrorCode::kSystem, "the socket was closed"};
    done += count;
  }
  return {};
}

bool Wait(int socket, int16_t events, std::chrono::milliseconds patience) {
  pollfd entry = {socket, events, 0};
  return poll(&entry, 1, static_cast<int>(patience.count())) > 0;
}

}  // namespace

Result<std::pair<Channel, Channel>> Channel::Pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("make", "a socket pair");
  }
  return std::pair(Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1])));
}

Status Channel::Send(std::string_view message) const {
  const uint64_t size = message.size();
  KILN_TRY(SendAll(socket_.get(), {reinterpret_cast<const char*>(&size), sizeof(size)}));
  return SendAll(socket_.get(), message);
}

Result<std::string> Channel::Receive() const {
  uint64_t size = 0;
  KILN_TRY(ReceiveAll(socket_.get(), reinterpret_cast<char*>(&size), sizeof(size)));
  if (size > kLargestMessage) return Error{ErrorCode::kCorrupt, "the socket carried garbage"};
  std::string message(size, '\0');
  KILN_TRY(ReceiveAll(socket_.get(), message.data(), size));
  return message;
}

bool Channel::WaitReadable(std::chrono::milliseconds patience) const {
  return Wait(socket_.get(), POLLIN, patience);
}

bool Channel::WaitClosed(std::chrono::milliseconds patience) const {
  return Wait(socket_.get(), POLLRDHUP, patience);
}

void Channel::LimitStalls(std::chrono::milliseconds patience) const {
  const timeval limit = {patience.count() / 1000, patience.count() % 1000 * 1000};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof(limit));
  }
}

}  // namespace kiln
