// How a tensor's elements lie in memory. A stage is compiled for its inputs' layouts.

#ifndef QUERN_RUNTIME_COMPILER_LAYOUT_H_
#define QUERN_RUNTIME_COMPILER_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/ir/extent.h"

namespace quern {

// A tensor that is the first part, along one axis, of a longer dense one. If the model's output is
// this input with more appended, it may be written into the rest.
struct Room {
  int axis;
  int64_t capacity;  // The longer one's extent.
  size_t output;     // Its place among the model's.
};

struct TensorLayout {
  // Counted in elements from the lowest that the strides reach: the first, and one past the
  // highest. Both saturate.
  int64_t Origin() const;
  int64_t Span() const;
  size_t SpanBytes() const;

  TensorType type;
  Shape strides;  // Empty if it is dense.
  std::optional<Room> room = {};
};

// One of a routine's inputs, as the compiler sees it.
struct Argument : TensorLayout {
  const std::byte* elements = nullptr;  // Only of a deciding input, which is dense.

  // The compiler's own: the input's part of a StageKey's numbers, as they may vary.
  Extents numbers = {};
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_LAYOUT_H_
