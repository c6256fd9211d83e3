// Answers one message on each connection to a socket, and each on a thread of its own.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "kiln/codegen/sockets/channel.h"

namespace kiln {

class SocketServer {
 public:
  // A handler that takes long asks the `client` whether it has hung up. With no answer, the server
  // hangs up itself.
  using Handler =
      std::function<std::optional<std::string>(std::string_view message, const Channel& client)>;

  // Only processes of the same user get an answer.
  static Result<std::unique_ptr<SocketServer>> Start(const std::string& folder,
                                                     std::string_view name, Handler handler);
  SocketServer(Listener listener, Handler handler)
      : listener_(std::move(listener)), handler_(std::move(handler)) {}
  SocketServer(const SocketServer&) = delete;
  SocketServer& operator=(const SocketServer&) = delete;
  // Hangs up on every client, and waits for the handlers.
  ~SocketServer();

 private:
  void AcceptAll();
  void Serve(std::list<Channel>::iterator client);

  const Listener listener_;
  const Handler handler_;
  std::thread acceptor_;

  std::mutex mutex_;
  std::condition_variable client_left_;
  std::list<Channel> clients_;
};

}  // namespace kiln
