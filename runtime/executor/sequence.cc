#include "runtime/executor/sequence.h"

#include <utility>

namespace quern {

void Sequence::Insert(int64_t position, Item item) {
  if (position != std::ssize(*list_)) Unshare();
  bytes_ += item->type.bytes() + kItemOverhead;
  list_->insert(list_->begin() + position, std::move(item));
  ++size_;
}

void Sequence::Erase(int64_t position) {
  bytes_ -= (*list_)[position]->type.bytes() + kItemOverhead;
  if (position != size_ - 1) {
    Unshare();
    list_->erase(list_->begin() + position);
  }
  --size_;
}

void Sequence::Unshare() {
  list_ = std::make_shared<std::vector<Item>>(list_->begin(), list_->begin() + size_);
}

}  // namespace quern
