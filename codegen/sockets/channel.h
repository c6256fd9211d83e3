// Whole messages over a socket between two of Kiln's processes.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "kiln/support/file.h"

namespace kiln {

class Channel {
 public:
  static Result<std::pair<Channel, Channel>> Pair();
  // Connects to the socket `name` in a folder, whose path may be of any length.
  static Result<Channel> Connect(const std::string& folder, std::string_view name);
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Fails, and raises no SIGPIPE, if the other end is gone.
  Status Send(std::string_view message) const;
  Result<std::string> Receive() const;
  // Whether a message or the end of the stream arrived in time.
  bool WaitReadable(std::chrono::milliseconds timeout) const;
  // Whether the other end closed in time. Consumes nothing.
  bool WaitClosed(std::chrono::milliseconds timeout) const;
  // Ends the stream at both ends. Any thread may call it.
  void HangUp() const;
  // Makes `Send` and `Receive` fail when the other end stalls for this long in a message.
  void LimitStalls(std::chrono::milliseconds timeout) const;

  const Descriptor& socket() const { return socket_; }

 private:
  Descriptor socket_;
};

class Listener {
 public:
  static Result<Listener> Create(const std::string& folder, std::string_view name);

  // Waits for a process of the same user. Fails once `Close` has been called.
  Result<Channel> Accept() const;
  // Any thread may call it.
  void Close() const;

 private:
  explicit Listener(Descriptor socket) : socket_(std::move(socket)) {}

  Descriptor socket_;
};

}  // namespace kiln
