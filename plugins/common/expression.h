// Elementwise operators, fused into one expression that a plugin turns into code.

#ifndef QUERN_PLUGINS_COMMON_EXPRESSION_H_
#define QUERN_PLUGINS_COMMON_EXPRESSION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ir/function.h"
#include "base/ir/graph.h"

namespace quern {

// A value as a step reads it, views and reshapes having been looked through: element (i, j, ...) of
// `shape` is element offset + i * strides[0] + j * strides[1] + ... of the value's memory.
// Where extents vary, its functions say what holds in every run, and fix none of them.
struct Operand {
  ValueId value = kNoValue;
  Extents shape;
  Extents strides;  // 0 on each axis that is broadcast.
  Extent offset = 0;

  static Operand Dense(ValueId value, const Extents& shape);

  // Its strides in another shape of as many elements, if there are such.
  std::optional<Extents> StridesAs(const Extents& other) const;
  bool IsDense() const;

  bool operator==(const Operand&) const = default;
};

int Arity(Function function);

inline bool IsByte(Type type) { return type == Type::kInt8 || type == Type::kUint8; }
inline bool IsQuantization(Function function) {
  return function == Function::kQuantizeInt8 || function == Function::kQuantizeUint8;
}

struct Term {
  Function function;
  std::array<int, 3> arguments = {};  // Earlier terms.
  int operand = 0;                    // For kOperand.
  float literal = 0;                  // For kLiteral.
};

struct Expression {
  std::vector<Term> terms;        // The last is the expression's value.
  std::vector<Operand> operands;  // Each has the shape of that value.

  // Equal for expressions that the same code computes, operands' types and strides aside.
  std::string Key() const;

  // The anchor's result as it is.
  static Expression Identity() { return {{{Function::kResult}}, {}}; }
};

// Whether an expression can hold this node: it is elementwise on float32 and bool, a quantisation,
// or a Cast to one of those two types from one that an operand may have (those, int8, uint8, int32,
// int64 and float16).
bool IsExpressible(const Graph& graph, const Node& node);

// What such a node computes; nothing for a Cast to float32, which changes no term.
std::optional<Function> FunctionOf(const Graph& graph, const Node& node);

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_EXPRESSION_H_
