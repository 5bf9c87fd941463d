// A small cache that forgets what was used longest ago. Finding allocates nothing, and what was
// found last is found first.

#ifndef QUERN_RUNTIME_COMPILER_RECENTLY_USED_H_
#define QUERN_RUNTIME_COMPILER_RECENTLY_USED_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace quern {

using CacheKey = std::span<const int64_t>;

template <typename T>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(size_t limit) : limit_(std::max<size_t>(limit, 1)) {}

  // Null if it is absent.
  std::shared_ptr<T> Find(CacheKey key) {
    const auto entry = std::ranges::find_if(
        entries_, [&](const Entry& candidate) { return std::ranges::equal(candidate.key, key); });
    if (entry == entries_.end()) return nullptr;
    std::rotate(entries_.begin(), entry, entry + 1);
    return entries_.front().value;
  }

  void Insert(CacheKey key, std::shared_ptr<T> value) {
    entries_.insert(entries_.begin(), {{key.begin(), key.end()}, std::move(value)});
  }

  // Takes out the oldest entry, if there are too many.
  std::shared_ptr<T> Evict() {
    if (entries_.size() <= limit_) return nullptr;
    std::shared_ptr<T> oldest = std::move(entries_.back().value);
    entries_.pop_back();
    return oldest;
  }

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::shared_ptr<T> value;
  };

  const size_t limit_;
  std::vector<Entry> entries_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_RECENTLY_USED_H_
