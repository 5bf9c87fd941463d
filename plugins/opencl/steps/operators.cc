#include "plugins/opencl/steps/operators.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "plugins/common/expression.h"
#include "plugins/common/recurrence.h"
#include "plugins/opencl/steps/lower.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

using enum Elements;

// Of several rows with one name, a node has the first that holds its input.
// clang-format off
constexpr Operator kOperators[] = {
    {QUERN_OP_CONV,             LowerConv,           kFloats,       Views::kFirst, Fuses::kBinarize,   Halves::kAlways},
    {QUERN_OP_MAT_MUL,          LowerMatMul,         kFloats,       Views::kAll,   Fuses::kBinarize,   Halves::kAlways},
    {QUERN_OP_ATTENTION,        LowerAttention,      kFloats,       Views::kAll,   Fuses::kExpression, Halves::kFirstThree},
    {QUERN_OP_LSTM,             LowerRecurrent,      kFloats,       Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_GRU,              LowerRecurrent,      kFloats,       Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_RNN,              LowerRecurrent,      kFloats,       Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_MAX_POOL,         LowerPool,           kFloatsOrBits, Views::kImage, Fuses::kBinarize,   Halves::kAlways},
    {QUERN_OP_AVERAGE_POOL,     LowerPool,           kFloats,       Views::kImage, Fuses::kBinarize,   Halves::kAlways},
    {QUERN_OP_BINARY_CONV,      LowerBinaryConv,     kBits,         Views::kNone,  Fuses::kBinarize,   Halves::kNever},
    {QUERN_OP_BINARIZE,         LowerMap,            kFloats,       Views::kFirst, Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_REDUCE_MAX,       LowerLines,          kFloats,       Views::kNone,  Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_REDUCE_MEAN,      LowerLines,          kFloats,       Views::kNone,  Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_REDUCE_MIN,       LowerLines,          kFloats,       Views::kNone,  Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_REDUCE_SUM,       LowerLines,          kFloats,       Views::kNone,  Fuses::kExpression, Halves::kNever},
    {QUERN_OP_SOFTMAX,          LowerLines,          kFloats,       Views::kNone,  Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_NORMALIZE,        LowerNormalize,      kFloats,       Views::kNone,  Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_CAST,             LowerMap,            kAny,          Views::kFirst, Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_RESHAPE,          LowerMap,            kAny,          Views::kNone,  Fuses::kNothing,    Halves::kLikeOutput},
    {QUERN_OP_VIEW,             LowerMap,            kAny,          Views::kNone,  Fuses::kExpression, Halves::kLikeOutput},
    {QUERN_OP_CONCAT,           LowerConcat,         kAny,          Views::kAll,   Fuses::kNothing,    Halves::kLikeOutput},
    {QUERN_OP_UPDATE_SLICE,     LowerUpdateSlice,    kAny,          Views::kAll,   Fuses::kNothing,    Halves::kLikeOutput},
    {QUERN_OP_PAD,              LowerPad,            kAny,          Views::kFirst, Fuses::kNothing,    Halves::kLikeOutput},
    {QUERN_OP_GATHER,           LowerLookup,         kAny,          Views::kNone,  Fuses::kExpression, Halves::kLikeOutput},
    {QUERN_OP_RESAMPLE,         LowerLookup,         kFloats,       Views::kNone,  Fuses::kExpression, Halves::kLikeOutput},
    {QUERN_OP_NOISE,            LowerNoise,          kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_IOTA,             LowerIota,           kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_LITERAL,          LowerLiteral,        kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_INTEGER_CONV,     LowerIntegerConv,    kBytes,        Views::kFirst, Fuses::kExpression, Halves::kNever},
    {QUERN_OP_INTEGER_MAT_MUL,  LowerIntegerMatMul,  kBytes,        Views::kFirst, Fuses::kExpression, Halves::kNever},
    {QUERN_OP_NARROW_CONV,      LowerNarrowConv,     kFloats,       Views::kFirst, Fuses::kBinarize,   Halves::kAlways},
    {QUERN_OP_NARROW_MAT_MUL,   LowerNarrowMatMul,   kFloats,       Views::kFirst, Fuses::kExpression, Halves::kNever},
    {QUERN_OP_NARROW_GATHER,    LowerNarrowGather,   kAny,          Views::kNone,  Fuses::kExpression, Halves::kOutputOnly},
    {QUERN_OP_REDUCE_MAX,       LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_REDUCE_MEAN,      LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_REDUCE_MIN,       LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_REDUCE_SUM,       LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_REDUCE_PRODUCT,   LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_ARG_EXTREME,      LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_ACCUMULATE,       LowerFold,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_TOP_K,            LowerTopK,           kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_DISTINCT_ROWS,    LowerDistinctRows,   kNumbers,      Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_SELECT_BOXES,     LowerSelectBoxes,    kFloats,       Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_NON_ZERO,         LowerNonZero,        kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_FLAT_INDEX,       LowerFlatIndex,      kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_SCATTER_ROWS,     LowerScatter,        kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_SCATTER_ELEMENTS, LowerScatter,        kAny,          Views::kNone,  Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_GATHER_ELEMENTS,  LowerLookup,         kAny,          Views::kNone,  Fuses::kExpression, Halves::kLikeOutput},
    {QUERN_OP_GRID_SAMPLE,      LowerGridSample,     kFloats,       Views::kImage, Fuses::kExpression, Halves::kNever},
    {QUERN_OP_POOL_REGIONS,     LowerPoolRegions,    kFloats,       Views::kImage, Fuses::kExpression, Halves::kNever},
    {QUERN_OP_MAX_POOL_INDICES, LowerMaxPoolIndices, kFloats,       Views::kImage, Fuses::kNothing,    Halves::kNever},
    {QUERN_OP_BIT_CAST,         LowerMap,            kAny,          Views::kFirst, Fuses::kNothing,    Halves::kNever},
};
constexpr Operator kArithmetic =
    {"",                        LowerArithmetic,     kAny,          Views::kAll,   Fuses::kNothing,    Halves::kNever};
