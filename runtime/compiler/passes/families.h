// What several passes do with a family of operators.

#ifndef QUERN_RUNTIME_COMPILER_PASSES_FAMILIES_H_
#define QUERN_RUNTIME_COMPILER_PASSES_FAMILIES_H_

#include <optional>
#include <string_view>
#include <vector>

#include "base/ir/operator_table.h"  // IWYU pragma: export
#include "runtime/compiler/passes/editor.h"

namespace quern::passes {

// Adding one of attention's scores to a number of this size leaves that number, just as replacing
// the score does.
inline constexpr float kAbsorbing = 1e30F;

// A node of two inputs, one of which is a constant.
struct WithConstant {
  ValueId variable, constant;
  bool constant_first;
};
std::optional<WithConstant> SplitOffConstant(const Editor& editor, const Node& node);

// Whether it is such a node, and its constant has one number, or one for each place on the last
// axis of its other input.
bool IsByChannel(const Editor& editor, const Node& node);

// Adds an elementwise node on inputs of one rank, or folds it if they are constants.
ValueId AddElementwise(Editor& editor, std::string_view op, const std::vector<ValueId>& inputs,
                       Type element, Attributes attributes = {});

// Whether it is a convolution, or a MatMul by one matrix, with constant float32 weights.
bool HasConstantWeights(const Editor& editor, const Node& node);

// QUERN_OP_INTEGER_CONV or QUERN_OP_INTEGER_MAT_MUL, and their inputs after the weights.
bool IsIntegerProduct(const Node& node);
enum IntegerInput { kActivationsZero = 2, kWeightsZero, kIntegerBias };

// For each value, whether it goes on to be rounded or compared, with no product on the way. There,
// a change in its last bit can make the result jump.
std::vector<bool> FindRoundingSensitiveValues(const Graph& graph);

}  // namespace quern::passes

#endif  // QUERN_RUNTIME_COMPILER_PASSES_FAMILIES_H_
