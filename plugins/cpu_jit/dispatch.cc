#include "plugins/cpu_jit/dispatch.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "base/ir/operator_table.h"
#include "base/ir/symbols.h"
#include "base/ir/window.h"
#include "plugins/common/in_place.h"
#include "plugins/common/recurrence.h"
#include "plugins/cpu_jit/steps/depthwise_filter.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/narrow_operands.h"
#include "plugins/cpu_jit/steps/portable/portable.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// Padding at a row's ends is unrolled, at a cost that grows with its square.
constexpr int64_t kWidestWindow = 256;
static_assert(kWidestWindow <= kMaxSerialTerms);

// How a step reaches a tensor.
enum class Access {
  kDense,
  kPixels,   // As one matrix, whose rows may lie apart.
  kImage,    // As the next, with pixels at a distance that does not vary.
  kColumns,  // With any strides but the last, which is 1.
  kAny,
};

bool Allows(Access access, const Operand& operand) {
  switch (access) {
    case Access::kDense:
      return operand.IsDense();
    case Access::kPixels:
      return HasColumns(operand, AsMatrix(operand.shape));
    case Access::kImage:
      return Allows(Access::kColumns, operand) &&
             (operand.IsDense() || !operand.strides[operand.strides.size() - 2].varies());
    case Access::kColumns:
      return HasColumns(operand, operand.shape, /*may_broadcast=*/false);
    case Access::kAny:
      break;
  }
  return true;
}

// The shape in which a step gives its results to an expression.
using View = Extents (*)(const Graph& graph, const Node& node);
Extents OutputView(const Graph& graph, const Node& node) { return graph.shape(node.outputs[0]); }
Extents PixelView(const Graph& graph, const Node& node) {
  return AsMatrix(OutputView(graph, node));
}

struct Implementation {
  StepPtr (*make)(Planner& planner, const Group& group);
  Access first_input = Access::kDense, other_inputs = Access::kDense, output = Access::kDense;
  View view = nullptr;                      // Null if it takes no expression.
  std::span<const Access> each_input = {};  // Where the other inputs differ.
  bool takes_bytes = false;                 // As the expression's operands, and as its result.
};

StepPtr MakeLoneWindow(Planner& planner, const Group& group) {
  return MakeWindow(planner, nullptr, group, nullptr);
}

StepPtr MakeConvolution(Planner& planner, const Group& group) {
  const VaryingWindow window = WindowOf(planner.graph, *group.anchor);
  StepPtr step =
      group.anchor->op == QUERN_OP_CONV ? MakeWinogradConvolution(planner, group, window) : nullptr;
  return step ? std::move(step)
              : MakeDirectConvolution(planner, group, window, group.inputs[0].strides);
}

// With one constant matrix for all rows, a product is a pointwise convolution.
StepPtr MakePointwise(Planner& planner, const Group& group) {
  const Operand& a = group.inputs[0];
  const Extents rows = AsMatrix(a.shape);
  const VaryingWindow window = {.depth = {},
                                .height = {},
                                .width = {rows[0], rows[0]},
                                .input_channels = rows[1],
                                .output_channels = group.shape.back()};
  return MakeDirectConvolution(planner, group, window, *a.StridesAs({1, 1, rows[0], rows[1]}));
}

StepPtr MakeMatMul(Planner& planner, const Group& group) {
  const Operand& a = group.inputs[0];
  const Operand& b = group.inputs[1];
  const Extents rows = AsMatrix(a.shape);
  const Extents results = AsMatrix(group.shape);
  const auto fits = [&](const Operand& operand) { return operand.StridesAs(results).has_value(); };
  if (!planner.graph.constant(b.value) || AsMatrix(b.shape)[0] != rows[1] ||
      rows[0] != results[0] || !a.StridesAs(rows) || !fits(group.destination) ||
      !std::ranges::all_of(group.expression.operands, fits)) {
    return MakeBatchedProduct(planner, group);
  }
  return MakePointwise(planner, group);
}

