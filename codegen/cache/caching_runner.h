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
    DiskStore* disk = nullptr;  // Either of these two may be null.
    Store* remote = nullptr;
    std::vector<Store*> layers;  // They are only read, after the disk and before the remote store.
    Strings environment;         // The host's, as NAME=VALUE.
  };

  // The stores and `next` must outlive it.
  CachingRunner(Config config, JobRunner& next);

  Facts Run(Job job) override;

 private:
  using Locks = std::vector<Store::Lock>;
  // What one job has learned of the cache.
  struct Search {
    Job& job;
    std::optional<Description> description;
    std::string miss_reason;  // By the nearest entry with the job's own key, if there is one.
    ptrdiff_t distance = 0;   // How many of that entry's files differ.

    const Description& Describe();
  };

  Facts FindOrRun(Job& job);
  Facts RunAndStore(Search& search);
  // Null unless a tier has an entry whose files and variables are unchanged.
  std::shared_ptr<const Entry> Find(Search& search);
  std::shared_ptr<const Entry> FindInStore(Search& search, Store& store);
  // The entry as it holds for the job, or why it does not.
  Result<std::shared_ptr<const Entry>> Fit(std::shared_ptr<const Entry> entry, Search& search);
  std::string WhyMissed(Search& search);
  void AddToHistory(Search& search, const std::string& uncacheable);
  // Empty if another thread or process is running the same job.
  std::optional<Locks> TryLock(const Job& job);
  // Each store's first trouble is kept for the next compile's facts, and later ones are dropped.
  void NoteTrouble(const Job& job, const Store& store, const std::string& cause);

  const Config config_;
  JobRunner& next_;
  std::vector<Store*> readable_, writable_;  // The nearest first.
  MemoryTier memory_;
  EntryDecoder decoder_;
  FileHashes hashes_;

  std::mutex mutex_;
  std::unordered_set<Digest, Digest::Bucket> running_;
  std::unordered_set<const Store*> troubled_;
  std::vector<CacheTrouble> untold_trouble_;
};

}  // namespace kiln
