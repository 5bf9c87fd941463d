#include "plugins/cpu_jit/steps/portable/portable.h"

#include <limits>
#include <string_view>

#include "plugins/cpu_jit/steps/portable/conversions.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// Places in a line have 32 bits, with room for padding.
constexpr int64_t kLongestRankedLine = std::numeric_limits<int32_t>::max() - 1024;

// Pixels are counted in floats.
constexpr int64_t kLongestSampledSide = 1 << 24;

// Whether the indices cover x on all other axes. The decomposition serves the rest.
bool CoversOtherAxes(const Graph& graph, const Node& node) {
  const int64_t axis = node.attributes.Int("axis");
  Extents shape = graph.shape(node.inputs[1]);
  shape[axis] = graph.shape(node.inputs[0])[axis];
  return shape == graph.shape(node.inputs[0]);
}

std::optional<PortableStep> If(bool condition, PortableStep step) {
  return condition ? std::optional(step) : std::nullopt;
}

}  // namespace

std::optional<PortableStep> FindPortableStep(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (node.outputs.empty()) return std::nullopt;
  const ValueType& output = graph.type(node.outputs[0]);
  if (op == QUERN_OP_LITERAL) return If(Converts(Type::kInt64, output.element), {MakeLiteral});
  if (op == QUERN_OP_IOTA) return If(Converts(Type::kInt64, output.element), {MakeIota});
  if (node.input(0) == kNoValue) return std::nullopt;
  const auto& [type, shape] = graph.type(node.inputs[0]);
  if (type == Type::kBits) return std::nullopt;
  if (IsPortableArithmetic(graph, node)) return PortableStep{MakeArithmetic, true, true};
  if (op == QUERN_OP_NOISE) return PortableStep{MakeNoise};
  if (op == QUERN_OP_NON_ZERO) return PortableStep{MakeNonZero};
  if (op == QUERN_OP_POOL_REGIONS) return PortableStep{MakePoolRegions};

  if (op == QUERN_OP_FLAT_INDEX) return PortableStep{MakeFlatIndex};
  if (op == QUERN_OP_GATHER) return PortableStep{MakeGather};
  if (op == QUERN_OP_GATHER_ELEMENTS) return If(CoversOtherAxes(graph, node), {MakeGather});
  if (op == QUERN_OP_SCATTER_ROWS || op == QUERN_OP_SCATTER_ELEMENTS) {
    const bool combines = IsNumber(type) || node.attributes.Text("reduction", "none") == "none";
    return If(combines && (op == QUERN_OP_SCATTER_ROWS || CoversOtherAxes(graph, node)),
              {MakeScatter});
  }
  if (!IsNumber(type)) return std::nullopt;

  const bool is_float = type == Type::kFloat32;
  if (op == QUERN_OP_ACCUMULATE || op == QUERN_OP_REDUCE_PRODUCT) return PortableStep{MakeFold};
  if (op == QUERN_OP_REDUCE_SUM || op == QUERN_OP_REDUCE_MEAN || op == QUERN_OP_REDUCE_MAX ||
      op == QUERN_OP_REDUCE_MIN) {
    return If(!is_float, {MakeFold});
  }
  if (op == QUERN_OP_ARG_EXTREME || op == QUERN_OP_TOP_K) {
    return If(SplitFor(node, shape).extent <= kLongestRankedLine,
              {op == QUERN_OP_TOP_K ? MakeTopK : MakeArgExtreme});
  }
  if (op == QUERN_OP_DISTINCT_ROWS) return If(shape[0] <= kLongestRankedLine, {MakeDistinctRows});
  if (op == QUERN_OP_SELECT_BOXES) return If(shape[1] <= kLongestRankedLine, {MakeSelectBoxes});
  if (op == QUERN_OP_MAX_POOL_INDICES) return If(is_float, {MakeMaxPoolIndices});
  if (op == QUERN_OP_GRID_SAMPLE && is_float && shape.size() == 4) {
    const bool in_planes = shape[3].hint() <= kFewChannels;
    return If(shape[1] <= kLongestSampledSide && shape[2] <= kLongestSampledSide,
              {.make = MakeGridSample, .first_input = in_planes, .output = in_planes});
  }
  return std::nullopt;
}

}  // namespace quern::cpu_jit
