// The constants and attributes of a composite with narrow weights. See quern/composites.h.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_NARROW_OPERANDS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_NARROW_OPERANDS_H_

#include <cstdint>

#include "base/ir/graph.h"

namespace quern::cpu_jit {

bool HasNarrowWeights(const Node& node);

struct NarrowOperands {
  struct Tensor {
    int64_t element_bytes() const { return static_cast<int64_t>(ElementSize(type)); }

    ValueId value = kNoValue;
    Type type = Type::kUnknown;
    ConstantPtr constant = nullptr;
  };

  // Blocks are a multiple of this, unless a row is one block.
  static constexpr int64_t kBlockUnit = 16;

  NarrowOperands(const Graph& graph, const Node& node);

  bool AreSupported() const;

  int64_t BlockOf(int64_t k) const { return blocks > 1 ? k / block_size : 0; }

  Tensor weights, scales, zeros;
  int bits;
  int64_t block_size, blocks = 1;
  int64_t zero;
  bool transposed, may_quantize;
  int64_t row_bytes;  // Of the tensor as it lies.
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_NARROW_OPERANDS_H_
