#include "runtime/compiler/lower/shape_tensors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/ir/operator_table.h"
#include "quern/ops.h"
#include "runtime/compiler/lower/lazy_constant.h"
#include "runtime/reference/kernels/elements.h"

namespace quern::ops {
namespace {

// The magnitude up to which a type holds every whole number; 0 for one that no shape tensor has.
// For int64 it leaves room for a sum.
int64_t WholeRange(Type type) {
  if (type == Type::kFloat32) return int64_t{1} << 24;
  if (type == Type::kFloat64) return int64_t{1} << 53;
  if (type == Type::kInt32) return std::numeric_limits<int32_t>::max();
  return type == Type::kInt64 ? int64_t{1} << 61 : type == Type::kBool;
}

bool Holds(Type type, Extent number) {
  return number >= -WholeRange(type) && number <= WholeRange(type);
}

bool CouldBeShapeTensor(const ValueType& type) {
  return WholeRange(type.element) != 0 && !type.shape.varies() &&
         type.count() <= kMaxShapeTensorElements;
}

// The kernel moves the elements' numbers, which tells where each goes.
std::optional<Extents> Move(const Signature& node, const Tensors& inputs, size_t moved_count) {
  Extents elements;
  std::vector<ValueType> types;
  Constants constants;
  for (size_t i = 0; i < inputs.size(); ++i) {
    types.push_back(inputs[i].type());
    constants.push_back(inputs[i].constant());
    if (i < moved_count) {
      const std::optional<Extents> own = WholeElementsOf(inputs[i]);
      if (!own) return std::nullopt;
      Shape numbers(own->size());
      std::iota(numbers.begin(), numbers.end(), std::ssize(elements));
      elements.insert(elements.end(), own->begin(), own->end());
      types.back().element = Type::kInt64;
      constants.back() = MakeConstant(numbers.data(), types.back().bytes());
    }
    if (constants.back() == nullptr) return std::nullopt;
  }
  Signature on_numbers = node;
  for (size_t i = 0; i < types.size(); ++i) on_numbers.inputs[i] = &types[i];
  const Kernel kernel = FindKernel(node.op)->prepare(on_numbers);
  const StatusOr<Shape> numbers = Compute(kernel, constants)[0]->ReadAs<int64_t>();
  RequireOk(numbers.status());

  Extents result;
  for (const int64_t number : *numbers) result.push_back(elements[number]);
  return result;
}

std::optional<Extent> Calculate(std::string_view op, Type type, const Extents& x) {
  const Extent a = x[0], b = x.back();
  if (op == QUERN_OP_CAST) return type == Type::kBool ? Extent(!Unify(a, 0)) : a;
  if (op == QUERN_OP_FLOOR || op == QUERN_OP_CEIL || op == QUERN_OP_ROUND) return a;
  if (op == QUERN_OP_WHERE) return a != 0 ? x[1] : b;
  if (op == QUERN_OP_EQUAL) return Unify(a, b);
  if (op == QUERN_OP_LESS) return a < b;
  if (op == QUERN_OP_LESS_OR_EQUAL) return a <= b;
  if (op == QUERN_OP_MIN) return std::min(a, b);
  if (op == QUERN_OP_MAX) return std::max(a, b);

  if (!Holds(Type::kInt64, a.hint()) || !Holds(Type::kInt64, b.hint())) return std::nullopt;
  if (op == QUERN_OP_ADD) return a + b;
  if (op == QUERN_OP_SUB) return a - b;
  if (op == QUERN_OP_MUL) return Product(x);
  if (op == QUERN_OP_NEG) return -a;
  if (op == QUERN_OP_ABS) return std::max(a, -a);
  if (op == QUERN_OP_RELU) return std::max<Extent>(a, 0);

  if (b.hint() == 0) return std::nullopt;
  if (op == QUERN_OP_DIV && (!IsFloat(type) || Divides(b, a))) return a / b;
  if (op == "Remainder" || (op == "Modulo" && a >= 0 && b > 0)) return a % b;
  return std::nullopt;
}

std::optional<Extents> Map(std::string_view op, const Tensors& inputs, const ValueType& output) {
  const Shape shape = output.shape;
  std::vector<Extents> operands(output.count());
  for (const Tensor input : inputs) {
    const std::optional<Extents> elements = WholeElementsOf(input);
    if (!elements) return std::nullopt;
    const Shape own = input.shape(), strides = DenseStrides(own);
    for (int64_t index = 0; index < std::ssize(operands); ++index) {
      int64_t source = 0;
      for (int64_t axis = std::ssize(shape) - 1, rest = index; axis >= 0; rest /= shape[axis--]) {
        source += rest % shape[axis] % own[axis] * strides[axis];
      }
      operands[index].push_back((*elements)[source]);
    }
  }
  Extents result;
  for (const Extents& x : operands) {
    const std::optional<Extent> y = Calculate(op, output.element, x);
    if (!y || !Holds(output.element, *y)) return std::nullopt;
    result.push_back(*y);
  }
  return result;
}

}  // namespace

std::optional<Extents> WholeElementsOf(Tensor x) {
  if (const Extents* elements = x.emitter().ShapeTensorElements(x)) return *elements;
  if (x.constant() == nullptr || !CouldBeShapeTensor(x.type())) return std::nullopt;
  const StatusOr<std::vector<std::byte>> bytes = x.constant()->ReadAs<std::byte>();
  RequireOk(bytes.status());
  Shape integers(x.count());
  std::vector<double> reals(x.count());
  Load<int64_t>(x.element(), bytes->data(), {}, integers);
  Load<double>(x.element(), bytes->data(), {}, reals);
  const auto is_whole = [&](double real) {
    return real == std::trunc(real) && std::abs(real) <= WholeRange(x.element()) &&
           !(real == 0 && std::signbit(real));
  };
  if (IsFloat(x.element()) && !std::ranges::all_of(reals, is_whole)) return std::nullopt;
  return integers;
}

std::optional<Extents> FoldShapeTensors(const Signature& node, const Tensors& inputs,
                                        const ValueType& output) {
  const auto is_shape_tensor = [](Tensor x) {
    return x && x.emitter().ShapeTensorElements(x) != nullptr;
  };
  if (std::ranges::none_of(inputs, is_shape_tensor) || node.varies() ||
      !CouldBeShapeTensor(output)) {
    return std::nullopt;
  }
  const std::string_view op = node.op;
  if (FamilyOf(op) == Family::kElementwise) return Map(op, inputs, output);
  if (op == QUERN_OP_CONCAT || op == QUERN_OP_PAD) return Move(node, inputs, inputs.size());
  if (op == QUERN_OP_RESHAPE || op == QUERN_OP_GATHER || op == kTransposeOp || op == kSliceOp ||
      op == kExpandOp) {
    return Move(node, inputs, 1);
  }
  if (op == "ProductOver" && output.count() == 1) {
    const Extent product = Product(*WholeElementsOf(inputs[0]));
    if (Holds(output.element, product)) return Extents{product};
  }
  return std::nullopt;
}

}  // namespace quern::ops
