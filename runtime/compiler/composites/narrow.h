// What the decompositions of the composites with narrow weights share with the lowerings of their
// relatives. Parameters may be left out, and may be of any type. Results are float32.

#ifndef QUERN_RUNTIME_COMPILER_COMPOSITES_NARROW_H_
#define QUERN_RUNTIME_COMPILER_COMPOSITES_NARROW_H_

#include <cstdint>

#include "runtime/compiler/lower/call.h"

namespace quern::ops {

enum NarrowInput { kNarrowWeights = 1, kNarrowScales, kNarrowZeros };

// The numbers of so many bits in each of the bytes, lowest bits first, along the last axis. Of
// those, the first `count`.
Tensor Unpacked(Tensor bytes, int64_t bits, int64_t count);

// x, and if it is a constant, a note that its integers fit 2 or 4 bits. Other `bits` say nothing.
Tensor WithFewBits(Tensor x, int64_t bits);

// (x - zeros) * scales, which have a number for each `block` places along the axis.
Tensor DequantiseBlocks(Tensor x, Tensor scales, Tensor zeros, int axis, int64_t block);

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_COMPOSITES_NARROW_H_
