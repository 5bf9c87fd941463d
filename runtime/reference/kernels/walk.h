// Visits the rows of a shape in several strided tensors at once.

#ifndef QUERN_RUNTIME_REFERENCE_KERNELS_WALK_H_
#define QUERN_RUNTIME_REFERENCE_KERNELS_WALK_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ir/extent.h"

namespace quern::ops {

class Walk {
 public:
  static constexpr int kMaxTensors = 4;
  using Offsets = std::array<int64_t, kMaxTensors>;

  struct Axis {
    int64_t extent = 1;
    Offsets strides = {};
  };

  // `strides` are by tensor. Axes are merged where they can be, so that rows are long.
  Walk(const Shape& shape, std::span<const Shape> strides);

  const Axis& row() const { return axes_.back(); }

  // Takes an axis along which `tensor` is dense out of the walk, unless that is the row. If there
  // is none, the result has extent 1.
  Axis TakeDenseAxis(int tensor);

  // Calls `visit` with where each row begins. The shape must have elements.
  void ForEachRow(absl::FunctionRef<void(const Offsets&)> visit) const;

 private:
  std::vector<Axis> axes_;
};

// Dense strides, but 0 where the extent is 1.
Extents BroadcastStrides(const Extents& shape);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_KERNELS_WALK_H_
