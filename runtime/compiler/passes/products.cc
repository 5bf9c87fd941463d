// The passes that move work into the weights of convolutions and MatMuls.

#include <algorithm>
#include <cmath>
#include <span>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

// More would make the rows of the result so long that reading a part of them wastes the cache.
constexpr size_t kMaxMerged = 3;

// A factor outside of this range might take the weights out of float32's.
constexpr double kMaxScale = 0x1p40;

bool IsTameScale(double scale) {
  return scale == 0 || (std::abs(scale) < kMaxScale && std::abs(scale) > 1 / kMaxScale);
}

// A shape of `rank` axes with `extent` on one of them, and 1 on the others.
Shape AlongAxis(int rank, int axis, int64_t extent) {
  Shape shape(rank, 1);
  shape[axis] = extent;
  return shape;
}

ValueId AddFloats(Editor& editor, const Shape& shape, const std::vector<double>& numbers) {
  const std::vector<float> rounded(numbers.begin(), numbers.end());
  return editor.AddConstant({Type::kFloat32, shape}, rounded.data());
}

// A product's result, times a scale and plus a bias for each channel.
struct Affine {
  std::vector<double> scale, bias;
  ValueId result;
  int nodes = 0;
};

// The constant that a node applies to each channel of its other input, the last axis being those.
std::optional<std::vector<float>> ChannelConstant(const Editor& editor, const Node& node) {
  if (!IsByChannel(editor, node)) return std::nullopt;
  std::optional<std::vector<float>> numbers =
      editor.Floats(SplitOffConstant(editor, node)->constant);
  if (numbers) numbers->resize(editor.shape(node.outputs[0]).back(), numbers->front());
  return numbers;
}

// Takes in the result's only reader, if that is arithmetic with a constant for each channel.
bool Extend(const Editor& editor, bool may_scale, Affine& affine) {
  const Node* node = editor.OnlyReader(affine.result);
  const auto numbers = node != nullptr ? ChannelConstant(editor, *node) : std::nullopt;
  if (!numbers) return false;
  const bool constant_first = node->inputs[1] == affine.result;
  const bool adds = node->op == QUERN_OP_ADD, subtracts = node->op == QUERN_OP_SUB;
  const bool multiplies = node->op == QUERN_OP_MUL;
  const bool divides = node->op == QUERN_OP_DIV && !constant_first;
  if (!adds && !subtracts && !multiplies && !divides) return false;

  Affine next = {affine.scale, affine.bias, node->outputs[0], affine.nodes + 1};
  for (size_t channel = 0; channel < numbers->size(); ++channel) {
    const double number = (*numbers)[channel];
    double factor = 1, term = 0;
    if (multiplies) factor = number;
    if (divides) factor = 1 / number;
    if (adds) term = number;
    if (subtracts)
      std::tie(factor, term) = constant_first ? std::pair(-1.0, number) : std::pair(1.0, -number);
    next.scale[channel] *= factor;
    next.bias[channel] = next.bias[channel] * factor + term;
    if ((factor != 1 && !may_scale) || !IsTameScale(next.scale[channel]) ||
        !(std::abs(next.bias[channel]) < kMaxScale)) {
      return false;
    }
  }
  affine = std::move(next);
  return true;
}

