// One pool of workers for all the processes under a `kiln exec`, behind a socket in its folder.
// Each process keeps its own policy and cache, and sends only the jobs that it misses.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "kiln/codegen/workers/channel.h"
#include "kiln/codegen/workers/pooled_runner.h"

namespace kiln {

class PoolServer {
 public:
  // Gets each different message of `TellSession` once, and one at a time.
  using MessageHandler = std::function<void(const std::string&)>;

  // Serves on threads of its own. Only processes of the same user get an answer.
  static Result<std::unique_ptr<PoolServer>> Start(const std::string& folder,
                                                   PooledRunner::Config config,
                                                   MessageHandler on_message);
  PoolServer(Listener listener, PooledRunner::Config config, MessageHandler on_message);
  PoolServer(const PoolServer&) = delete;
  PoolServer& operator=(const PoolServer&) = delete;
  // Drops the jobs that are running. Their hosts run them again by themselves.
  ~PoolServer();

 private:
  void AcceptAll();
  void Serve(const Channel& client);

  Listener listener_;
  PooledRunner pool_;
  const MessageHandler on_message_;
  std::thread acceptor_;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;
  std::condition_variable client_left_;
  size_t clients_ = 0;
  std::set<std::string> messages_;
};

// Sends jobs to the server in `folder`. Where that does not answer, workers of its own run them.
class SharedPoolRunner final : public JobRunner {
 public:
  SharedPoolRunner(std::string folder, const PooledRunner::Config& config)
      : folder_(std::move(folder)), config_(config), own_pool_(config) {}

  Facts Run(Job job) override;

 private:
  Result<Facts> Ask(const Job& job) const;

  const std::string folder_;
  const PooledRunner::Config config_;
  PooledRunner own_pool_;
  std::atomic<bool> has_told_of_loss_ = false;
};

// Has the server in `folder` show a message to the user. An empty one only checks that it answers.
Status TellSession(const std::string& folder, const std::string& message);

}  // namespace kiln
