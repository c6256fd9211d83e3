// Answers a job from memory or from a store, and has the next runner do the rest. Equal jobs run
// once, across threads and all who share a store. Trouble with a store is a miss.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "kiln/codegen/cache/disk_store.h"
#include "kiln/codegen/cache/memory_tier.h"
#include "kiln/codegen/job/job.h"

namespace kiln {

class CachingRunner final : public JobRunner {
 public:
  struct Config {
    uint64_t memory_capacity = 0;
    DiskStore* disk = nullptr;  // Either store may be null.
    Store* remote = nullptr;
    Strings environment;  // The host's, as NAME=VALUE.
  };

  // The stores and `next` must outlive it.
  CachingRunner(Config config, JobRunner& next);

  Facts Run(Job job) override;

 private:
  using Locks = std::vector<Store::Lock>;

  Facts FindOrRun(Job& job);
  Facts RunAndStore(Job& job);
  // Null unless a tier has an entry whose files and variables are unchanged.
  std::shared_ptr<const Entry> Find(const Job& job);
  std::shared_ptr<const Entry> FindInStore(const Job& job, size_t tier);
  void Put(const Job& job, Store& store, StoredEntry entry);
  // Empty if another thread or process is running the same job.
  std::optional<Locks> TryLock(const Job& job);
  // Each store's first trouble is kept for the next compile's facts, and later ones are dropped.
  void NoteTrouble(const Job& job, const Store& store, const std::string& cause);

  const Config config_;
  JobRunner& next_;
  std::vector<Store*> stores_;  // The nearest first.
  MemoryTier memory_;
  EntryDecoder decoder_;
  FileHashes hashes_;

  std::mutex mutex_;
  std::unordered_set<Digest, Digest::Bucket> running_;
  std::unordered_set<const Store*> troubled_;
  std::vector<CacheTrouble> untold_trouble_;
};

}  // namespace kiln
