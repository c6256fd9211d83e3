#include "kiln/codegen/workers/shared_pool.h"

#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr std::string_view kPoolSocket = "pool";

// The answer is the job's facts.
struct PoolMessage {
  std::string program;
  WorkerConfig worker_config;
  uint64_t memory_limit = 0;
  std::string_view job;  // Encoded.
  void Fields(auto& archive) { archive(program, worker_config, memory_limit, job); }
};

std::optional<std::string> RunForClient(PooledRunner& pool, std::string_view bytes,
                                        const Channel& client) {
  PoolMessage message;
  ReceivedJob received;
  if (!Decode(bytes, message) || message.worker_config.version != kEncodingVersion ||
      !DecodeJob(message.job, received)) {
    return std::nullopt;
  }
  // A host hangs up when its timeout passes, as it does when it dies.
  const std::stop_source stop;
  received.job.deadline.stop = stop.get_token();
  received.job.deadline.on_wait = [&] {
    if (client.WaitClosed({})) stop.request_stop();
  };
  received.job.memory_limit = message.memory_limit;
  const Facts facts = pool.RunFor(message.program, std::move(message.worker_config), received.job);
  if (stop.stop_requested()) return std::nullopt;
  return EncodeFacts(facts);
}

}  // namespace

Result<std::unique_ptr<SocketServer>> ServePool(const SessionLink& session,
                                                PooledRunner::Config config) {
  const auto pool = std::make_shared<PooledRunner>(std::move(config));
  return SocketServer::Start(session.folder, kPoolSocket,
                             [pool](std::string_view bytes, const Channel& client) {
                               return RunForClient(*pool, bytes, client);
                             });
}

Facts SharedPoolRunner::Run(Job job) {
  if (!config_.program) return Facts::Failure(config_.program.error());
  if (!session_.SharesSandbox()) return own_pool_.Run(std::move(job));
  if (job.folder.empty()) job.folder = CurrentFolder();
  const std::string encoded = EncodeJob(job);
  const PoolMessage message = {*config_.program, config_.worker_config, job.memory_limit, encoded};
  const Result<std::string> answer =
      session_.Ask(kPoolSocket, Encode(message), [&] { return job.deadline.Poll(); });
  if (Facts facts; answer && DecodeFacts(*answer, facts)) return facts;
  if (job.deadline.HasPassed()) {
    return Facts::Failure(job.Interrupted("its time in the shared pool"));
  }
  Facts facts = own_pool_.Run(std::move(job));
  facts.shared_pool_is_lost = facts.ending != Ending::kBusy && !has_told_of_loss_.exchange(true);
  return facts;
}

}  // namespace kiln