void FoldAffine(Editor& editor, const Node& node, const std::vector<bool>& sensitive) {
  const ValueType& type = editor.type(node.outputs[0]);
  const int64_t channels = type.shape.back();
  ValueId weights = node.inputs[1];
  const Node* reader = editor.OnlyReader(node.outputs[0]);
  if (sensitive[node.outputs[0]] || reader == nullptr || !ChannelConstant(editor, *reader)) return;

  // Weights that others read too are not worth a second copy.
  const bool may_scale = editor.OnlyReader(weights) == &node;
  Affine affine = {std::vector<double>(channels, 1), std::vector<double>(channels),
                   node.outputs[0]};
  while (Extend(editor, may_scale, affine)) continue;
  const bool scales = std::ranges::count(affine.scale, 1) != channels;
  if (affine.nodes <= 1 && !scales) return;

  editor.StandIn(node);
  const int last = type.rank() - 1;
  if (scales) {
    const Shape shape = AlongAxis(type.rank(), node.op == QUERN_OP_CONV ? 0 : last, channels);
    weights = editor.Fold(QUERN_OP_MUL, {weights, AddFloats(editor, shape, affine.scale)}, {},
                          editor.type(weights));
  }
  ValueId result = editor.Add(node.op, {node.inputs[0], weights}, node.attributes, type);
  if (std::ranges::count(affine.bias, 0) != channels) {
    const ValueId bias = AddFloats(editor, AlongAxis(type.rank(), last, channels), affine.bias);
    result = editor.Add(QUERN_OP_ADD, {result, bias}, {}, type);
  }
  editor.Replace(affine.result, result);
}

// ---- Attention's scales

// The node's factor, if it multiplies by a scalar.
std::optional<float> ScalarFactor(const Editor& editor, const Node* node) {
  if (node == nullptr || node->op != QUERN_OP_MUL) return std::nullopt;
  const std::optional<WithConstant> operands = SplitOffConstant(editor, *node);
  const std::optional<float> factor = operands ? editor.Scalar(operands->constant) : std::nullopt;
  return factor && *factor != 0 && IsTameScale(*factor) ? factor : std::nullopt;
}

// Whether a value is all of a product with weights, perhaps biased and moved, and read only once.
bool IsOwnProjection(const Editor& editor, ValueId value) {
  for (const Node* node = nullptr;
       editor.OnlyReader(value) != nullptr && (node = editor.Producer(value)) != nullptr;) {
    if (HasConstantWeights(editor, *node)) return true;
    if (const auto operands = SplitOffConstant(editor, *node)) {
      if (node->op != QUERN_OP_ADD && node->op != QUERN_OP_MUL) return false;
      value = operands->variable;
    } else {
      const std::optional<StridedMap> movement = MovementOf(editor, *node);
      if (!movement || !movement->Inverse(editor.type(node->inputs[0]).count())) return false;
      value = node->inputs[0];
    }
  }
  return false;
}

void GatherScales(Editor& editor, const Node& node) {
  double scale = 1;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) {
    const Node* producer = editor.OnlyReader(input) != nullptr ? editor.Producer(input) : nullptr;
    const std::optional<float> factor = ScalarFactor(editor, producer);
    if (!factor || editor.IsReplaced(input)) continue;
    scale *= *factor;
    input = SplitOffConstant(editor, *producer)->variable;
  }
  const auto projection =
      std::ranges::find_if(inputs, [&](ValueId input) { return IsOwnProjection(editor, input); });
  ValueId output = node.outputs[0];
  const Node* reader = editor.OnlyReader(output);
  if (const auto factor = ScalarFactor(editor, reader)) {
    scale *= *factor;
    output = reader->outputs[0];
  }
  if (inputs == node.inputs && (output == node.outputs[0] || projection == inputs.end())) return;

  editor.StandIn(node);
  const auto scaled = [&](ValueId value) {
    const ValueType& type = editor.type(value);
    const ValueId factor = AddFloats(editor, Shape(type.rank(), 1), {scale});
    return editor.Add(QUERN_OP_MUL, {value, factor}, {}, type);
  };
  if (projection != inputs.end()) *projection = scaled(*projection);
  const ValueId product = editor.Add(node.op, inputs, {}, editor.type(output));
  editor.Replace(output, projection != inputs.end() ? product : scaled(product));
}

// ---- Projections of one input

// product * scales * factor + bias. Only an integer product has scales, or a computed factor.
struct Projection {
  const Node* product;
  ValueId result;
  std::vector<float> scales = {}, bias = {};
  ValueId factor = kNoValue;
};

// Takes in the result's only reader, if that is `op` with a constant for each channel.
std::vector<float> TakeConstant(const Editor& editor, std::string_view op, float neutral,
                                ValueId& result) {
  const Node* node = editor.OnlyReader(result, op);
  const auto numbers = node != nullptr ? ChannelConstant(editor, *node) : std::nullopt;
  if (numbers) result = node->outputs[0];
  return numbers.value_or(std::vector(editor.shape(result).back(), neutral));
}