Type FirstType(const Graph& graph, const Node& node) { return graph.type(node.inputs[0]).element; }

StatusOr<Implementation> Declined(std::string_view reason) {
  return Error(QUERN_UNSUPPORTED, reason);
}

StatusOr<Implementation> FindMovement(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (op == QUERN_OP_RESHAPE || op == QUERN_OP_BIT_CAST) return Implementation{MakeView};
  if (FirstType(graph, node) == Type::kBits) {
    if (op == QUERN_OP_MAX_POOL && graph.type(node.inputs[0]).rank() == 4)
      return Implementation{MakeBinaryPool};
    if (op == QUERN_OP_CAST && graph.type(node.outputs[0]).element == Type::kFloat32) {
      return Implementation{MakeUnpack};
    }
    return Declined("cpu_jit has no kernel for it on packed bits");
  }
  if (op == QUERN_OP_VIEW)
    return Implementation{MakeView, Access::kAny, Access::kAny, Access::kAny};
  if (op == QUERN_OP_CONCAT)
    return Implementation{MakeConcat, Access::kAny, Access::kAny, Access::kAny};
  if (op == QUERN_OP_PAD)
    return Implementation{MakePad, Access::kAny, Access::kDense, Access::kAny};
  if (op == QUERN_OP_UPDATE_SLICE)
    return Implementation{MakeUpdateSlice, Access::kDense, Access::kAny};
  return Declined(
      absl::StrCat("cpu_jit has no kernel for it on ", TypeName(FirstType(graph, node))));
}

StatusOr<Implementation> FindBinaryConvolution(const Graph& graph, const Node& node) {
  const VaryingWindow window = WindowOf(graph, node);
  const int64_t depth = window.taps() * DivideUp(window.input_channels, 4);
  if (!graph.constant(node.inputs[1])) return Declined("its weights are not constant");
  if (depth == 0 || depth > kMaxBinaryDepth) {
    return Declined(absl::StrCat("its sums must have 1 to ", 4 * kMaxBinaryDepth, " terms"));
  }
  return Implementation{MakeBinaryConvolution, Access::kDense, Access::kDense, Access::kPixels,
                        PixelView};
}

constexpr Implementation kWindow = {.make = MakeLoneWindow,
                                    .first_input = Access::kImage,
                                    .output = Access::kPixels,
                                    .view = PixelView,
                                    .takes_bytes = true};

Implementation FindConvolution(const Graph& graph, const Node& node) {
  if (IsDepthwise(graph, node)) return kWindow;
  // A few channels in planes, as images come, are interleaved on the way into each band.
  const Access input = graph.shape(node.inputs[0]).back() < 8 ? Access::kAny : Access::kImage;
  // Floats keep their partial sums in the output.
  return {.make = MakeConvolution,
          .first_input = input,
          .output = Access::kPixels,
          .view = PixelView,
          .takes_bytes = node.op == QUERN_OP_INTEGER_CONV};
}

StatusOr<Implementation> FindIntegerProduct(const Graph& graph, const Node& node) {
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const bool may_vary = i == 2 || node.inputs[i] == kNoValue;
    if (!may_vary && !graph.constant(node.inputs[i]))
      return Declined("its weights are not constant");
  }
  if (node.op == QUERN_OP_INTEGER_CONV) return FindConvolution(graph, node);
  return Implementation{.make = MakePointwise,
                        .first_input = Access::kPixels,
                        .output = Access::kPixels,
                        .view = PixelView,
                        .takes_bytes = true};
}

