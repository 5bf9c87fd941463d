// The elementwise operators that no expression holds.

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

enum Domain { kIntegers = 1, kFloats = 2 };

struct Operation {
  std::string_view op;
  const char* name;  // In kernels/arithmetic.cl.
  int domain = kIntegers;
  bool divides = false;
};

constexpr Operation kOperations[] = {
    {QUERN_OP_ABS, "ABS"},
    {QUERN_OP_NEG, "NEG"},
    {QUERN_OP_SIGN, "SIGN"},
    {QUERN_OP_RELU, "RELU"},
    {QUERN_OP_CAST, "NON_ZERO"},  // To bool. The others are copies.
    {QUERN_OP_BITWISE_NOT, "COMPLEMENT"},
    {QUERN_OP_TAN, "TAN", kFloats},
    {QUERN_OP_ADD, "ADD"},
    {QUERN_OP_SUB, "SUB"},
    {QUERN_OP_MUL, "MUL"},
    {QUERN_OP_DIV, "DIV", kIntegers, true},
    {QUERN_OP_REMAINDER, "REMAINDER", kIntegers | kFloats, true},
    {QUERN_OP_MODULO, "MODULO", kIntegers | kFloats, true},
    {QUERN_OP_POW, "POW"},
    {QUERN_OP_PRELU, "PRELU"},
    {QUERN_OP_MAX, "LARGER"},
    {QUERN_OP_MIN, "SMALLER"},
    {QUERN_OP_BITWISE_AND, "AND"},
    {QUERN_OP_BITWISE_OR, "OR"},
    {QUERN_OP_BITWISE_XOR, "XOR"},
    {QUERN_OP_SHIFT_LEFT, "SHIFT_LEFT"},
    {QUERN_OP_SHIFT_RIGHT, "SHIFT_RIGHT"},
    {QUERN_OP_EQUAL, "EQUAL"},
    {QUERN_OP_LESS, "LESS"},
    {QUERN_OP_LESS_OR_EQUAL, "LESS_OR_EQUAL"},
    {QUERN_OP_WHERE, "WHERE"},
};

const Operation* OperationOf(const Node& node) {
  const Operation* found = std::ranges::find(kOperations, node.op, &Operation::op);
  return found == std::end(kOperations) ? nullptr : found;
}

}  // namespace

bool IsArithmetic(const Graph& graph, const Node& node) {
  const Operation* operation = OperationOf(node);
  if (operation == nullptr || IsExpressible(graph, node)) return false;
  if (node.op == QUERN_OP_CAST && graph.type(node.outputs[0]).element != Type::kBool) return false;
  const Type type = graph.type(node.inputs.back()).element;
  if (IsFloat(type)) return type == Type::kFloat32 && (operation->domain & kFloats) != 0;
  return type != Type::kBool && type != Type::kBits && (operation->domain & kIntegers) != 0;
}

Lowering LowerArithmetic(const Layer& layer) {
  const Operation& operation = *OperationOf(*layer.anchor);
  const Tensor& output = layer.epilogue.output;
  const Type type = layer.inputs.back().type;
  const Type scalar = ElementSize(type) < 4 ? Type::kInt32 : type;
  const bool may_fail = operation.divides && !IsFloat(type);

  KernelBuilder kernel(layer.target, "arithmetic.cl", /*width=*/1, scalar);
  kernel.Define("OPERATION", operation.name);
  kernel.Define("FLOATS", IsFloat(type));
  kernel.Define("UNSIGNED", ElementSize(scalar) == 8 ? "ulong" : "uint");
  kernel.Define("DIVIDES", may_fail);
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    kernel.Input(absl::StrCat("x", i), layer.inputs[i].Broadcast(output.shape));
  }
  kernel.Output(layer.epilogue);

  const Grid grid(output.rows(), output.columns(), /*width=*/1);
  std::vector<Argument> arguments = {Bytes(grid)};
  if (may_fail) {
    arguments.emplace_back(Writes{
        FaultStorage(Error(QUERN_INVALID_ARGUMENT, NodeText(operation.op, layer.anchor->name),
                           ": an integer is divided by zero"))});
  }
  return OneWay("arithmetic",
                {kernel.Finish("compute_elements", std::move(arguments), grid.items())});
}

}  // namespace quern::opencl
