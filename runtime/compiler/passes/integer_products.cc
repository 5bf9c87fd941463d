// What follows MatMulInteger and ConvInteger in a file: a bias, a cast, and a scale for each
// channel that is made of the weights' and the activations'.

#include <optional>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

// A value of the graph, and a new one that is to replace it.
struct Progress {
  ValueId old, replacement;
};

Progress TakeInBiasAndCast(Editor& editor, const Node& node) {
  const ValueId sums = node.outputs[0];
  if (editor.type(sums).element != Type::kInt32) return {sums, sums};
  std::vector<ValueId> inputs = node.inputs;
  ValueId last = sums;
  const Node* add = editor.OnlyReader(last, QUERN_OP_ADD);
  if (add != nullptr && node.input(kIntegerBias) == kNoValue && IsByChannel(editor, *add)) {
    const ValueId bias = SplitOffConstant(editor, *add)->constant;
    const Extents list = {editor.shape(sums).back()};
    const Extents strides = {editor.type(bias).count() == 1 ? 0 : 1};
    inputs.resize(kIntegerBias + 1, kNoValue);
    inputs[kIntegerBias] = Materialise(editor, {bias, {list, strides}, list});
    last = add->outputs[0];
  }
  const Node* cast = editor.OnlyReader(last, QUERN_OP_CAST);
  if (cast != nullptr && editor.type(cast->outputs[0]).element == Type::kFloat32) {
    last = cast->outputs[0];
  }
  if (last == sums) return {sums, sums};
  const ValueId product = editor.AddComposite(node.op, inputs, node.attributes, editor.type(last));
  return product != kNoValue ? Progress{last, product} : Progress{sums, sums};
}

// sums * (scalar * constant) becomes sums * constant * scalar, so that no step of its own is needed
// for the factors.
Progress SeparateScales(Editor& editor, Progress sums) {
  const Node* scaling = editor.OnlyReader(sums.old, QUERN_OP_MUL);
  const ValueType& type = editor.type(sums.old);
  if (scaling == nullptr || type.element != Type::kFloat32 ||
      editor.type(scaling->outputs[0]) != type) {
    return sums;
  }
  const View scales = LookThroughMovements(editor, scaling->inputs[scaling->inputs[0] == sums.old]);
  const Node* product = editor.Producer(scales.source, QUERN_OP_MUL);
  const auto factors = product != nullptr ? SplitOffConstant(editor, *product) : std::nullopt;
  if (!factors || !IsWhole(editor, scales) || editor.type(factors->variable).count() != 1) {
    return sums;
  }
  ValueId result = sums.replacement;
  for (const ValueId factor : {editor.Reshape(factors->constant, scales.shape),
                               editor.Reshape(factors->variable, Extents(type.rank(), 1))}) {
    result = editor.Add(QUERN_OP_MUL, {result, factor}, {}, type);
  }
  return {scaling->outputs[0], result};
}

}  // namespace

void FinishIntegerProducts(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (!IsIntegerProduct(node)) continue;
    editor.StandIn(node);
    const auto [old, replacement] = SeparateScales(editor, TakeInBiasAndCast(editor, node));
    editor.Replace(old, replacement);
  }
}

}  // namespace quern::passes
