#include "kiln/codegen/cache/caching_runner.h"

#include <algorithm>
#include <thread>

namespace kiln {
namespace {

using std::chrono::milliseconds;

// After this, whoever is running the same job is taken to be stuck.
constexpr milliseconds kLongestWaitForOthers(120'000);

}  // namespace

CachingRunner::CachingRunner(Config config, JobRunner& next)
    : config_(std::move(config)), next_(next), memory_(config_.memory_capacity) {
  if (config_.disk != nullptr) stores_.push_back(config_.disk);
  if (config_.remote != nullptr) stores_.push_back(config_.remote);
}

Facts CachingRunner::Run(Job job) {
  if (!job.key) return next_.Run(std::move(job));
  Facts facts = FindOrRun(job);
  if (facts.ending != Ending::kBusy && !job.sources.empty()) {
    const std::scoped_lock lock(mutex_);
    facts.cache_trouble = std::exchange(untold_trouble_, {});
  }
  return facts;
}

Facts CachingRunner::FindOrRun(Job& job) {
  std::optional<Locks> locks;
  milliseconds waited(0);
  for (milliseconds pause(1);; pause = std::min(pause * 2, milliseconds(16))) {
    if (const std::shared_ptr<const Entry> entry = Find(job)) {
      const auto& toolkit = entry->toolkit_files;
      return {.ending = Ending::kDone,
              .record = {entry, &entry->record},
              .cache = CacheStatus::kHit,
              .own_files_of_hit = {entry, &entry->own_files},
              .toolkit_files_of_hit = {toolkit, toolkit != nullptr ? &toolkit->files() : nullptr}};
    }
    if (job.deadline.HasPassed()) return Facts::Failure(job.Interrupted("waiting for its turn"));
    if (locks || waited > kLongestWaitForOthers) return RunAndStore(job);
    // With the locks in hand, it looks once more: their last holder may just have finished.
    locks = TryLock(job);
    if (locks) continue;
    if (!job.may_wait) return {.ending = Ending::kBusy};
    if (job.deadline.Poll()) {
      return Facts::Failure(job.Interrupted("waiting for an equal compile elsewhere"));
    }
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
}

Facts CachingRunner::RunAndStore(Job& job) {
  if (config_.disk != nullptr) job.work_dir = config_.disk->WorkDir();
  job.work_dir_lasts = !job.work_dir.empty();
  Facts facts = next_.Run(job);
  facts.cache = CacheStatus::kMiss;
  if (facts.ending != Ending::kDone || !facts.is_cacheable) {
    if (job.work_dir_lasts && facts.ending != Ending::kBusy) config_.disk->CountWorkFiles();
    return facts;
  }
  const std::string body = EncodeBody(facts);
  const StoredEntry entry = {.variant = VariantOf(facts.dependencies), .body = body};
  if (memory_.is_on()) memory_.Add(*job.key, decoder_.Decode(entry));
  for (Store* store : stores_) Put(job, *store, entry);
  return facts;
}

std::shared_ptr<const Entry> CachingRunner::Find(const Job& job) {
  for (const std::shared_ptr<const Entry>& entry : memory_.Find(*job.key)) {
    if (entry->IsCurrent(job.folder, config_.environment, hashes_)) return entry;
  }
  for (size_t tier = 0; tier < stores_.size(); ++tier) {
    if (std::shared_ptr<const Entry> entry = FindInStore(job, tier)) {
      memory_.Add(*job.key, entry);
      return entry;
    }
  }
  return nullptr;
}

std::shared_ptr<const Entry> CachingRunner::FindInStore(const Job& job, size_t tier) {
  Store& store = *stores_[tier];
  const Digest& key = *job.key;
  std::vector<Digest> older;
  for (size_t i = 0; i <= older.size(); ++i) {
    const auto bytes =
        store.Get(i == 0 ? key : KeyOfVariant(key, older[i - 1]), job.deadline.end());
    if (!bytes) NoteTrouble(job, store, bytes.error().message);
    if (!bytes || !bytes->has_value()) continue;
    const std::optional<StoredEntry> stored = StoredEntry::Parse(key, **bytes);
    std::shared_ptr<const Entry> entry = stored ? decoder_.Decode(*stored) : nullptr;
    if (entry == nullptr) {
      NoteTrouble(job, store, "an entry is damaged");
    } else if (entry->IsCurrent(job.folder, config_.environment, hashes_)) {
      for (size_t nearer = 0; nearer < tier; ++nearer) Put(job, *stores_[nearer], *stored);
      return entry;
    } else if (i == 0) {
      older = stored->older;
    }
  }
  return nullptr;
}

void CachingRunner::Put(const Job& job, Store& store, StoredEntry entry) {
  const Digest& key = *job.key;
  const Store::TimePoint deadline = job.deadline.end();
  const auto bytes = store.Get(key, deadline);
  const auto newest = bytes && *bytes ? StoredEntry::Parse(key, **bytes) : std::nullopt;
  entry.older = newest ? newest->older : std::vector<Digest>();
  if (newest && newest->variant != entry.variant &&
      store.Put(KeyOfVariant(key, newest->variant), **bytes, deadline)) {
    entry.older.insert(entry.older.begin(), newest->variant);
  }
  std::erase(entry.older, entry.variant);
  entry.older.resize(std::min(entry.older.size(), kMostVariants - 1));
  const Status status = store.Put(key, entry.Serialize(key), deadline);
  if (!status) NoteTrouble(job, store, status.error().message);
}

std::optional<CachingRunner::Locks> CachingRunner::TryLock(const Job& job) {
  const Digest key = *job.key;
  if (const std::scoped_lock lock(mutex_); !running_.insert(key).second) return std::nullopt;
  Locks locks;
  locks.emplace_back(this, [key](CachingRunner* runner) {
    const std::scoped_lock lock(runner->mutex_);
    runner->running_.erase(key);
  });
  for (Store* store : stores_) {
    Result<Store::Lock> lock = store->TryLock(key, job.deadline.end());
    if (lock && *lock == nullptr) return std::nullopt;
    if (lock) {
      locks.push_back(std::move(*lock));
    } else {
      NoteTrouble(job, *store, lock.error().message);
    }
  }
  return locks;
}

void CachingRunner::NoteTrouble(const Job& job, const Store& store, const std::string& cause) {
  if (job.deadline.HasPassed()) return;  // The store was only cut short.
  const std::scoped_lock lock(mutex_);
  if (troubled_.insert(&store).second) untold_trouble_.push_back({store.Name(), cause});
}

}  // namespace kiln
