#include "kiln/codegen/sockets/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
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

bool Wait(int socket, int16_t events, std::chrono::milliseconds timeout) {
  pollfd entry = {socket, events, 0};
  return poll(&entry, 1, static_cast<int>(timeout.count())) > 0;
}

// `attach` is connect or bind. An address holds 107 characters, so it names the folder by a
// descriptor.
Result<Descriptor> AttachSocket(const std::string& folder, std::string_view name,
                                int (*attach)(int, const sockaddr*, socklen_t)) {
  const Descriptor home(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!home) return SystemError("open", folder);
  sockaddr_un address = {.sun_family = AF_UNIX};
  Fmt("/proc/self/fd/{}/{}", home.get(), name).copy(address.sun_path, sizeof(address.sun_path) - 1);
  Descriptor attached(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!attached || TEMP_FAILURE_RETRY(attach(attached.get(), reinterpret_cast<sockaddr*>(&address),
                                             sizeof(address))) != 0) {
    return SystemError("use the socket", JoinPath(folder, name));
  }
  return attached;
}

bool PeerIsSameUser(const Descriptor& socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

}  // namespace

Result<Channel> Channel::Connect(const std::string& folder, std::string_view name) {
  KILN_TRY(Descriptor socket, AttachSocket(folder, name, connect));
  if (!PeerIsSameUser(socket)) return Fail(ErrorCode::kSystem, "{} is another user's", folder);
  return Channel(std::move(socket));
}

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

bool Channel::WaitReadable(std::chrono::milliseconds timeout) const {
  return Wait(socket_.get(), POLLIN, timeout);
}

bool Channel::WaitClosed(std::chrono::milliseconds timeout) const {
  return Wait(socket_.get(), POLLRDHUP, timeout);
}

void Channel::HangUp() const { shutdown(socket_.get(), SHUT_RDWR); }

void Channel::LimitStalls(std::chrono::milliseconds timeout) const {
  const timeval limit = {timeout.count() / 1000, timeout.count() % 1000 * 1000};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof(limit));
  }
}

Result<Listener> Listener::Create(const std::string& folder, std::string_view name) {
  KILN_TRY(Descriptor socket, AttachSocket(folder, name, bind));
  if (listen(socket.get(), SOMAXCONN) != 0) return SystemError("listen in", folder);
  return Listener(std::move(socket));
}

Result<Channel> Listener::Accept() const {
  while (true) {
    Descriptor peer(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (peer && PeerIsSameUser(peer)) return Channel(std::move(peer));
    if (!peer && errno == EINVAL) return SystemError("accept", "a connection");
    // Descriptors or memory may have run out, until a running job ends.
    if (!peer) poll(nullptr, 0, 10);
  }
}

void Listener::Close() const { shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace kiln
