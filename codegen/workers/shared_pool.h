// One pool of workers for all the engines under a `kiln exec`: those of the session itself, and
// those of programs that embed Kiln. An engine sends only the jobs that its cache misses.
#pragma once

#include <atomic>
#include <memory>

#include "kiln/codegen/sockets/session_link.h"
#include "kiln/codegen/sockets/socket_server.h"
#include "kiln/codegen/workers/pooled_runner.h"

namespace kiln {

// When the server ends, it drops the jobs that are running. Their hosts run them again.
Result<std::unique_ptr<SocketServer>> ServePool(const SessionLink& session,
                                                PooledRunner::Config config);

// Sends jobs to the session's pool. Where it cannot, workers of its own run them.
class SharedPoolRunner final : public JobRunner {
 public:
  SharedPoolRunner(SessionLink session, const PooledRunner::Config& config)
      : session_(std::move(session)), config_(config), own_pool_(config) {}

  Facts Run(Job job) override;

 private:
  const SessionLink session_;
  const PooledRunner::Config config_;
  PooledRunner own_pool_;
  std::atomic<bool> has_told_of_loss_ = false;
};

}  // namespace kiln
