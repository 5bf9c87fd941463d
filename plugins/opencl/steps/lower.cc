#include "plugins/opencl/steps/lower.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/ir/symbols.h"
#include "plugins/common/fusion.h"
#include "plugins/common/in_place.h"
#include "plugins/opencl/steps/groups.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/operators.h"
#include "plugins/opencl/steps/placement.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

bool IsPlain(const Operand& operand) { return operand.offset == 0 && operand.IsDense(); }

class Rules : public FusionRules {
 public:
  explicit Rules(const Graph& graph) : graph_(graph) {}

  bool TakesEpilogue(const Node& anchor, const Expression& /*expression*/) const override {
    const Operator* op = FindOperator(graph_, anchor);
    return op != nullptr && op->fuses != Fuses::kNothing;
  }

  bool ReadsStrided(const Node& node, size_t input, const Operand& operand) const override {
    if (IsExpressible(graph_, node)) return true;
    const Operator* op = FindOperator(graph_, node);
    if (op == nullptr || op->views == Views::kNone) return false;
    // What slides a window reads each element many times, so channels had better be adjacent.
    if (op->views == Views::kImage || IsGrouped(node)) {
      return input == 0 && operand.strides.back() == 1;
    }
    return op->views == Views::kAll || input == 0;
  }

  bool ReadsBytes(const Node& node, size_t input) const override {
    const Operator* op = FindOperator(graph_, node);
    return IsExpressible(graph_, node) || (input == 0 && op != nullptr && op->lower == LowerPool);
  }

  bool TakesBinarize(const Node& anchor) const override {
    const Operator* op = FindOperator(graph_, anchor);
    return op != nullptr && op->fuses == Fuses::kBinarize && !IsGrouped(anchor);
  }

  // Whether a group can still run once tensors have been moved. Our own kernels write anywhere.
  bool CanRun(const Group& group) const {
    if (group.anchor == nullptr || group.anchor->op == QUERN_OP_VIEW) return true;
    for (size_t i = 0; i < group.inputs.size(); ++i) {
      const Operand& input = group.inputs[i];
      if (!IsPlain(input) && !ReadsStrided(*group.anchor, i, input)) return false;
    }
    return FindOperator(graph_, *group.anchor) != nullptr;
  }

 private:
  static bool IsGrouped(const Node& node) { return node.attributes.Int("group", 1) > 1; }

  const Graph& graph_;
};

bool IsProduct(const Group& group) {
  constexpr std::string_view kProducts[] = {QUERN_OP_CONV,         QUERN_OP_MAT_MUL,
                                            QUERN_OP_INTEGER_CONV, QUERN_OP_INTEGER_MAT_MUL,
                                            QUERN_OP_NARROW_CONV,  QUERN_OP_NARROW_MAT_MUL};
  return group.anchor != nullptr && std::ranges::count(kProducts, group.anchor->op) > 0;
}

// All that the speed of a layer's variants depends on.
std::string TuningKey(const Layer& layer) {
  std::string key = absl::StrCat(layer.anchor->op, " ",
                                 kPrecisionNames[static_cast<int>(layer.target.precision)]);
  if (layer.target.SumsInHalves()) key += " half_sums";
  for (const Tensor& input : layer.inputs)
    absl::StrAppend(&key, " ", ShapeText(input.shape.hints()));
  for (const char* name : {"strides", "dilations"}) {
    const Shape& numbers = layer.anchor->attributes.Ints(name);
    if (std::ranges::any_of(numbers, [](int64_t number) { return number != 1; })) {
      absl::StrAppend(&key, " ", name, "=", absl::StrJoin(numbers, ","));
    }
  }
  const Epilogue& epilogue = layer.epilogue;
  absl::StrAppend(&key, " -> ",
                  TensorType{epilogue.output.type, epilogue.output.shape.hints()}.Text(),
                  " terms=", epilogue.terms.size(), " operands=", epilogue.operands.size());
  if (layer.normalization)
    key += layer.normalization->keeps_input ? " and normalised" : " normalised";
  // Such a layer's times include the gap after the launch that converts, which is mostly noise.
  if (layer.anchor->op == QUERN_OP_MAT_MUL && layer.inputs[0].type != layer.target.OperandType()) {
    key += " converted";
  }
  return key;
}

bool Varies(const Layer& layer) {
  return layer.epilogue.output.shape.varies() ||
         std::ranges::any_of(layer.inputs,
                             [](const Tensor& input) { return input.shape.varies(); });
}

class Lowerer {
 public:
  Lowerer(const Graph& graph, const Target& target, std::vector<Group> groups)
      : graph_(graph),
        target_(target),
        groups_(std::move(groups)),
        placement_(graph, target, groups_),
        readers_(ReadersOf(graph, groups_)) {}

