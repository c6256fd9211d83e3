// Remembers what was worked out, under the digest of all that it depends on.
#pragma once

#include <mutex>
#include <unordered_map>

#include "kiln/support/hash.h"

namespace kiln {

// Thread-safe.
template <class T>
class Memo {
 public:
  explicit Memo(size_t capacity) : capacity_(capacity) {}

  T Get(const Digest& key, const auto& make) {
    std::unique_lock lock(mutex_);
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    lock.unlock();
    T value = make();
    lock.lock();
    if (values_.size() >= capacity_) values_.clear();
    return values_[key] = std::move(value);
  }

 private:
  size_t capacity_;
  std::mutex mutex_;
  std::unordered_map<Digest, T, Digest::Bucket> values_;
};

}  // namespace kiln
