#include "plugins/cpu_jit/dispatch.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "base/ir/operator_table.h"
#include "base/ir/symbols.h"
#include "base/ir/window.h"
#include "plugins/common/in_place.h"
#include "plugins/common/recurrence.h"
#include "plugins/cpu_jit/steps/epilogue.h"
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
};

StepPtr MakeLoneWindow(Planner& planner, const Group& group) {
  return MakeWindow(planner, nullptr, group, nullptr);
}

StepPtr MakeConvolution(Planner& planner, const Group& group) {
  const VaryingWindow window = WindowOf(planner.graph, *group.anchor);
  StepPtr step = MakeWinogradConvolution(planner, group, window);
  return step ? std::move(step)
              : MakeDirectConvolution(planner, group, window, group.inputs[0].strides);
}

// With one constant matrix for all rows, a product is a pointwise convolution.
StepPtr MakeProduct(Planner& planner, const Group& group) {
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
  const VaryingWindow window = {.depth = {},
                                .height = {},
                                .width = {rows[0], rows[0]},
                                .input_channels = rows[1],
                                .output_channels = results[1]};
  return MakeDirectConvolution(planner, group, window, *a.StridesAs({1, 1, rows[0], rows[1]}));
}

Type FirstType(const Graph& graph, const Node& node) { return graph.type(node.inputs[0]).element; }

StatusOr<Implementation> Declined(std::string_view reason) {
  return Error(QUERN_UNSUPPORTED, reason);
}

StatusOr<Implementation> FindMovement(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (op == QUERN_OP_RESHAPE) return Implementation{MakeView, Access::kDense};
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
  if (op == QUERN_OP_GATHER) return Implementation{MakeGather};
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

StatusOr<Implementation> Find(const Graph& graph, const Node& node) {
  const std::string_view op = node.op;
  if (IsRecurrent(node)) {
    const std::string reason = RecurrenceDeclineReason(graph, node);
    return reason.empty() ? Implementation{MakeRecurrent, Access::kColumns} : Declined(reason);
  }
  if (node.outputs.size() != 1) return Declined("cpu_jit has no kernel for it");
  if (IsExpressible(graph, node)) return Implementation{MakeElementwise};
  if (IsIntegerArithmetic(graph, node)) {
    return Implementation{MakeIntegerArithmetic, Access::kAny, Access::kAny};
  }
  if (node.inputs.empty()) return Declined("cpu_jit has no kernel for it");
  if (op == QUERN_OP_BINARY_CONV) return FindBinaryConvolution(graph, node);
  if (FirstType(graph, node) != Type::kFloat32) return FindMovement(graph, node);

  if (op == QUERN_OP_MAX_POOL || op == QUERN_OP_AVERAGE_POOL || IsDepthwise(graph, node)) {
    if (WindowOf(graph, node).width.kernel > kWidestWindow) {
      return Declined(absl::StrCat("its window is wider than ", kWidestWindow));
    }
    return Implementation{MakeLoneWindow, Access::kImage, Access::kDense, Access::kPixels,
                          PixelView};
  }
  if (op == QUERN_OP_CONV) {
    // A few channels in planes, as images come, are interleaved on the way into each band.
    const Access input = graph.shape(node.inputs[0]).back() < 8 ? Access::kAny : Access::kImage;
    return Implementation{MakeConvolution, input, Access::kDense, Access::kPixels, PixelView};
  }
  if (op == QUERN_OP_MAT_MUL) {
    return Implementation{MakeProduct, Access::kColumns, Access::kAny, Access::kColumns,
                          OutputView};
  }
  if (op == QUERN_OP_ATTENTION) {
    using enum Access;
    static constexpr Access kInputs[] = {kColumns, kAny, kAny, kColumns, kDense, kDense};
    return Implementation{.make = MakeAttention, .output = kColumns, .each_input = kInputs};
  }
  if (FamilyOf(op) == Family::kAlongAxes && op != QUERN_OP_ARG_EXTREME &&
      op != QUERN_OP_REDUCE_PRODUCT) {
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
    const View view = Find(graph_, anchor)->view;
    return view != nullptr && std::ranges::all_of(expression.operands, [&](const Operand& operand) {
             return graph_.type(operand.value).element == Type::kFloat32 &&
                    HasColumns(operand, view(graph_, anchor), /*may_broadcast=*/true);
           });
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
        return graph_.type(operand.value).element == Type::kFloat32 && RunsInVectors(operand);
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
  if (node.op != QUERN_OP_CONV || !graph.constant(node.inputs[1])) return false;
  const VaryingWindow window = WindowOf(graph, node);
  return window.groups > 1 && window.groups == window.input_channels &&
         window.groups == window.output_channels && window.width.kernel <= kWidestWindow;
}

StepPtr MakeStep(Planner& planner, const Group& group) {
  return Find(planner.graph, planner.graph.nodes[group.nodes[0]])->make(planner, group);
}

}  // namespace quern::cpu_jit
