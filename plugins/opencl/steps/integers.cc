// Whole numbers that follow from extents, and the arithmetic by which models go on from those.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/layer.h"
#include "quern/ops.h"

namespace quern::opencl {
namespace {

// Its name in kernels/integers.cl; null if it has none.
const char* OperationOf(const Graph& graph, const Node& node) {
  // clang-format off
  switch (FunctionOf(graph, node).value_or(Function::kResult)) {
    case Function::kAbs:         return "ABS";
    case Function::kNeg:         return "NEG";
    case Function::kAdd:         return "ADD";
    case Function::kSub:         return "SUB";
    case Function::kMul:         return "MUL";
    case Function::kMax:         return "LARGER";
    case Function::kMin:         return "SMALLER";
    case Function::kEqual:       return "EQUAL";
    case Function::kLess:        return "LESS";
    case Function::kLessOrEqual: return "LESS_OR_EQUAL";
    case Function::kWhere:       return "WHERE";
    default:                     return nullptr;
  }
  // clang-format on
}

Launch CountUpwards(const Layer& layer, const Field& first, Extent count, int64_t place) {
  const Type scalar = first.form == Field::Form::kLong ? Type::kInt64 : Type::kInt32;
  KernelBuilder kernel(layer.target, "iota.cl", /*width=*/1, scalar);
  kernel.Output(layer.epilogue);
  return kernel.Finish("count_upwards",
                       {first, Int(count), Int(place), Divisor(layer.epilogue.output.columns())},
                       count);
}

}  // namespace

bool IsIntegerArithmetic(const Graph& graph, const Node& node) {
  if (OperationOf(graph, node) == nullptr) return false;
  const Type type = graph.type(node.inputs.back()).element;
  return type == Type::kInt32 || type == Type::kInt64;
}

Lowering LowerIntegers(const Layer& layer) {
  const Tensor& output = layer.epilogue.output;
  KernelBuilder kernel(layer.target, "integers.cl", /*width=*/1, layer.inputs.back().type);
  kernel.Define("OPERATION", OperationOf(layer.graph, *layer.anchor));
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    kernel.Input(absl::StrCat("x", i), layer.inputs[i].Broadcast(output.shape));
  }
  kernel.Output(layer.epilogue);
  const Grid grid(output.rows(), output.columns(), /*width=*/1);
  return OneWay("integers", {kernel.Finish("compute_integers", {Bytes(grid)}, grid.items())});
}

Lowering LowerIota(const Layer& layer) {
  return OneWay("iota", {CountUpwards(layer, Int(0), Product(layer.epilogue.output.shape), 0)});
}

Lowering LowerLiteral(const Layer& layer) {
  Launches launches;
  for (const Extent value : layer.anchor->attributes.ExtentsOf("values")) {
    launches.push_back(CountUpwards(layer, Long(value), 1, std::ssize(launches)));
  }
  return OneWay("literal", std::move(launches));
}

}  // namespace quern::opencl
