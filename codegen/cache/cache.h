// The tiers of the cache: memory, then each store. Trouble with a store is a miss and a warning.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "kiln/codegen/cache/entry.h"
#include "kiln/codegen/cache/store.h"

namespace kiln {

// Thread-safe. The stores must outlive it.
class Cache {
 public:
  Cache(uint64_t memory_capacity, std::vector<Store*> stores)
      : memory_capacity_(memory_capacity), stores_(std::move(stores)) {}

  // Null unless a tier has an entry whose headers are unchanged.
  std::shared_ptr<const Entry> Find(const Digest& key, Strings& warnings);
  void Add(const Digest& key, const JobResult& result, Strings& warnings);

  // The right to compile `key`, among threads and all who share a store. Nothing if it is taken.
  std::optional<std::vector<Store::Claim>> TryClaim(const Digest& key, Strings& warnings);

 private:
  using Recent = std::list<std::pair<Digest, std::shared_ptr<const Entry>>>;

  std::shared_ptr<const Entry> FindInMemory(const Digest& key);
  void Remember(const Digest& key, std::shared_ptr<const Entry> entry);
  // Each store gets one warning in a Compiler's life.
  void Complain(const Store& store, const Error& error, Strings& warnings);

  const uint64_t memory_capacity_;
  const std::vector<Store*> stores_;
  EntryDecoder decoder_;

  std::mutex mutex_;
  Recent recent_;  // The most recently used first.
  std::unordered_map<Digest, Recent::iterator, Digest::Bucket> index_;
  uint64_t memory_used_ = 0;
  std::unordered_set<Digest, Digest::Bucket> claimed_;
  std::unordered_set<const Store*> complained_of_;
};

}  // namespace kiln
