#include "runtime/reference/kernels/walk.h"

#include <algorithm>

namespace quern::ops {

Walk::Walk(const Dims& shape, std::span<const Dims> strides) {
  for (size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] == 1) continue;
    Axis axis = {shape[index]};
    bool merges = rank_ > 0;
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) {
      axis.strides[tensor] = strides[tensor][index];
      merges = merges && row().strides[tensor] == Product({{axis.strides[tensor], axis.extent}});
    }
    if (merges) {
      axes_[rank_ - 1] = {Product({{row().extent, axis.extent}}), axis.strides};
    } else {
      axes_[rank_++] = axis;
    }
  }
  rank_ = std::max(rank_, 1);
}

Walk::Axis Walk::TakeDenseAxis(int tensor) {
  if (row().strides[tensor] == 1) return {};
  for (int axis = 0; axis < rank_; ++axis) {
    if (axes_[axis].strides[tensor] != 1) continue;
    std::rotate(axes_.begin() + axis, axes_.begin() + axis + 1, axes_.begin() + rank_);
    return axes_[--rank_];
  }
  return {};
}

void Walk::ForEachRow(absl::FunctionRef<void(const Offsets&)> visit) const {
  Dims position = {};
  Offsets offsets = {};
  const auto move = [&](int axis, int64_t distance) {
    position[axis] += distance;
    for (int i = 0; i < kMaxTensors; ++i) offsets[i] += distance * axes_[axis].strides[i];
  };
  while (true) {
    visit(offsets);
    int axis = rank_ - 2;
    for (; axis >= 0 && position[axis] + 1 == axes_[axis].extent; --axis) {
      move(axis, -position[axis]);
    }
    if (axis < 0) return;
    move(axis, 1);
  }
}

Dims StridesOf(const Dims& shape) {
  Dims strides;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    strides[axis] = shape[axis] == 1 ? 0 : stride;
  }
  return strides;
}

}  // namespace quern::ops