bool IsOnlyReadByElementwise(const Editor& editor, ValueId value) {
  return std::ranges::all_of(editor.uses().readers[value], [&](int index) {
    const Node& reader = editor.graph().nodes[index];
    return reader.op == QUERN_OP_RESHAPE ? IsOnlyReadByElementwise(editor, reader.outputs[0])
                                         : FamilyOf(reader.op) == Family::kElementwise;
  });
}

// A MatMul with its bias, unless more follows that a plugin could have fused into it.
std::optional<Projection> AsProjection(const Editor& editor, const Node& node) {
  const bool of_integers = node.op == QUERN_OP_INTEGER_MAT_MUL &&
                           editor.type(node.outputs[0]).element == Type::kFloat32 &&
                           node.input(kIntegerBias) == kNoValue;
  const bool of_floats = node.op == QUERN_OP_NARROW_MAT_MUL ||
                         (node.op == QUERN_OP_MAT_MUL && HasConstantWeights(editor, node));
  if (!(of_integers || of_floats) || editor.OnlyReader(node.inputs[1]) == nullptr) {
    return std::nullopt;
  }
  Projection projection = {&node, node.outputs[0]};
  if (of_integers) {
    projection.scales = TakeConstant(editor, QUERN_OP_MUL, 1, projection.result);
    if (const Node* scaling = editor.OnlyReader(projection.result, QUERN_OP_MUL)) {
      const ValueId factor = scaling->inputs[scaling->inputs[0] == projection.result];
      projection.factor = LookThroughMovements(editor, factor).source;
      if (editor.type(factor).count() != 1 || editor.type(projection.factor).count() != 1) {
        return std::nullopt;
      }
      projection.result = scaling->outputs[0];
    }
  }
  projection.bias = TakeConstant(editor, QUERN_OP_ADD, 0, projection.result);
  if (editor.uses().is_output[projection.result]) return std::nullopt;
  // The parts of a single row, such as a decoder's token, are dense, and so suit any reader.
  const Extents& shape = editor.shape(projection.result);
  if (!shape.varies() && Product(shape) == shape.back() &&
      !IsOnlyReadByElementwise(editor, projection.result)) {
    return projection;
  }
  for (const int reader : editor.uses().readers[projection.result]) {
    const std::string& op = editor.graph().nodes[reader].op;
    if (op != QUERN_OP_VIEW && op != QUERN_OP_MAT_MUL) return std::nullopt;
  }
  return projection;
}

// The axis of an input that goes with the result's columns, if it has one.
std::optional<int> ColumnAxis(const Editor& editor, const Node& product, size_t index) {
  if (index == 0 || product.input(index) == kNoValue) return std::nullopt;
  if (product.op == QUERN_OP_NARROW_MAT_MUL) {
    return index == 1 && product.attributes.Int("transposed") != 0 ? 1 : 0;
  }
  if (index == kActivationsZero) return std::nullopt;
  return editor.type(product.inputs[index]).rank() - 1;
}

bool CanMerge(const Editor& editor, const Projection& a, const Projection& b) {
  const Node &first = *a.product, &second = *b.product;
  const auto is_shared = [&](const Attribute& attribute) {
    return second.attributes.Int(attribute.name) == first.attributes.Int(attribute.name);
  };
  if (first.op != second.op || a.factor != b.factor ||
      !std::ranges::all_of(first.attributes, is_shared)) {
    return false;
  }
  for (size_t i = 0; i < std::max(first.inputs.size(), second.inputs.size()); ++i) {
    if (first.input(i) == second.input(i)) continue;
    const std::optional<int> axis = ColumnAxis(editor, first, i);
    if (!axis || second.input(i) == kNoValue) return false;
    ValueType type = editor.type(first.inputs[i]);
    type.shape[*axis] = editor.shape(b.result).back();
    if (type != editor.type(second.inputs[i])) return false;
  }
  return true;
}

