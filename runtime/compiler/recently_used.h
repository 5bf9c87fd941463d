// A short list that keeps the entries used last. Finding one allocates nothing.

#ifndef QUERN_RUNTIME_COMPILER_RECENTLY_USED_H_
#define QUERN_RUNTIME_COMPILER_RECENTLY_USED_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace quern {

template <typename T>
class RecentlyUsed {
 public:
  using Entry = std::shared_ptr<T>;

  explicit RecentlyUsed(size_t limit) : limit_(std::max<size_t>(limit, 1)) {}

  // The last used first.
  const std::vector<Entry>& entries() const { return entries_; }

  // The first that matches, which counts as a use of it; null if none does.
  Entry Find(auto matches) {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& e) { return matches(*e); });
    if (found == entries_.end()) return nullptr;
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front();
  }

  // Returns the oldest entry if it had to go, and otherwise null.
  Entry Insert(Entry entry) {
    entries_.insert(entries_.begin(), std::move(entry));
    if (entries_.size() <= limit_) return nullptr;
    Entry oldest = std::move(entries_.back());
    entries_.pop_back();
    return oldest;
  }

  void EraseIf(auto matches) {
    std::erase_if(entries_, [&](const Entry& entry) { return matches(*entry); });
  }

 private:
  const size_t limit_;
  std::vector<Entry> entries_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_RECENTLY_USED_H_
