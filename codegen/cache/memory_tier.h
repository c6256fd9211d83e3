// The cache's nearest tier: decoded entries, of which the least recently used go first.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "kiln/codegen/cache/entry.h"

namespace kiln {

// Thread-safe.
class MemoryTier {
 public:
  using Variants = std::vector<std::shared_ptr<const Entry>>;

  explicit MemoryTier(uint64_t capacity) : capacity_(capacity) {}

  bool is_on() const { return capacity_ > 0; }
  // The newest first.
  Variants Find(const Digest& key);
  void Add(const Digest& key, std::shared_ptr<const Entry> entry);

 private:
  using Recent = std::list<std::pair<Digest, Variants>>;

  const uint64_t capacity_;
  std::mutex mutex_;
  Recent recent_;  // The most recently used first.
  std::unordered_map<Digest, Recent::iterator, Digest::Bucket> index_;
  uint64_t used_ = 0;
};

}  // namespace kiln
