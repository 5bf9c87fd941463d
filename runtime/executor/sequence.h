// ONNX's sequence: a list of tensors on the host, which never changes once it is made.
//
// Sequences share their items, and also the list of them for as long as one is the beginning of
// another. Appending to the longest extends that list in place, so a loop that appends at each trip
// takes time in proportion to its trips.

#ifndef QUERN_RUNTIME_EXECUTOR_SEQUENCE_H_
#define QUERN_RUNTIME_EXECUTOR_SEQUENCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/executor/tensor_ref.h"

namespace quern {

class Sequence {
 public:
  using Item = std::shared_ptr<const Result>;

  // What an item takes beside its elements.
  static constexpr size_t kItemOverhead = sizeof(Result);

  int64_t size() const { return size_; }
  std::span<const Item> items() const { return std::span(*list_).first(size_); }

  // The memory that its items take.
  size_t bytes() const { return bytes_; }

  // Each changes only this copy of the sequence.
  void Insert(int64_t position, Item item);
  void Erase(int64_t position);

 private:
  void Unshare();

  std::shared_ptr<std::vector<Item>> list_ = std::make_shared<std::vector<Item>>();
  int64_t size_ = 0;
  size_t bytes_ = 0;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_SEQUENCE_H_
