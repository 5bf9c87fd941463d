// The one table of canonical operators: those of quern/ops.h and quern/composites.h, and the
// movements that only the compiler sees.
//
// Passes read an operator's family here, plugins its function and its signature, and the reference
// evaluator its arity. What an operator computes, and so its result's shape, is for its reference
// kernel or its decomposition to say.

#ifndef QUERN_BASE_IR_OPERATOR_TABLE_H_
#define QUERN_BASE_IR_OPERATOR_TABLE_H_

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/ir/function.h"
#include "base/ir/graph.h"

namespace quern {

// A Builder keeps three kinds of View apart, so that passes can reason about them.
// (x), with `perm`.
inline constexpr char kTransposeOp[] = "Transpose";
// (x), with `starts` and `steps` for every axis. The output's shape says how many are taken.
inline constexpr char kSliceOp[] = "StridedSlice";
// (x), which has the output's rank, and on each axis its extent or 1.
inline constexpr char kExpandOp[] = "Broadcast";

enum class Family {
  kOther,        // Rare, random or the application's own: nothing is assumed of it.
  kElementwise,  // It broadcasts its inputs.
  kMovement,     // Reshapes, and all that becomes a View.
  kAlongAxis,    // Concat, Gather and Resample.
  kAlongAxes,    // Reductions, softmax and normalisation.
  kPad,
  kPool,
  kProduct,
  kBinarize,
  kComposite,
};

// The element types that an input or an output may have.
enum class TypeConstraint {
  kT,      // Any, but the same wherever the node has a kT.
  kAny,    // Any, whatever the others are.
  kIndex,  // int32 or int64.
  kByte,   // int8 or uint8.
  kFloat32,
  kInt8,
  kUint8,
  kInt32,
  kInt64,
  kBool,
  kBits,
};

struct OperatorSchema {
  struct Signature {
    std::initializer_list<TypeConstraint> inputs;  // With the optional ones.
    std::initializer_list<TypeConstraint> outputs;
    bool variadic = false;  // The last input may be repeated.
  };
  struct Attribute {
    std::string_view name;
    quern_attribute_kind kind;
  };

  bool Knows(const quern::Attribute& attribute) const;

  std::string_view name;
  Family family;
  Signature signature;
  std::initializer_list<Attribute> attributes = {};
  std::optional<Function> function = {};  // If a fused expression can hold it.
  bool discontinuous = false;  // A change in an input's last bit can make the result jump.
};

std::span<const OperatorSchema> OperatorSchemas();

// Null for an operator that is not in the table.
const OperatorSchema* FindSchema(std::string_view op);

Family FamilyOf(std::string_view op);
bool IsDiscontinuous(std::string_view op);

// What a node has that its operator's schema does not: an attribute, an input or a type, as a newer
// runtime might send. A plugin declines it for that reason. Empty if it conforms, or has no schema.
std::string SchemaViolation(const Graph& graph, const Node& node);

}  // namespace quern

#endif  // QUERN_BASE_IR_OPERATOR_TABLE_H_
