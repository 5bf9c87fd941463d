#include "plugins/common/expression.h"

#include <algorithm>
#include <bit>

#include "base/ir/operator_table.h"
#include "quern/composites.h"
#include "quern/ops.h"

namespace quern {
namespace {

bool IsTermType(Type type) { return type == Type::kFloat32 || type == Type::kBool; }

bool IsOperandType(Type type) {
  return IsTermType(type) || IsByte(type) || type == Type::kInt32 || type == Type::kInt64 ||
         type == Type::kFloat16;
}

}  // namespace

Operand Operand::Dense(ValueId value, const Extents& shape) {
  return {value, shape, DenseStrides(shape)};
}

std::optional<Extents> Operand::StridesAs(const Extents& other) const {
  Extents result(other.size());
  if (Product(shape) == 0) return result;

  // From the inside out, each new axis is cut from a run of elements that lie evenly apart.
  int axis = static_cast<int>(shape.size()) - 1;
  Extent run = 1;
  Extent stride = 0;
  for (size_t i = other.size(); i-- > 0;) {
    if (other[i] == 1) continue;
    for (; !Divides(other[i], run); --axis) {
      if (axis < 0) return std::nullopt;
      if (shape[axis] == 1) continue;
      if (run == 1) stride = strides[axis];
      if (strides[axis] != run * stride) return std::nullopt;
      run *= shape[axis];
    }
    result[i] = stride;
    run /= other[i];
    stride *= other[i];
  }
  return result;
}

bool Operand::IsDense() const {
  const Extent count = Product(shape);
  return count == 0 || count == 1 || StridesAs({count}) == Extents{1};
}

int Arity(Function function) {
  if (function < Function::kAbs) return 0;
  if (function < Function::kAdd) return 1;
  return function < Function::kWhere ? 2 : 3;
}

std::string Expression::Key() const {
  std::string key;
  for (const Term& term : terms) {
    absl::StrAppend(&key, static_cast<int>(term.function));
    for (int i = 0; i < Arity(term.function); ++i) absl::StrAppend(&key, ",", term.arguments[i]);
    if (term.function == Function::kOperand) absl::StrAppend(&key, ",", term.operand);
    if (term.function == Function::kLiteral) {
      absl::StrAppend(&key, ",", std::bit_cast<uint32_t>(term.literal));
    }
    key += ';';
  }
  return key;
}

bool IsExpressible(const Graph& graph, const Node& node) {
  if (node.op == QUERN_OP_QUANTIZE) return true;
  if (node.outputs.size() != 1 || !IsTermType(graph.type(node.outputs[0]).element)) return false;
  if (node.op == QUERN_OP_CAST) return IsOperandType(graph.type(node.inputs[0]).element);
  return FunctionOf(graph, node) && std::ranges::all_of(node.inputs, [&](ValueId input) {
           return IsTermType(graph.type(input).element);
         });
}

std::optional<Function> FunctionOf(const Graph& graph, const Node& node) {
  if (node.op == QUERN_OP_CAST && graph.type(node.outputs[0]).element == Type::kBool) {
    return Function::kNonZero;
  }
  if (node.op == QUERN_OP_QUANTIZE && graph.type(node.outputs[0]).element == Type::kInt8) {
    return Function::kQuantizeInt8;
  }
  const OperatorSchema* schema = FindSchema(node.op);
  return schema != nullptr ? schema->function : std::nullopt;
}

}  // namespace quern
