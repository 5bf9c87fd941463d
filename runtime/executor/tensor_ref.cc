#include "runtime/executor/tensor_ref.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/functional/function_ref.h"

namespace quern {
namespace {

constexpr int64_t kFar = std::numeric_limits<int64_t>::max() / 256;

// How far the axes whose strides have that sign reach from the first element.
int64_t Reach(const TensorRef& operand, int sign) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < operand.strides.size(); ++axis) {
    const int64_t stride = std::clamp(operand.strides[axis], -kFar, kFar) * sign;
    const int64_t factors[] = {std::max<int64_t>(stride, 0), operand.type.shape[axis] - 1};
    reach = std::min(reach + std::min(Product(factors), kFar), kFar);
  }
  return reach;
}

// Calls `copy` with the offset and the size, in bytes, of each contiguous run in row-major order.
void ForEachRun(const TensorRef& layout,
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

int64_t TensorRef::Origin() const { return Reach(*this, -1); }

int64_t TensorRef::Span() const { return Origin() + Reach(*this, 1) + 1; }

size_t TensorRef::SpanBytes() const {
  return strides.empty() ? type.bytes() : Span() * ElementSize(type.element);
}

Status CheckBound(std::string_view output, const TensorType& type, const TensorType& bound) {
  if (type == bound) return OkStatus();
  return Error(QUERN_INVALID_ARGUMENT, "output \"", output, "\" is ", type.Text(),
               ", but is bound to ", bound.Text());
}

void Scatter(const TensorRef& layout, const std::byte* dense, std::byte* strided) {
  ForEachRun(layout, [&](int64_t offset, size_t size) {
    std::memcpy(strided + offset, dense, size);
    dense += size;
  });
}

void Gather(const TensorRef& layout, const std::byte* strided, std::byte* dense) {
  ForEachRun(layout, [&](int64_t offset, size_t size) {
    std::memmove(dense, strided + offset, size);
    dense += size;
  });
}

}  // namespace quern
