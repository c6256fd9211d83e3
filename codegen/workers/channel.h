// Whole messages over a socket between a host and its worker.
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
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Fails, and raises no SIGPIPE, if the other end is gone.
  Status Send(std::string_view message) const;
  Result<std::string> Receive() const;
  // Whether a message or the end of the stream arrived in time.
  bool WaitReadable(std::chrono::milliseconds patience) const;
  // Whether the other end closed in time. Consumes nothing.
  bool WaitClosed(std::chrono::milliseconds patience) const;
  // Makes `Send` and `Receive` fail when the other end stalls for this long in a message.
  void LimitStalls(std::chrono::milliseconds patience) const;

  const Descriptor& socket() const { return socket_; }

 private:
  Descriptor socket_;
};

}  // namespace kiln
