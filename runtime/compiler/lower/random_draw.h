// Random operators keep no state in a graph. Each reads a counter, which is an input that the
// instance fills in, and QUERN_OP_NOISE makes numbers of that counter and those that follow it.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_RANDOM_DRAW_H_
#define QUERN_RUNTIME_COMPILER_LOWER_RANDOM_DRAW_H_

#include <cstdint>
#include <optional>

#include "base/ir/extent.h"

namespace quern {

// The numbers that one node takes each time that its graph runs.
struct RandomDraw {
  uint64_t generator;  // Names the model's node, alike in every graph that is made of it.
  std::optional<uint64_t> start;  // Its first counter, if the attribute `seed` fixes that.
  Extent count;
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_LOWER_RANDOM_DRAW_H_
