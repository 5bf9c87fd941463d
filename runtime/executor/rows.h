// A range of one axis of a dense tensor on the host: a row for each index of the axes before it.

#ifndef QUERN_RUNTIME_EXECUTOR_ROWS_H_
#define QUERN_RUNTIME_EXECUTOR_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "runtime/executor/tensor_ref.h"

namespace quern {

class Rows {
 public:
  Rows(const TensorRef& tensor, int64_t axis, int64_t start, int64_t length) {
    const auto [outer, extent, inner] = SplitAt(tensor.type.shape, axis, axis + 1);
    const size_t unit = inner * ElementSize(tensor.type.element);
    memory_ = tensor.region.memory;
    offset_ = tensor.region.offset + start * unit;
    size_ = length * unit;
    pitch_ = extent * unit;
    count_ = size_ != 0 ? outer : 0;
  }

  // Whether the range is one piece of memory, which `region` then is, on either side.
  bool contiguous() const { return count_ <= 1; }
  quern_region region() const { return {memory_, offset_}; }

  // `dense` holds as many bytes as the range.
  void CopyTo(std::byte* dense) const {
    for (int64_t i = 0; i < count_; ++i) std::memcpy(dense + i * size_, Row(i), size_);
  }
  void CopyFrom(const std::byte* dense) const {
    for (int64_t i = 0; i < count_; ++i) std::memcpy(Row(i), dense + i * size_, size_);
  }

 private:
  std::byte* Row(int64_t index) const {
    return static_cast<std::byte*>(memory_) + offset_ + index * pitch_;
  }

  void* memory_;
  size_t offset_, size_, pitch_;
  int64_t count_;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_ROWS_H_
