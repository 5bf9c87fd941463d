// Tensors while a program runs: where their elements lie, and who provides the memory.

#ifndef QUERN_RUNTIME_EXECUTOR_TENSOR_REF_H_
#define QUERN_RUNTIME_EXECUTOR_TENSOR_REF_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/ir/tensor.h"
#include "quern/plugin.h"
#include "runtime/engine/memory.h"

namespace quern {

struct TensorRef {
  // Counted in elements from the lowest that the strides reach: the first, and one past the
  // highest. Both saturate.
  int64_t Origin() const;
  int64_t Span() const;
  size_t SpanBytes() const;

  std::byte* host_address() const { return static_cast<std::byte*>(region.memory) + region.offset; }

  TensorType type;
  Shape strides;  // Empty if it is dense.
  Side side = kHostSide;
  quern_region region = {};  // Of the lowest element.
};

// Where a routine puts an output, which is dense.
struct Result : TensorRef {
  bool bound = false;     // The type and the region are the caller's, and must fit.
  std::string_view name;  // For errors.
  std::array<Block, kSideCount> storage;
};

// Whether an output has the type of the memory that it is bound to.
Status CheckBound(std::string_view output, const TensorType& type, const TensorType& bound);

// Copy between a strided operand, whose lowest element lies at `strided`, and its dense form.
void Scatter(const TensorRef& layout, const std::byte* dense, std::byte* strided);
void Gather(const TensorRef& layout, const std::byte* strided, std::byte* dense);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_TENSOR_REF_H_
