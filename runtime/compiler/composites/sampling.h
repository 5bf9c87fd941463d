// Reading an image between its pixels, as weighted sums of gathered ones. It is the decomposition
// of QUERN_OP_GRID_SAMPLE, and a part of other lowerings.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_SAMPLING_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_SAMPLING_H_

#include <string_view>

#include "runtime/compiler/lower/call.h"

namespace quern::ops {

struct Sampling {
  std::string_view mode = "linear";
  std::string_view padding = "zeros";
  bool align_corners = false;
};

// x [N, image..., C] at `points`, a tensor [N, P] for each axis of the image, in pixels. Gives
// [N, P, C].
Tensor Sample(Tensor x, const Tensors& points, const Sampling& how);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_SAMPLING_H_