StatusOr<Implementation> FindNarrow(const Graph& graph, const Node& node) {
  if (!NarrowOperands(graph, node).AreSupported()) {
    return Declined("its weights, scales or blocks are of a kind that cpu_jit has no kernel for");
  }
  if (node.op == QUERN_OP_NARROW_GATHER) return Implementation{MakeNarrowGather};
  if (node.op == QUERN_OP_NARROW_MAT_MUL) {
    return Implementation{MakePointwise, Access::kPixels, Access::kDense, Access::kPixels,
                          PixelView};
  }
  // These two have kernels that need floats, and their weights are a small part of any model's.
  const Window window = HintOf(WindowOf(graph, node));
  if (window.groups > 1 && window.groups == window.input_channels) {
    return Declined("a depthwise convolution is faster on float32 weights");
  }
  const auto is_three = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  constexpr int64_t kPositions = 36;  // Of Winograd's largest tile, for each pair of channels.
  constexpr int64_t kFewPairs = 128 * 128;  // Their weights then take 2.4 MB.
  constexpr int64_t kEnoughPixels = 100;    // For those tiles to pay.
  const int64_t in = window.input_channels, out = window.output_channels;
  const int64_t pixels = window.output_pixels();
  const bool is_small = kPositions * in * out <= pixels * (in + out) ||
                        (in * out <= kFewPairs && pixels >= kEnoughPixels);
  if (is_three(window.height) && is_three(window.width) && window.groups == 1 && is_small) {
    return Declined("Winograd's algorithm is faster, and takes little memory here");
  }
  return FindConvolution(graph, node);
}

StatusOr<Implementation> Find(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (IsRecurrent(node)) {
    const std::string reason = RecurrenceDeclineReason(graph, node);
    return reason.empty() ? Implementation{MakeRecurrent, Access::kColumns} : Declined(reason);
  }
  if (op == QUERN_OP_QUANTIZATION_OF) return Implementation{MakeQuantizationOf};
  if (IsExpressible(graph, node)) return Implementation{MakeElementwise};
  if (const std::optional<PortableStep> step = FindPortableStep(graph, node)) {
    const auto access = [](bool is_strided) { return is_strided ? Access::kAny : Access::kDense; };
    return Implementation{step->make, access(step->first_input), access(step->other_inputs),
                          access(step->output)};
  }
  if (node.inputs.empty() || node.outputs.size() != 1) {
    return Declined("cpu_jit has no kernel for it");
  }
  if (op == QUERN_OP_BINARY_CONV) return FindBinaryConvolution(graph, node);
  if (op == QUERN_OP_INTEGER_CONV || op == QUERN_OP_INTEGER_MAT_MUL)
    return FindIntegerProduct(graph, node);
  if (HasNarrowWeights(node)) return FindNarrow(graph, node);
  if (FirstType(graph, node) != Type::kFloat32) return FindMovement(graph, node);

  if (op == QUERN_OP_MAX_POOL || op == QUERN_OP_AVERAGE_POOL) {
    if (WindowOf(graph, node).width.kernel > kWidestWindow) {
      return Declined(absl::StrCat("its window is wider than ", kWidestWindow));
    }
    return kWindow;
  }
  if (op == QUERN_OP_CONV) return FindConvolution(graph, node);
  if (op == QUERN_OP_MAT_MUL) {
    return Implementation{MakeMatMul, Access::kColumns, Access::kAny, Access::kColumns, OutputView};
  }
  if (op == QUERN_OP_ATTENTION) {
    using enum Access;
    static constexpr Access kInputs[] = {kColumns, kAny, kAny, kColumns, kDense, kDense};
    return Implementation{.make = MakeAttention, .output = kColumns, .each_input = kInputs};
  }
  if (FamilyOf(op) == Family::kAlongAxes && op != QUERN_OP_ARG_EXTREME) {
    return Implementation{.make = MakeReduction, .view = ReductionView};
  }
  if (op == QUERN_OP_CAST) {
    const Type type = graph.type(node.outputs[0]).element;
    if (type == Type::kFloat16) return Implementation{MakeRoundingToFloat16};
    return Declined(absl::StrCat("cpu_jit cannot cast to ", TypeName(type)));
  }
  if (op == QUERN_OP_RESAMPLE) return Implementation{MakeResample};
  if (op == QUERN_OP_BINARIZE) return Implementation{MakeBinarize};
  return FindMovement(graph, node);
}

