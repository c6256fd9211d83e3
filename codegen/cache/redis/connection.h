// One connection to a Redis server, through hiredis. Its calls block. Not thread-safe.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "kiln/support/text.h"

struct redisContext;

namespace kiln::redis {

struct Address {
  // redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]. The error never quotes the URL.
  static Result<Address> Parse(std::string_view url);

  std::string host;
  int port = 6379;
  std::string user, password, database;
};

// Nothing stands for Redis's nil.
using Reply = Result<std::optional<std::string>>;

// Kiln talks to one server, and a cluster spreads its keys over several.
Error ClusterError();

class Connection {
 public:
  Connection(Address address, std::chrono::milliseconds timeout);

  // Connects first if need be. An error holds no text of the server's but its code, since a server
  // may echo the password. It is kUnsupported if the server refused the command.
  Reply Run(const Strings& command);

 private:
  Status Connect();
  Reply Send(const Strings& command);

  Address address_;
  std::chrono::milliseconds timeout_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace kiln::redis
