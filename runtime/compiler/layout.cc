#include "runtime/compiler/layout.h"

#include <algorithm>
#include <limits>

namespace quern {
namespace {

// Where distances saturate: low enough that two of them, in bytes, cannot overflow.
constexpr int64_t kFar = std::numeric_limits<int64_t>::max() / 256;

// How far the axes whose strides have that sign reach from the first element.
int64_t Reach(const TensorLayout& layout, int sign) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < layout.strides.size(); ++axis) {
    const int64_t stride = std::clamp(layout.strides[axis], -kFar, kFar) * sign;
    const int64_t factors[] = {std::max<int64_t>(stride, 0), layout.type.shape[axis] - 1};
    reach = std::min(reach + std::min(Product(factors), kFar), kFar);
  }
  return reach;
}

}  // namespace

int64_t TensorLayout::Origin() const { return Reach(*this, -1); }

int64_t TensorLayout::Span() const { return Origin() + Reach(*this, 1) + 1; }

size_t TensorLayout::SpanBytes() const {
  return strides.empty() ? type.bytes() : Span() * ElementSize(type.element);
}

}  // namespace quern
