#include "runtime/compiler/passes/padding.h"

#include <algorithm>

#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"

namespace quern::passes {

std::optional<Padding> FindPadding(const Editor& editor, const Node& convolution) {
  const View input = LookThroughMovements(editor, convolution.inputs[0]);
  const Node* pad = editor.Producer(input.source, QUERN_OP_PAD);
  if (pad == nullptr || editor.type(pad->inputs[0]).count() == 0) return std::nullopt;
  const std::optional<float> value = editor.Scalar(pad->inputs[1]);
  const auto axes = input.map.ByAxis(input.shape);
  if (!value || !axes || !input.map.Inverse(editor.type(input.source).count())) return std::nullopt;

  // The movements may only have reordered the axes, and added or dropped those of extent 1.
  const Shape& padded = editor.shape(input.source);
  const Shape padded_strides = DenseStrides(padded);
  const Shape& bare = editor.shape(pad->inputs[0]);
  const Shape bare_strides = DenseStrides(bare);
  const std::vector<int64_t>& border = pad->attributes.Ints("pads");
  const size_t rank = input.shape.size(), spatial = rank - 2;
  Shape shape(rank, 1), strides(rank, 0);
  std::vector<int64_t> pads(2 * spatial);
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
    if (node.op != QUERN_OP_CONV) continue;
    std::optional<Padding> padding = FindPadding(editor, node);
    if (!padding || padding->value != 0) continue;
    std::ranges::transform(padding->pads, node.attributes.Ints("pads"), padding->pads.begin(),
                           std::plus());
    Attributes attributes = node.attributes;
    attributes.Set("pads", padding->pads);
    editor.StandIn(node);
    const ValueId image = Materialise(editor, padding->image), output = node.outputs[0];
    editor.Replace(output,
                   editor.Add(node.op, {image, node.inputs[1]}, attributes, editor.type(output)));
  }
}

void DropIdleTaps(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (node.op != QUERN_OP_CONV || !HasConstantWeights(editor, node)) continue;
    const Shape& image = editor.shape(node.inputs[0]);
    const TensorType& type = editor.type(node.outputs[0]);
    Shape kernel = editor.shape(node.inputs[1]), pads = node.attributes.Ints("pads");
    const Shape strides = DenseStrides(kernel);
    int64_t offset = 0;
    for (size_t axis = 0; axis < pads.size() / 2; ++axis) {
      const int64_t dilation = node.attributes.Ints("dilations")[axis];
      const int64_t last_start = (type.shape[axis + 1] - 1) * node.attributes.Ints("strides")[axis];
      int64_t &taps = kernel[axis + 2], &before = pads[axis], &after = pads[axis + pads.size() / 2];
      for (; taps > 1 && before >= dilation && last_start < before; --taps) {
        before -= dilation;
        offset += strides[axis + 2];
      }
      for (; taps > 1 && after >= dilation && (taps - 1) * dilation - before >= image[axis + 1];
           --taps) {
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
