#include "runtime/reference/kernels/walk.h"

#include "runtime/reference/refusal.h"

namespace quern::ops {

Walk::Walk(const Shape& shape, std::span<const Shape> strides) {
  Require(shape.size() <= QUERN_MAX_RANK, "the shape ", shape, " has too many axes");
  for (size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] == 1) continue;
    Axis axis = {shape[index]};
    bool merges = !axes_.empty();
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) {
      axis.strides[tensor] = strides[tensor][index];
      merges = merges && row().strides[tensor] == Product({{axis.strides[tensor], axis.extent}});
    }
    if (merges) {
      axes_.back() = {Product({{row().extent, axis.extent}}), axis.strides};
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.emplace_back();
}

Walk::Axis Walk::TakeDenseAxis(int tensor) {
  if (row().strides[tensor] == 1) return {};
  for (auto axis = axes_.begin(); axis != axes_.end(); ++axis) {
    if (axis->strides[tensor] != 1) continue;
    const Axis taken = *axis;
    axes_.erase(axis);
    return taken;
  }
  return {};
}

void Walk::ForEachRow(absl::FunctionRef<void(const Offsets&)> visit) const {
  std::array<int64_t, QUERN_MAX_RANK> position = {};
  Offsets offsets = {};
  const auto move = [&](int axis, int64_t distance) {
    position[axis] += distance;
    for (int i = 0; i < kMaxTensors; ++i) offsets[i] += distance * axes_[axis].strides[i];
  };
  while (true) {
    visit(offsets);
    int axis = static_cast<int>(axes_.size()) - 2;
    for (; axis >= 0 && position[axis] + 1 == axes_[axis].extent; --axis) {
      move(axis, -position[axis]);
    }
    if (axis < 0) return;
    move(axis, 1);
  }
}

Extents BroadcastStrides(const Extents& shape) {
  Extents strides = DenseStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace quern::ops