// clang-format on

// Kernels count in 32 bits, with room for padding.
constexpr int64_t kMostElements = int64_t{1} << 30;

bool Holds(Elements elements, Type type) {
  if (elements == kBytes) return type == Type::kUint8;
  if (type == Type::kFloat32) return elements != kBits;
  if (elements == kNumbers) return type == Type::kInt32 || type == Type::kInt64;
  return elements == kAny || (type == Type::kBits && elements != kFloats);
}

bool Casts(Type from, Type to) {
  const auto known = [](Type type) { return type != Type::kFloat64 && type != Type::kBfloat16; };
  return known(from) && known(to) && to != Type::kBool && to != Type::kBits;
}

// With relaxed math, these overflow early, or lose small or large arguments.
bool NeedsExactMath(const Graph& graph, const Node& node) {
  if (IsArithmetic(graph, node)) return IsFloat(graph.type(node.inputs[0]).element);
  const std::optional<Function> function = FunctionOf(graph, node);
  using enum Function;
  constexpr Function kDelicate[] = {kAcos,  kAcosh, kAsin,  kAsinh, kAtan,
                                    kAtanh, kCosh,  kExpm1, kLog1p, kSinh};
  return function && std::ranges::count(kDelicate, *function) > 0;
}

// But for their tensor cores, NVIDIA's GPUs multiply integers at half the rate of floats.
bool GainsByBytes(const Capabilities& device) {
  return device.ptx_architecture == 0 || device.matrix_instructions;
}

// For an Iota or a Literal.
std::string NumbersDeclineReason(const Node& node, const ValueType& type,
                                 const Capabilities& device) {
  constexpr int64_t kMostLiterals = 16;  // Each takes a launch.
  if (type.element != Type::kFloat32 && type.element != Type::kInt32 &&
      type.element != Type::kInt64) {
    return absl::StrCat("there is no OpenCL kernel for ", node.op, " of ", TypeName(type.element));
  }
  if (node.op == QUERN_OP_IOTA) return "";
  if (type.count() > kMostLiterals) return "it has too many numbers";
  return device.int64 ? "" : "the device has no 64-bit integers";
}