// The parts' constants that are input number `index`, joined along an axis.
ValueId Joined(Editor& editor, std::span<const Projection> parts, size_t index, int axis,
               int64_t width) {
  std::vector<ValueId> constants;
  for (const Projection& part : parts) constants.push_back(part.product->inputs[index]);
  ValueType type = editor.type(constants[0]);
  type.shape[axis] = width;
  return editor.Fold(QUERN_OP_CONCAT, constants, {{"axis", axis}}, type);
}

void Merge(Editor& editor, std::span<const Projection> parts) {
  const Node& first = *parts[0].product;
  editor.StandIn(first);
  std::vector<double> scales, biases;
  for (const Projection& part : parts) {
    scales.insert(scales.end(), part.scales.begin(), part.scales.end());
    biases.insert(biases.end(), part.bias.begin(), part.bias.end());
  }
  ValueType type = editor.type(first.outputs[0]);
  const int64_t last = type.rank() - 1, width = std::ssize(biases);
  type.shape[last] = width;
  std::vector<ValueId> inputs = first.inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::optional<int> axis = ColumnAxis(editor, first, index);
    if (axis) inputs[index] = Joined(editor, parts, index, *axis, width);
  }
  ValueId result = first.op == QUERN_OP_MAT_MUL
                       ? editor.Add(first.op, inputs, {}, type)
                       : editor.AddComposite(first.op, inputs, first.attributes, type);
  if (result == kNoValue) return;
  const auto apply = [&](std::string_view op, ValueId operand) {
    result = editor.Add(op, {result, operand}, {}, type);
  };
  const Shape columns = AlongAxis(type.rank(), last, width);
  if (!scales.empty()) apply(QUERN_OP_MUL, AddFloats(editor, columns, scales));
  if (parts[0].factor != kNoValue) {
    apply(QUERN_OP_MUL, editor.Reshape(parts[0].factor, Extents(type.rank(), 1)));
  }
  if (std::ranges::count(biases, 0) != width) {
    apply(QUERN_OP_ADD, AddFloats(editor, columns, biases));
  }
  Extent offset = 0;
  for (const Projection& part : parts) {
    const Extents& shape = editor.shape(part.result);
    editor.StandIn(*part.product);
    editor.Replace(part.result,
                   Materialise(editor, {result, {shape, DenseStrides(type.shape), offset}, shape}));
    offset += shape[last];
  }
}

}  // namespace

void FoldIntoWeights(Editor& editor) {
  const std::vector<bool> sensitive = FindRoundingSensitiveValues(editor.graph());
  for (const Node& node : editor.graph().nodes) {
    if (HasConstantWeights(editor, node)) FoldAffine(editor, node, sensitive);
  }
}

void GatherAttentionScales(Editor& editor) {
  const std::vector<bool> sensitive = FindRoundingSensitiveValues(editor.graph());
  for (const Node& node : editor.graph().nodes) {
    if (node.op == QUERN_OP_MAT_MUL && !sensitive[node.outputs[0]] &&
        !editor.IsConstant(node.inputs[0]) && !editor.IsConstant(node.inputs[1])) {
      GatherScales(editor, node);
    }
  }
}

void MergeProjections(Editor& editor) {
  for (ValueId input = 0; input < std::ssize(editor.graph().values); ++input) {
    const std::vector<int>& readers = editor.uses().readers[input];
    if (readers.size() < 2) continue;
    std::vector<Projection> parts;
    for (const int reader : readers) {
      const Node& node = editor.graph().nodes[reader];
      auto part = node.inputs[0] == input ? AsProjection(editor, node) : std::nullopt;
      if (part && (parts.empty() || CanMerge(editor, parts[0], *part)))
        parts.push_back(*std::move(part));
    }
    for (size_t first = 0; first + 1 < parts.size(); first += kMaxMerged) {
      Merge(editor, std::span(parts).subspan(first, std::min(kMaxMerged, parts.size() - first)));
    }
  }
}

}  // namespace quern::passes