  StatusOr<std::vector<Step>> Run() const {
    std::vector<Step> steps;
    bool backwards = false;
    std::set<const Group*> joined;
    for (const Group& group : groups_) {
      if (joined.contains(&group)) continue;
      const GuardScope scope(graph_.nodes[group.nodes[0]].name);
      if (group.anchor != nullptr && target_.is_custom(*group.anchor)) {
        QUERN_ASSIGN(steps.emplace_back(), CustomStep(group));
      } else {
        Layer layer = placement_.LayerOf(group);
        layer.backwards = backwards = IsProduct(group) && !backwards;
        std::vector<int> nodes = group.nodes;
        if (const Group* normalize = JoinNormalization(group, layer)) {
          joined.insert(normalize);
          nodes.insert(nodes.end(), normalize->nodes.begin(), normalize->nodes.end());
        }
        steps.push_back(MakeStep(std::move(nodes), layer, LowerLayer(layer)));
      }
    }
    return steps;
  }

 private:
  // Gives a product's layer the group that normalises its rows, if there is one that can run with
  // it.
  const Group* JoinNormalization(const Group& product, Layer& layer) const {
    const bool multiplies =
        IsOp(product, QUERN_OP_MAT_MUL) || IsOp(product, QUERN_OP_NARROW_MAT_MUL);
    if (!multiplies || product.binarize != nullptr ||
        layer.epilogue.output.type != Type::kFloat32 ||
        !IsAllOfItsValue(graph_, product.destination)) {
      return nullptr;
    }
    const std::vector<const Group*>& readers = readers_[product.outputs[0]];
    const auto found = std::ranges::find_if(readers, [&](const Group* reader) {
      return reader != nullptr && IsOp(*reader, QUERN_OP_NORMALIZE) &&
             !target_.is_custom(*reader->anchor) && reader->inputs[0].value == product.outputs[0] &&
             std::ranges::all_of(reader->expression.operands, [&](const Operand& operand) {
               return graph_.constant(operand.value) != nullptr;
             });
    });
    if (found == readers.end() || !TakesNormalization(layer)) return nullptr;
    const Layer normalize = placement_.LayerOf(**found);
    const Attributes& attributes = normalize.anchor->attributes;
    const Extents& shape = normalize.inputs[0].shape;
    if (attributes.Ints("axes") != Shape{std::ssize(shape) - 1} || shape.back().varies() ||
        shape.back() != product.shape.back() || !IsAllOfItsValue(graph_, (*found)->inputs[0])) {
      return nullptr;
    }
    layer.normalization = {.epsilon = attributes.Float("epsilon"),
                           .centered = attributes.Int("centered", 1) != 0,
                           .keeps_input = readers.size() > 1,
                           .epilogue = normalize.epilogue};
    return *found;
  }

  static Lowering LowerLayer(const Layer& layer) {
    return layer.anchor == nullptr ? LowerMap(layer)
                                   : FindOperator(layer.graph, *layer.anchor)->lower(layer);
  }

  static Step MakeStep(std::vector<int> nodes, const Layer& layer, Lowering lowering) {
    const bool tunable = lowering.tunable && lowering.variants.size() > 1;
    Step step = {.nodes = std::move(nodes),
                 .implementation = std::move(lowering.implementation),
                 .variants = {},
                 .tuning_key = tunable ? TuningKey(layer) : "",
                 .key_varies = tunable && Varies(layer),
                 .result_type = layer.epilogue.output.type};
    if (layer.normalization) {
      step.result_type = layer.normalization->epilogue.output.type;
      step.float_result = layer.epilogue.output.storage;
    }
    for (const Variant& variant : lowering.variants) step.variants.push_back(variant.name);
    step.launches = [variants = std::move(lowering.variants),
                     name = layer.graph.nodes[step.nodes[0]].name](size_t index) {
      const GuardScope scope(name);
      return variants[index].launches();
    };
    return step;
  }

  StatusOr<Step> CustomStep(const Group& group) const {
    std::vector<StorageRef> inputs, outputs;
    for (const Operand& input : group.inputs) inputs.push_back(placement_.StorageOf(input.value));
    for (const ValueId output : group.outputs) outputs.push_back(placement_.StorageOf(output));
    QUERN_ASSIGN(Launch launch, target_.custom(*group.anchor, inputs, outputs));
    return Step{.nodes = group.nodes, .implementation = "custom", .launches = [launch](size_t) {
                  return Launches{launch};
                }};
  }

  const Graph& graph_;
  const Target& target_;
  const std::vector<Group> groups_;
  const Placement placement_;
  const Readers readers_;
};

}  // namespace

StatusOr<std::vector<Step>> Lower(const Graph& graph, const Target& target) {
  for (const Node& node : graph.nodes) {
    const GuardScope scope(node.name);
    const std::string reason = DeclineReason(graph, node, target);
    if (!reason.empty()) return Error(QUERN_INTERNAL, "node \"", node.name, "\": ", reason);
  }
  const Rules rules(graph);
  QUERN_ASSIGN(std::vector<Group> groups, Fuse(graph, rules));
  WriteInPlace(graph, [&](const Group& group) { return rules.CanRun(group); }, groups);
  WriteUpdatesInPlace(graph, groups);
  return Lowerer(graph, target, std::move(groups)).Run();
}

}  // namespace quern::opencl
