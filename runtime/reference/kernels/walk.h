// Visits the rows of a shape in several strided tensors at once.

#ifndef QUERN_RUNTIME_REFERENCE_KERNELS_WALK_H_
#define QUERN_RUNTIME_REFERENCE_KERNELS_WALK_H_

#include <array>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "runtime/reference/kernels/kernel.h"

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
  Walk(const Dims& shape, std::span<const Dims> strides);

  const Axis& row() const { return axes_[rank_ - 1]; }

  // Takes an axis along which `tensor` is dense out of the walk, unless that is the row. If there
  // is none, the result has extent 1.
  Axis TakeDenseAxis(int tensor);

  // Calls `visit` with where each row begins. The shape must have elements.
  void ForEachRow(absl::FunctionRef<void(const Offsets&)> visit) const;

 private:
  std::array<Axis, QUERN_MAX_RANK> axes_;
  int rank_ = 0;
};

// Dense strides, but 0 where the extent is 1.
Dims StridesOf(const Dims& shape);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_REFERENCE_KERNELS_WALK_H_
