#include "kiln/codegen/cache/memory_tier.h"

namespace kiln {

MemoryTier::Variants MemoryTier::Find(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return {};
  recent_.splice(recent_.begin(), recent_, found->second);
  return found->second->second;
}

void MemoryTier::Add(const Digest& key, std::shared_ptr<const Entry> entry) {
  if (entry == nullptr || entry->size > capacity_) return;
  const std::scoped_lock lock(mutex_);
  Variants variants = {std::move(entry)};
  used_ += variants[0]->size;
  if (const auto old = index_.find(key); old != index_.end()) {
    for (std::shared_ptr<const Entry>& other : old->second->second) {
      if (other->variant == variants[0]->variant || variants.size() == kMostVariants) {
        used_ -= other->size;
      } else {
        variants.push_back(std::move(other));
      }
    }
    recent_.erase(old->second);
  }
  recent_.emplace_front(key, std::move(variants));
  index_[key] = recent_.begin();
  while (used_ > capacity_) {
    auto& [oldest_key, oldest] = recent_.back();
    used_ -= oldest.back()->size;
    oldest.pop_back();
    if (!oldest.empty()) continue;
    index_.erase(oldest_key);
    recent_.pop_back();
  }
}

}  // namespace kiln
