#include "runtime/compiler/passes/padding.h"

#include <algorithm>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"

namespace quern::passes {
namespace {

std::optional<float> FillOf(const Editor& editor, const Node& pad) {
  const auto& [name, type, constant] = editor.value(pad.inputs[1]);
  if (type.element != Type::kUint8) return editor.Scalar(pad.inputs[1]);
  uint8_t byte = 0;
  return constant != nullptr && constant->Read(&byte).ok() ? std::optional<float>(byte)
                                                           : std::nullopt;
}

}  // namespace

std::optional<Padding> FindPadding(const Editor& editor, const Node& convolution) {
  const View input = LookThroughMovements(editor, convolution.inputs[0]);
  const Node* pad = editor.Producer(input.source, QUERN_OP_PAD);
  if (pad == nullptr || editor.type(pad->inputs[0]).count() == 0) return std::nullopt;
  const std::optional<float> value = FillOf(editor, *pad);
  const auto axes = input.map.ByAxis(input.shape);
  if (!value || !axes || !input.map.Inverse(editor.type(input.source).count())) return std::nullopt;

  // The movements may only have reordered the axes, and added or dropped those of extent 1.
  const Extents& padded = editor.shape(input.source);
  const Extents padded_strides = DenseStrides(padded);
  const Extents& bare = editor.shape(pad->inputs[0]);
  const Extents bare_strides = DenseStrides(bare);
  const Extents border = pad->attributes.ExtentsOf("pads");
  const size_t rank = input.shape.size(), spatial = rank - 2;
  Extents shape(rank, 1), strides(rank, 0), pads(2 * spatial, 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (input.shape[axis] == 1) continue;
    size_t from = 0;
    while (from < padded.size() &&
           (*axes)[axis] != StridedMap::Loops{{padded[from], padded_strides[from]}}) {
      ++from;
    }
    if (from == padded.size()) return std::nullopt;
    shape[axis] = bare[from];
    strides[axis] = bare_strides[from];
    if (bare[from] == padded[from]) continue;
    if (axis == 0 || axis == rank - 1) return std::nullopt;
    pads[axis - 1] = border[from];
    pads[axis - 1 + spatial] = border[from + padded.size()];
  }
  return Padding{{pad->inputs[0], {shape, strides}, shape}, pads, *value};
}

void FoldPadding(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    const bool of_integers = node.op == QUERN_OP_INTEGER_CONV;
    if (node.op != QUERN_OP_CONV && !of_integers) continue;
    editor.StandIn(node);
    std::optional<Padding> padding = FindPadding(editor, node);
    const auto zero = of_integers ? editor.Scalar(node.inputs[kActivationsZero]) : 0;
    if (!padding || padding->value != zero) continue;
    std::ranges::transform(padding->pads, node.attributes.ExtentsOf("pads"), padding->pads.begin(),
                           std::plus());
    Attributes attributes = node.attributes;
    attributes.Set("pads", padding->pads);
    std::vector<ValueId> inputs = node.inputs;
    inputs[0] = Materialise(editor, padding->image);
    const ValueType& type = editor.type(node.outputs[0]);
    const ValueId result = of_integers ? editor.AddComposite(node.op, inputs, attributes, type)
                                       : editor.Add(node.op, inputs, attributes, type);
    if (result != kNoValue) editor.Replace(node.outputs[0], result);
  }
}

void DropIdleTaps(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (node.op != QUERN_OP_CONV || !HasConstantWeights(editor, node)) continue;
    const Extents& image = editor.shape(node.inputs[0]);
    const ValueType& type = editor.type(node.outputs[0]);
    Extents kernel = editor.shape(node.inputs[1]), pads = node.attributes.ExtentsOf("pads");
    const Extents strides = DenseStrides(kernel);
    Extent offset = 0;
    for (size_t axis = 0; axis < pads.size() / 2; ++axis) {
      Extent &taps = kernel[axis + 2], &before = pads[axis], &after = pads[axis + pads.size() / 2];
      // A tap that is idle in a short example would not be in a longer one.
      if (image[axis + 1].varies() || before.varies() || after.varies()) continue;
      const int64_t dilation = node.attributes.Ints("dilations")[axis];
      const Extent last_start = (type.shape[axis + 1] - 1) * node.attributes.Ints("strides")[axis];
      for (; taps > 1 && before >= dilation && last_start < before; taps -= 1) {
        before -= dilation;
        offset += strides[axis + 2];
      }
      for (; taps > 1 && after >= dilation && (taps - 1) * dilation - before >= image[axis + 1];
           taps -= 1) {
        after -= dilation;
      }
    }
    if (kernel == editor.shape(node.inputs[1])) continue;
    Attributes attributes = node.attributes;
    attributes.Set("pads", pads);
    editor.StandIn(node);
    const ValueId weights =
        Materialise(editor, {node.inputs[1], {kernel, strides, offset}, kernel});
    editor.Replace(node.outputs[0],
                   editor.Add(node.op, {node.inputs[0], weights}, attributes, type));
  }
}

}  // namespace quern::passes
