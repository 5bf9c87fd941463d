#include <algorithm>
#include <optional>
#include <vector>

#include "quern/ops.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

void RotateByView(Editor& editor, const Node& concat) {
  const ValueType& type = editor.type(concat.outputs[0]);
  const Node* negation = editor.Producer(concat.inputs[0], QUERN_OP_NEG);
  if (negation == nullptr || concat.inputs.size() != 2 || type.element != Type::kFloat32 ||
      concat.attributes.Int("axis") != type.rank() - 1 || type.shape.back().varies() ||
      type.count() == 0) {
    return;
  }
  const View first = LookThroughMovements(editor, negation->inputs[0]);
  const View second = LookThroughMovements(editor, concat.inputs[1]);
  if (first.source != second.source || first.shape != second.shape ||
      first.map.loops() != second.map.loops()) {
    return;
  }
  Extents shape = first.shape;
  std::optional<Extents> strides = first.map.StridesFor(shape);
  if (!strides) return;
  shape.insert(shape.end() - 1, 2);
  strides->insert(strides->end() - 1, second.map.offset() - first.map.offset());

  std::vector<float> signs(int64_t{type.shape.back()}, 1);
  std::fill_n(signs.begin(), signs.size() / 2, -1.0F);
  Shape thin(type.rank(), 1);
  thin.back() = std::ssize(signs);
  editor.StandIn(concat);
  const ValueId swapped =
      Materialise(editor, {first.source, {shape, *strides, first.map.offset()}, type.shape});
  const ValueId factors = editor.AddConstant({Type::kFloat32, thin}, signs.data());
  editor.Replace(concat.outputs[0], editor.Add(QUERN_OP_MUL, {swapped, factors}, {}, type));
}

}  // namespace

void RotateHalvesByViews(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (node.op == QUERN_OP_CONCAT) RotateByView(editor, node);
  }
}

}  // namespace quern::passes
