// A lowering spells an operator in simpler ones, for inputs of known shapes.

#ifndef QUERN_RUNTIME_COMPILER_LOWER_OPS_LOWERING_H_
#define QUERN_RUNTIME_COMPILER_LOWER_OPS_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>

#include "base/ir/graph.h"
#include "runtime/compiler/lower/call.h"

namespace quern::ops {

enum LoweringFlag : uint8_t {
  kTakesHalves = 1,    // It sees 16-bit floats as they are, rather than as float32.
  kReadsOnlyType = 2,  // Of its first input.
  kDiscontinuous = 4,  // 16-bit floats are rounded before it reads them.
};

struct Lowering {
  std::string_view op;
  Results (*lower)(const Call& call);
  uint32_t deciding = 0;
  uint8_t flags = 0;
};

template <typename... Indices>
constexpr uint32_t Deciding(Indices... indices) {
  return ((1U << indices) | ...);
}

const std::unordered_map<std::string_view, const Lowering*>& AllLowerings();

// Null if there is none.
const Lowering* FindLowering(std::string_view op);

// An operator whose data decides how many results it has is "Padded" and its name, which gives the
// count and then results of the largest size, and a "Truncate" of each, with these attributes.
Attributes TruncationOf(std::string_view op, const Attributes& attributes, size_t output);

// Gives each GroupQueryAttention a deciding input, from a new node, that says if its cache grows.
void SeparateCacheUse(Graph& graph);

// The families, each in the file of its name.
std::span<const Lowering> ArithmeticLowerings();
std::span<const Lowering> AttentionLowerings();
std::span<const Lowering> ExperimentalLowerings();
std::span<const Lowering> GeneratorLowerings();
std::span<const Lowering> IndexingLowerings();
std::span<const Lowering> LinearLowerings();
std::span<const Lowering> OrtBlockLowerings();
std::span<const Lowering> OrtDecoderLowerings();
std::span<const Lowering> OrtFusedLowerings();
std::span<const Lowering> OrtQuantisedLowerings();
std::span<const Lowering> QuantisedLowerings();
std::span<const Lowering> RecurrentLowerings();
std::span<const Lowering> ReductionLowerings();
std::span<const Lowering> ResizeLowerings();
std::span<const Lowering> SamplingLowerings();
std::span<const Lowering> SelectionLowerings();
std::span<const Lowering> ShapeLowerings();
std::span<const Lowering> SignalLowerings();
std::span<const Lowering> TransposedConvolutionLowerings();
std::span<const Lowering> WindowLowerings();

}  // namespace quern::ops

#endif  // QUERN_RUNTIME_COMPILER_LOWER_OPS_LOWERING_H_
