#include "kiln/codegen/sockets/socket_server.h"

#include "kiln/support/this_process.h"

namespace kiln {

Result<std::unique_ptr<SocketServer>> SocketServer::Start(const std::string& folder,
                                                          std::string_view name, Handler handler) {
  KILN_TRY(Listener listener, Listener::Create(folder, name));
  auto server = std::make_unique<SocketServer>(std::move(listener), std::move(handler));
  KILN_TRY(server->acceptor_, StartThread([self = server.get()] { self->AcceptAll(); }));
  return server;
}

SocketServer::~SocketServer() {
  listener_.Close();
  if (acceptor_.joinable()) acceptor_.join();
  std::unique_lock lock(mutex_);
  for (const Channel& client : clients_) client.HangUp();
  client_left_.wait(lock, [&] { return clients_.empty(); });
}

void SocketServer::AcceptAll() {
  while (Result<Channel> accepted = listener_.Accept()) {
    const std::scoped_lock lock(mutex_);
    const auto client = clients_.insert(clients_.end(), std::move(*accepted));
    if (Result<std::thread> thread = StartThread([this, client] { Serve(client); })) {
      thread->detach();
    } else {
      clients_.erase(client);
    }
  }
}

// There is no time limit here, since a client may be stopped for hours and then go on.
void SocketServer::Serve(std::list<Channel>::iterator client) {
  if (const Result<std::string> message = client->Receive()) {
    if (const auto answer = handler_(*message, *client)) std::ignore = client->Send(*answer);
  }
  const std::scoped_lock lock(mutex_);
  clients_.erase(client);
  client_left_.notify_all();
}

}  // namespace kiln
