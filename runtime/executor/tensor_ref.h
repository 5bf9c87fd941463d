// Tensors while a program runs: where their elements lie, and who provides the memory.

#ifndef QUERN_RUNTIME_EXECUTOR_TENSOR_REF_H_
#define QUERN_RUNTIME_EXECUTOR_TENSOR_REF_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/ir/tensor.h"
#include "quern/plugin.h"
#include "runtime/compiler/layout.h"
#include "runtime/engine/memory.h"

namespace quern {

class Sequence;
struct Result;

struct TensorRef : TensorLayout {
  std::byte* host_address() const { return static_cast<std::byte*>(region.memory) + region.offset; }

  Side side = kHostSide;
  quern_region region = {};  // Of the lowest element.

  std::shared_ptr<const Sequence> sequence;  // What it holds if its type is kSequenceType.

  // For a value that a loop reads at each trip: where to keep its copy on the other side. That has
  // no region until it is made.
  Result* mirror = nullptr;
};

// Where a routine puts an output, which is dense unless it has grown into the room of an input.
struct Result : TensorRef {
  bool bound = false;     // The type and the region are the caller's, and must fit.
  std::string_view name;  // For errors.
  std::array<Block, kSideCount> storage;
};

// Whether an output has the type of the memory that it is bound to.
Status CheckBound(std::string_view output, const TensorType& type, const TensorType& bound);

// Copy between a strided operand, whose lowest element lies at `strided`, and its dense form.
void Scatter(const TensorLayout& layout, const std::byte* dense, std::byte* strided);
void Gather(const TensorLayout& layout, const std::byte* strided, std::byte* dense);

}  // namespace quern

#endif  // QUERN_RUNTIME_EXECUTOR_TENSOR_REF_H_
