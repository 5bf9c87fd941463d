// How a tensor's elements lie in memory. A stage is compiled for its inputs' layouts.

#ifndef QUERN_RUNTIME_COMPILER_LAYOUT_H_
#define QUERN_RUNTIME_COMPILER_LAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "base/ir/extent.h"

namespace quern {

struct TensorLayout {
  // Counted in elements from the lowest that the strides reach: the first, and one past the
  // highest. Both saturate.
  int64_t Origin() const;
  int64_t Span() const;
  size_t SpanBytes() const;

  TensorType type;
  Shape strides;  // Empty if it is dense.
};

// One of a routine's inputs, as the compiler sees it.
struct Argument : TensorLayout {
  const std::byte* elements = nullptr;  // Only of a deciding input, which is dense.

  // The compiler's own: the input's part of a StageKey's numbers, as they may vary.
  Extents numbers = {};
};

}  // namespace quern

#endif  // QUERN_RUNTIME_COMPILER_LAYOUT_H_