// Whether a kernel would find whole vectors, or one value, along an operand's innermost axis.
bool RunsInVectors(const Operand& operand) {
  for (size_t axis = operand.shape.size(); axis-- > 0;) {
    if (operand.shape[axis] != 1) return operand.strides[axis] == 0 || operand.strides[axis] == 1;
  }
  return true;
}

class Rules : public FusionRules {
 public:
  explicit Rules(const Graph& graph) : graph_(graph) { max_operands = kMaxOperands; }

  bool TakesEpilogue(const Node& anchor, const Expression& expression) const override {
    const Implementation found = *Find(graph_, anchor);
    if (found.view == nullptr) return false;
    if (IsQuantization(expression.terms.back().function) && !found.takes_bytes) return false;
    return std::ranges::all_of(expression.operands, [&](const Operand& operand) {
      const Type type = graph_.type(operand.value).element;
      return (type == Type::kFloat32 || (IsByte(type) && found.takes_bytes)) &&
             HasColumns(operand, found.view(graph_, anchor), /*may_broadcast=*/true);
    });
  }

  bool ReadsBytes(const Node& node, size_t input) const override {
    if (IsExpressible(graph_, node)) return true;
    return input == 0 && Find(graph_, node)->make == MakeLoneWindow;
  }

  bool ReadsStrided(const Node& node, size_t input, const Operand& operand) const override {
    if (IsExpressible(graph_, node)) return RunsInVectors(operand);
    const Implementation implementation = *Find(graph_, node);
    if (!implementation.each_input.empty())
      return Allows(implementation.each_input[input], operand);
    return Allows(input == 0 ? implementation.first_input : implementation.other_inputs, operand);
  }

  bool TakesBinarize(const Node& anchor) const override {
    return anchor.op == QUERN_OP_BINARY_CONV;
  }

  bool CanRun(const Group& group) const {
    if (group.anchor == nullptr) {
      // Other types are converted as a whole, which would cover the gaps too.
      const auto fits = [&](const Operand& operand) {
        const Type type = graph_.type(operand.value).element;
        return (type == Type::kFloat32 || IsByte(type)) && RunsInVectors(operand);
      };
      return fits(group.destination) && std::ranges::all_of(group.expression.operands, fits);
    }
    for (size_t i = 0; i < group.inputs.size(); ++i) {
      if (group.inputs[i].value != kNoValue && !ReadsStrided(*group.anchor, i, group.inputs[i])) {
        return false;
      }
    }
    return Allows(Find(graph_, *group.anchor)->output, group.destination) &&
           (group.expression.operands.empty() || TakesEpilogue(*group.anchor, group.expression));
  }

 private:
  const Graph& graph_;
};

}  // namespace

std::string DeclineReason(const Graph& graph, const Node& node) {
  const std::string violation = SchemaViolation(graph, node);
  return violation.empty() ? std::string(Find(graph, node).status().message()) : violation;
}

StatusOr<std::vector<Group>> FormGroups(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const GuardScope scope(node.name);
    QUERN_TRY(InContext(Find(graph, node).status(), node.name));
  }
  const Rules rules(graph);
  QUERN_ASSIGN(std::vector<Group> groups, Fuse(graph, rules));
  WriteInPlace(graph, [&](const Group& group) { return rules.CanRun(group); }, groups);
  return groups;
}

bool IsDepthwise(const Graph& graph, const Node& node) {
  const bool of_integers = node.op == QUERN_OP_INTEGER_CONV;
  if ((node.op != QUERN_OP_CONV && !of_integers) || !graph.constant(node.inputs[1])) return false;
  const VaryingWindow window = WindowOf(graph, node);
  if (of_integers && (window.taps() > kMaxIntegerDepthwiseTaps ||
                      graph.type(node.outputs[0]).element != Type::kFloat32)) {
    return false;
  }
  return window.groups > 1 && window.groups == window.input_channels &&
         window.groups == window.output_channels && window.width.kernel <= kWidestWindow;
}

StepPtr MakeStep(Planner& planner, const Group& group) {
  return Find(planner.graph, planner.graph.nodes[group.nodes[0]])->make(planner, group);
}

}  // namespace quern::cpu_jit