std::string TensorDeclineReason(const ValueType& type, const Capabilities& device) {
  if (type.count() > kMostElements || type.bytes() > device.max_buffer_bytes) {
    return absl::StrCat("a tensor of ", type.Text(), " is too large for the device's kernels");
  }
  if (ElementSize(type.element) == 8 && !device.int64) return "the device has no 64-bit integers";
  return "";
}

}  // namespace

const Operator* FindOperator(const Graph& graph, const Node& node) {
  if (IsArithmetic(graph, node)) return &kArithmetic;
  const Operator* found = nullptr;
  for (const Operator& op : kOperators) {
    if (op.name != node.op) continue;
    found = &op;
    if (node.inputs.empty() || Holds(op.elements, graph.type(node.inputs[0]).element)) break;
  }
  return found;
}

std::string DeclineReason(const Graph& graph, const Node& node, const Target& target) {
  if (target.is_custom(node)) return "";
  const Operator* op = FindOperator(graph, node);
  const bool expressible = IsExpressible(graph, node);
  if (op == nullptr && !expressible && !FunctionOf(graph, node)) {
    return absl::StrCat("there is no OpenCL kernel for ", node.op);
  }
  const bool multiplies_bytes = op != nullptr && op->elements == kBytes;
  if ((multiplies_bytes || node.op == QUERN_OP_QUANTIZE) && !GainsByBytes(target.capabilities)) {
    return "the device is faster with floats";
  }
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (value == kNoValue) continue;
      std::string reason = TensorDeclineReason(graph.type(value), target.capabilities);
      if (!reason.empty()) return reason;
    }
  }
  if (!target.capabilities.exact_math && NeedsExactMath(graph, node)) {
    return "the device's version of it is not exact enough";
  }
  if (expressible) return "";
  if (node.inputs.empty())
    return NumbersDeclineReason(node, graph.type(node.outputs[0]), target.capabilities);

  const ValueType& input = graph.type(node.inputs[op == nullptr ? node.inputs.size() - 1 : 0]);
  const Type output = graph.type(node.outputs[0]).element;
  if (op == nullptr || !Holds(op->elements, input.element)) {
    return absl::StrCat("there is no OpenCL kernel for ", node.op, " on ", TypeName(input.element));
  }
  if (op == &kArithmetic) return "";
  if (IsRecurrent(node)) return RecurrenceDeclineReason(graph, node);
  if (node.op == QUERN_OP_CAST && !Casts(input.element, output)) {
    return absl::StrCat("there is no OpenCL kernel for a cast from ", TypeName(input.element),
                        " to ", TypeName(output));
  }
  if (node.op == QUERN_OP_BINARY_CONV && !graph.constant(node.inputs[1])) {
    return "one-bit weights have to be constant";
  }
  if (op->lower == LowerNarrowConv || op->lower == LowerNarrowMatMul ||
      op->lower == LowerNarrowGather) {
    return NarrowDeclineReason(graph, node, target);
  }
  if (multiplies_bytes && (input.count() == 0 || graph.type(node.inputs[1]).count() == 0)) {
    return "an operand is empty";
  }
  if (node.op == QUERN_OP_ATTENTION && !AttentionFits(graph, node, target)) {
    return "its heads are too large for the device's work-groups";
  }
  if (op->views == Views::kImage || op->lower == LowerConv || op->lower == LowerBinaryConv) {
    if (input.count() == 0) return "its image is empty";
  }
  if (op->lower == LowerGridSample && input.rank() != 4) return "its image is not a plane";
  if (op->lower == LowerFold && node.op == QUERN_OP_REDUCE_MEAN && !target.capabilities.int64) {
    return "the device has no 64-bit integers";
  }
  return IndexingDeclineReason(graph, node);
}

}  // namespace quern::opencl
