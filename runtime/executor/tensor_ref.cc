#include "runtime/executor/tensor_ref.h"

#include <cstring>
#include <utility>

#include "absl/functional/function_ref.h"

namespace quern {
namespace {

// Calls `copy` with the offset and the size, in bytes, of each contiguous run in row-major order.
void ForEachRun(const TensorLayout& layout,
                absl::FunctionRef<void(int64_t offset, size_t size)> copy) {
  if (layout.strides.empty()) {
    if (layout.type.count() != 0) copy(0, layout.type.bytes());
    return;
  }
  const Shape& shape = layout.type.shape;
  const int64_t element = ElementSize(layout.type.element);
  int rank = layout.type.rank();
  int64_t run = 1;
  while (rank > 0 && (shape[rank - 1] == 1 || layout.strides[rank - 1] == run))
    run *= shape[--rank];

  int64_t index[QUERN_MAX_RANK] = {};
  int64_t offset = layout.Origin();
  for (int64_t left = layout.type.count() / run; left > 0; --left) {
    copy(offset * element, run * element);
    for (int axis = rank - 1; axis >= 0; --axis) {
      offset += layout.strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= layout.strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

}  // namespace

Status CheckBound(std::string_view output, const TensorType& type, const TensorType& bound) {
  if (type == bound) return OkStatus();
  return Error(QUERN_INVALID_ARGUMENT, "output \"", output, "\" is ", type.Text(),
               ", but is bound to ", bound.Text());
}

void Scatter(const TensorLayout& layout, const std::byte* dense, std::byte* strided) {
  ForEachRun(layout, [&](int64_t offset, size_t size) {
    std::memcpy(strided + offset, dense, size);
    dense += size;
  });
}

void Gather(const TensorLayout& layout, const std::byte* strided, std::byte* dense) {
  ForEachRun(layout, [&](int64_t offset, size_t size) {
    std::memmove(dense, strided + offset, size);
    dense += size;
  });
}

}  // namespace quern
