#include "base/weight_store.h"

#include "base/os/fork.h"

namespace quern {

std::shared_ptr<const void> WeightStore::Find(const Key& key) {
  const os::BriefLock lock(mutex_);
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? entry->second.lock() : nullptr;
}

std::shared_ptr<const void> WeightStore::Insert(const Key& key,
                                                std::shared_ptr<const void> packed) {
  const os::BriefLock lock(mutex_);
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<const void>& entry = entries_[key];
  if (auto earlier = entry.lock()) return earlier;  // Another thread was quicker.
  entry = packed;
  return packed;
}

}  // namespace quern
