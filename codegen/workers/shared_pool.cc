#include "kiln/codegen/workers/shared_pool.h"

#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

using std::chrono::milliseconds;

constexpr std::string_view kSocketName = "pool";

// A connection carries one of these, and one answer: the job's facts, or nothing for a message.
struct PoolRequest {
  std::string message;
  std::string program;
  Hello hello;
  uint64_t memory_limit = 0;
  std::string_view job;  // Encoded; empty for a message.
  void Fields(auto& archive) { archive(message, program, hello, memory_limit, job); }
};

}  // namespace

PoolServer::PoolServer(Listener listener, PooledRunner::Config config, MessageHandler on_message)
    : listener_(std::move(listener)),
      pool_(std::move(config)),
      on_message_(std::move(on_message)) {}

Result<std::unique_ptr<PoolServer>> PoolServer::Start(const std::string& folder,
                                                      PooledRunner::Config config,
                                                      MessageHandler on_message) {
  KILN_TRY(Listener listener, Listener::Create(folder, kSocketName));
  auto server =
      std::make_unique<PoolServer>(std::move(listener), std::move(config), std::move(on_message));
  KILN_TRY(server->acceptor_, StartThread([self = server.get()] { self->AcceptAll(); }));
  return server;
}

PoolServer::~PoolServer() {
  closing_ = true;
  listener_.Close();
  if (acceptor_.joinable()) acceptor_.join();
  std::unique_lock lock(mutex_);
  client_left_.wait(lock, [&] { return clients_ == 0; });
}

void PoolServer::AcceptAll() {
  while (Result<Channel> accepted = listener_.Accept()) {
    const std::scoped_lock lock(mutex_);
    Result<std::thread> thread =
        StartThread([this, client = std::make_shared<Channel>(std::move(*accepted))] {
          Serve(*client);
          const std::scoped_lock leaving(mutex_);
          --clients_;
          client_left_.notify_all();
        });
    if (!thread) continue;
    ++clients_;
    thread->detach();
  }
}

void PoolServer::Serve(const Channel& client) {
  client.LimitStalls(kLongestStall);
  const Result<std::string> bytes = client.Receive();
  PoolRequest request;
  if (!bytes || !Decode(*bytes, request) || request.hello.version != kEncodingVersion) return;
  if (request.job.empty()) {
    if (const std::scoped_lock lock(mutex_);
        !request.message.empty() && messages_.insert(request.message).second) {
      on_message_(request.message);
    }
    std::ignore = client.Send("");
    return;
  }
  ReceivedJob received;
  if (!DecodeJob(request.job, received)) return;
  // A host hangs up when its timeout passes, as it does when it dies.
  const std::stop_source stop;
  received.job.patience.stop = stop.get_token();
  received.job.patience.on_wait = [&] {
    if (closing_ || client.WaitClosed(milliseconds(0))) stop.request_stop();
  };
  received.job.memory_limit = request.memory_limit;
  const Facts facts = pool_.RunFor(request.program, std::move(request.hello), received.job);
  if (!stop.stop_requested()) std::ignore = client.Send(EncodeFacts(facts));
}

Facts SharedPoolRunner::Run(Job job) {
  if (!config_.program) return Facts::Failure(config_.program.error());
  if (job.folder.empty()) job.folder = CurrentFolder();
  if (Result<Facts> facts = Ask(job)) return std::move(*facts);
  Facts facts = own_pool_.Run(std::move(job));
  facts.shared_pool_is_lost = facts.ending != Ending::kBusy && !has_told_of_loss_.exchange(true);
  return facts;
}

Result<Facts> SharedPoolRunner::Ask(const Job& job) const {
  KILN_TRY(const Channel server, Channel::Connect(folder_, kSocketName));
  server.LimitStalls(kLongestStall);
  const std::string encoded = EncodeJob(job);
  KILN_TRY(server.Send(
      Encode(PoolRequest{"", *config_.program, config_.hello, job.memory_limit, encoded})));
  while (!server.WaitReadable(milliseconds(20))) {
    if (job.patience.Poll()) return Facts::Failure(job.Interrupted("its time in the shared pool"));
  }
  KILN_TRY(const std::string answer, server.Receive());
  Facts facts;
  if (!DecodeFacts(answer, facts)) return Error{ErrorCode::kCorrupt, "the answer is damaged"};
  return facts;
}

Status TellSession(const std::string& folder, const std::string& message) {
  KILN_TRY(const Channel server, Channel::Connect(folder, kSocketName));
  server.LimitStalls(kLongestStall);
  KILN_TRY(server.Send(Encode(PoolRequest{.message = message})));
  KILN_TRY(server.Receive());
  return {};
}

}  // namespace kiln
