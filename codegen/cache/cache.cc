#include "kiln/codegen/cache/cache.h"

namespace kiln {

std::shared_ptr<const Entry> Cache::FindInMemory(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  recent_.splice(recent_.begin(), recent_, found->second);
  return found->second->second;
}

void Cache::Remember(const Digest& key, std::shared_ptr<const Entry> entry) {
  if (entry == nullptr || entry->size > memory_capacity_) return;
  const std::scoped_lock lock(mutex_);
  const auto forget = [&](Recent::iterator item) {
    memory_used_ -= item->second->size;
    index_.erase(item->first);
    recent_.erase(item);
  };
  if (const auto old = index_.find(key); old != index_.end()) forget(old->second);
  memory_used_ += entry->size;
  recent_.emplace_front(key, std::move(entry));
  index_[key] = recent_.begin();
  while (memory_used_ > memory_capacity_) forget(std::prev(recent_.end()));
}

void Cache::Complain(const Store& store, const Error& error, Strings& warnings) {
  const std::scoped_lock lock(mutex_);
  if (complained_of_.insert(&store).second) {
    warnings.push_back(
        Fmt("trouble with the cache {}, so compiling without it: {}", store.Name(), error.message));
  }
}

std::shared_ptr<const Entry> Cache::Find(const Digest& key, Strings& warnings) {
  if (auto entry = FindInMemory(key); entry != nullptr && entry->IsCurrent()) return entry;
  for (size_t tier = 0; tier < stores_.size(); ++tier) {
    Store& store = *stores_[tier];
    const Result<std::optional<std::string>> bytes = store.Get(key);
    if (!bytes) Complain(store, bytes.error(), warnings);
    if (!bytes || !bytes->has_value()) continue;
    std::shared_ptr<const Entry> entry = decoder_.Decode(key, **bytes);
    if (entry == nullptr) Complain(store, {ErrorCode::kCorrupt, "an entry is damaged"}, warnings);
    if (entry == nullptr || !entry->IsCurrent()) continue;
    for (size_t nearer = 0; nearer < tier; ++nearer) {
      const Status status = stores_[nearer]->Put(key, **bytes);
      if (!status) Complain(*stores_[nearer], status.error(), warnings);
    }
    Remember(key, entry);
    return entry;
  }
  return nullptr;
}

void Cache::Add(const Digest& key, const JobResult& result, Strings& warnings) {
  const std::string bytes = EncodeEntry(key, result);
  if (memory_capacity_ > 0) Remember(key, decoder_.Decode(key, bytes));
  for (Store* store : stores_) {
    if (const Status status = store->Put(key, bytes); !status) {
      Complain(*store, status.error(), warnings);
    }
  }
}

std::optional<std::vector<Store::Claim>> Cache::TryClaim(const Digest& key, Strings& warnings) {
  if (const std::scoped_lock lock(mutex_); !claimed_.insert(key).second) return std::nullopt;
  std::vector<Store::Claim> claims;
  claims.emplace_back(this, [key](Cache* cache) {
    const std::scoped_lock lock(cache->mutex_);
    cache->claimed_.erase(key);
  });
  for (Store* store : stores_) {
    Result<Store::Claim> claim = store->TryClaim(key);
    if (claim && *claim == nullptr) return std::nullopt;
    if (claim) {
      claims.push_back(std::move(*claim));
    } else {
      Complain(*store, claim.error(), warnings);
    }
  }
  return claims;
}

}  // namespace kiln
