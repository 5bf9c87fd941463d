#include "plugins/cpu_jit/steps/sizing.h"

#include <algorithm>

namespace quern::cpu_jit {

int64_t Sizing::ThreadsFor(int64_t multiply_adds) const {
  constexpr int64_t kVectorsWorthAThread = 16'000;
  return std::clamp<int64_t>(multiply_adds / machine.lanes() / kVectorsWorthAThread, 1, threads);
}

void SizedShape::Resize(Sizing& sizing) {
  if (!varies) return;
  for (size_t axis = 0; axis < size(); ++axis) (*this)[axis] = sizing(extents[axis]);
}

void SizedWindow::Resize(Sizing& sizing) {
  const auto resize = [&](WindowAxis& axis, const VaryingWindowAxis& from) {
    axis.input = sizing(from.input);
    axis.output = sizing(from.output);
    axis.pad_begin = sizing(from.pad_begin);
    axis.pad_end = sizing(from.pad_end);
  };
  batch = sizing(extents.batch);
  resize(depth, extents.depth);
  resize(height, extents.height);
  resize(width, extents.width);
}

}  // namespace quern::cpu_jit
