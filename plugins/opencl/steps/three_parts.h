// Products of float32 on tensor cores, with all 24 bits of each operand.
//
// A float is exactly the sum of three bfloats: its high, middle and low part. Of the nine products
// of two numbers' parts, three are too small to show in float32. The other six are one product of
// bfloats that is six times as long: each row becomes six segments, each of one part.
//
// An infinity must meet no part that happens to be 0. So numbers that are not finite appear only in
// the segment that multiplies the two high parts.

#ifndef QUERN_PLUGINS_OPENCL_STEPS_THREE_PARTS_H_
#define QUERN_PLUGINS_OPENCL_STEPS_THREE_PARTS_H_

#include <cstdint>

#include "plugins/opencl/steps/layer.h"

namespace quern::opencl {

inline constexpr int64_t kPartSegments = 6;

enum class Side { kLeft, kRight };

// [..., K] of float32 -> [..., 6 * K] of bfloats, by a launch that is added to `launches` unless
// the tensor is a constant. K is a multiple of 8.
Tensor InParts(const Target& target, const Tensor& tensor, Side side, Launches& launches);

}  // namespace quern::opencl

#endif  // QUERN_PLUGINS_OPENCL_STEPS_THREE_PARTS_H_
