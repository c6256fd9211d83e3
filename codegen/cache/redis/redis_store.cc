// The cache's shared tier.
//
//   kiln:1:entry:KEY   an entry, as the disk holds it
//   kiln:1:history:KEY how a source was compiled lately
//   kiln:1:claim:KEY   someone is compiling it; a lease that its holder renews
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <set>

#include "kiln/codegen/cache/redis/connection.h"
#include "kiln/codegen/cache/store.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kLease(10'000);
constexpr milliseconds kRestAfterTrouble(60'000);
constexpr const char* kEntrySeconds = "2592000";  // 30 days

// All traffic runs on one thread. Callers then wait no longer than the timeout, whatever a resolver
// or a trickling server does, and SIGPIPE stays away from the host.
class CommandQueue {
 public:
  CommandQueue(redis::Address address, milliseconds timeout)
      : connection_(std::move(address), timeout), timeout_(timeout) {}

  // A caller whose `deadline` passes stops waiting, and the command is sent all the same.
  redis::Reply Ask(Strings command, Store::TimePoint deadline) {
    std::unique_lock lock(mutex_);
    const bool reads = command[0] == "GET";
    if (Clock::now() < resting_until_ && !(reads && only_writes_rest_)) return trouble_;
    std::future<redis::Reply> answer = queue_.emplace_back(std::move(command)).answer.get_future();
    wakes_.notify_one();
    lock.unlock();
    if (deadline < Clock::now() + timeout_ &&
        answer.wait_until(deadline) != std::future_status::ready) {
      return Error{ErrorCode::kLimit, "the compile's timeout came before its answer"};
    }
    redis::Reply reply = answer.wait_for(timeout_) == std::future_status::ready
                             ? answer.get()
                             : Fail(ErrorCode::kLimit, "no answer within cache_timeout={} seconds",
                                    static_cast<double>(timeout_.count()) / 1000);
    if (!reply) Rest(reply.error(), !reads && reply.error().code == ErrorCode::kUnsupported);
    return reply;
  }

  // A server that is full or read-only still serves what it has.
  void Rest(const Error& trouble, bool only_writes) {
    const std::scoped_lock lock(mutex_);
    trouble_ = trouble;
    only_writes_rest_ = only_writes;
    resting_until_ = Clock::now() + kRestAfterTrouble;
    if (only_writes) return;
    for (Request& request : std::exchange(queue_, {})) request.answer.set_value(trouble_);
  }

  void SetRenewal(const std::string& name, bool renews) {
    const std::scoped_lock lock(mutex_);
    renews ? void(locks_.insert(name)) : void(locks_.erase(name));
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    wakes_.notify_one();
  }

  void Serve() {
    std::unique_lock lock(mutex_);
    for (auto renewal = Clock::now() + kLease / 3; !closed_;) {
      if (Clock::now() >= renewal) {
        for (const std::string& name : locks_) {
          queue_.emplace_back(Strings{"PEXPIRE", name, std::to_string(kLease.count())});
        }
        renewal = Clock::now() + kLease / 3;
      }
      if (queue_.empty()) {
        wakes_.wait_until(lock, renewal);
        continue;
      }
      Request request = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      request.answer.set_value(connection_.Run(request.command));
      lock.lock();
    }
  }

 private:
  struct Request {
    explicit Request(Strings words) : command(std::move(words)) {}
    Strings command;
    std::promise<redis::Reply> answer;
  };

  redis::Connection connection_;
  const milliseconds timeout_;
  std::mutex mutex_;
  std::condition_variable wakes_;
  std::deque<Request> queue_;
  std::set<std::string> locks_;
  Clock::time_point resting_until_;
  Error trouble_;
  bool only_writes_rest_ = false;
  bool closed_ = false;
};

class RedisStore final : public Store {
 public:
  RedisStore(std::string name, std::shared_ptr<CommandQueue> commands)
      : name_(std::move(name)), commands_(std::move(commands)) {}
  RedisStore(const RedisStore&) = delete;
  RedisStore& operator=(const RedisStore&) = delete;
  ~RedisStore() override { commands_->Close(); }

  std::string Name() const override { return name_; }

  redis::Reply Get(const StoreKey& key, TimePoint deadline) override {
    return commands_->Ask({"GET", EntryOf(key)}, deadline);
  }

  Status Put(const StoreKey& key, std::string_view bytes, TimePoint deadline) override {
    KILN_TRY(
        commands_->Ask({"SET", EntryOf(key), std::string(bytes), "EX", kEntrySeconds}, deadline));
    return {};
  }

  Result<Lock> TryLock(const Digest& key, TimePoint deadline) override {
    const std::string name = "kiln:1:claim:" + key.Hex();
    // A lock that is refused and not there has just ended. Time after time, it is a broken server.
    for (int attempt = 1;; ++attempt) {
      KILN_TRY(
          const auto granted,
          commands_->Ask({"SET", name, "1", "NX", "PX", std::to_string(kLease.count())}, deadline));
      if (granted) break;
      KILN_TRY(const auto holder, commands_->Ask({"GET", name}, deadline));
      if (holder) return Lock();
      if (attempt < 8) continue;
      const Error nonsense = {ErrorCode::kSystem, "its answers contradict each other"};
      commands_->Rest(nonsense, /*only_writes=*/false);
      return nonsense;
    }
    commands_->SetRenewal(name, true);
    return Lock(commands_.get(), [name, deadline](CommandQueue* commands) {
      commands->SetRenewal(name, false);
      std::ignore = commands->Ask({"DEL", name}, deadline);
    });
  }

  Status Check() override {
    KILN_TRY(Get(Digest(), TimePoint::max()));
    KILN_TRY(TryLock({}, TimePoint::max()));
    // A cluster's node has passed so far if it holds those keys. A server may forbid INFO.
    const redis::Reply info = commands_->Ask({"INFO", "cluster"}, TimePoint::max());
    if (info && Contains(info->value_or(""), "cluster_enabled:1")) return redis::ClusterError();
    return {};
  }

 private:
  static std::string EntryOf(const StoreKey& key) {
    return Fmt("kiln:1:{}:{}", key.is_history ? "history" : "entry", key.digest.Hex());
  }

  const std::string name_;
  const std::shared_ptr<CommandQueue> commands_;
};

}  // namespace

Result<std::unique_ptr<Store>> OpenRemoteStore(const std::string& url, milliseconds timeout) {
  KILN_TRY(const redis::Address address, redis::Address::Parse(url));
  auto commands = std::make_shared<CommandQueue>(address, timeout);
  // Nobody joins it: it may be stuck in a call, and it owns all that it uses.
  KILN_TRY(std::thread thread, StartThread([commands] { commands->Serve(); }));
  thread.detach();
  return std::unique_ptr<Store>(
      std::make_unique<RedisStore>(Fmt("redis://{}:{}", address.host, address.port), commands));
}

}  // namespace kiln
