// Elementwise operators. Each is a function on numbers, applied to short dense runs of them.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/ir/operator_table.h"
#include "quern/ops.h"
#include "runtime/reference/kernels/elements.h"
#include "runtime/reference/kernels/kernel.h"
#include "runtime/reference/kernels/walk.h"

namespace quern::ops {
namespace {

template <typename T>
using RunFunction = void (*)(const T* const* x, T* y, int64_t count);

// By the type computed in; null for those that an operator does not take. float32 is computed in
// double, unless the result is the same in float.
using RunFunctions = std::tuple<RunFunction<float>, RunFunction<double>, RunFunction<int64_t>,
                                RunFunction<uint64_t>>;

enum Domain { kExactFloats = 1, kReals = 2, kIntegers = 4, kAll = 7 };

template <typename F>
constexpr int kArity = std::is_invocable_v<F, int64_t>            ? 1
                       : std::is_invocable_v<F, int64_t, int64_t> ? 2
                                                                  : 3;

template <typename F, typename T>
void Run(const T* const* x, T* y, int64_t count) {
  const T *a = x[0], *b = x[1], *c = x[2];
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (kArity<F> == 1) y[i] = static_cast<T>(F()(a[i]));
    if constexpr (kArity<F> == 2) y[i] = static_cast<T>(F()(a[i], b[i]));
    if constexpr (kArity<F> == 3) y[i] = static_cast<T>(F()(a[i], b[i], c[i]));
  }
}

// The reference's code for one row of the table of operators.
struct Implementation {
  std::string_view op;
  RunFunctions runs;
};

template <int domain, typename F>
constexpr Implementation On(std::string_view op, F /*function*/) {
  RunFunctions runs;
  if constexpr ((domain & kExactFloats) != 0) std::get<0>(runs) = Run<F, float>;
  if constexpr ((domain & kReals) != 0) std::get<1>(runs) = Run<F, double>;
  if constexpr ((domain & kIntegers) != 0) std::get<2>(runs) = Run<F, int64_t>;
  if constexpr ((domain & kIntegers) != 0) std::get<3>(runs) = Run<F, uint64_t>;
  return {op, runs};
}

template <typename T>
bool IsNegative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <typename T>
T Negate(T x) {
  return static_cast<T>(-Wrapping(x));
}

template <typename T>
T Divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    Require(b != 0, "an integer is divided by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Negate(a);
  }
  return a / b;
}

// With the dividend's sign.
template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return static_cast<T>(Wrapping(a) - Wrapping(Divide(a, b)) * Wrapping(b));
  }
}

// With the divisor's sign.
template <typename T>
T Modulo(T a, T b) {
  const T remainder = Remainder(a, b);
  return remainder != 0 && IsNegative(remainder) != IsNegative(b) ? remainder + b : remainder;
}

template <typename T>
T Power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if (IsNegative(exponent) && base != 1 && base != static_cast<T>(-1)) return 0;
    uint64_t result = 1;
    for (uint64_t square = base, bits = exponent; bits != 0; square *= square, bits >>= 1) {
      if ((bits & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  }
}

template <typename T>
T Magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::fabs(x);
  return IsNegative(x) ? Negate(x) : x;
}

template <typename T>
T Sign(T x) {
  return x > 0 ? 1 : IsNegative(x) ? static_cast<T>(-1) : IsNan(x) ? x : 0;
}

constexpr int kNumbers = kReals | kIntegers;

constexpr Implementation kImplementations[] = {
    On<kAll>(QUERN_OP_ADD, [](auto a, auto b) { return Wrapping(a) + Wrapping(b); }),
    On<kAll>(QUERN_OP_MUL, [](auto a, auto b) { return Wrapping(a) * Wrapping(b); }),
    On<kAll>(QUERN_OP_SUB, [](auto a, auto b) { return Wrapping(a) - Wrapping(b); }),
    On<kAll>(QUERN_OP_DIV, [](auto a, auto b) { return Divide(a, b); }),
    On<kAll>(QUERN_OP_CAST, [](auto x) { return x; }),
    On<kAll>(QUERN_OP_RELU, [](auto x) { return IsNegative(x) ? 0 : x; }),
    On<kAll>(QUERN_OP_WHERE, [](auto condition, auto a, auto b) { return condition != 0 ? a : b; }),
    On<kNumbers>(QUERN_OP_MAX, [](auto a, auto b) { return Larger(a, b); }),
    On<kNumbers>(QUERN_OP_MIN, [](auto a, auto b) { return Smaller(a, b); }),
    On<kNumbers>(QUERN_OP_ABS, [](auto x) { return Magnitude(x); }),
    On<kNumbers>(QUERN_OP_NEG, [](auto x) { return Negate(x); }),
    On<kNumbers>(QUERN_OP_SIGN, [](auto x) { return Sign(x); }),
    On<kNumbers>(QUERN_OP_POW, [](auto a, auto b) { return Power(a, b); }),
    On<kNumbers>(QUERN_OP_PRELU,
                 [](auto x, auto a) { return Wrapping(x) * (IsNegative(x) ? Wrapping(a) : 1); }),
    On<kNumbers>("Remainder", [](auto a, auto b) { return Remainder(a, b); }),
    On<kNumbers>("Modulo", [](auto a, auto b) { return Modulo(a, b); }),

    On<kReals>(QUERN_OP_CEIL, [](double x) { return std::ceil(x); }),
    On<kReals>(QUERN_OP_COS, [](double x) { return std::cos(x); }),
    On<kReals>(QUERN_OP_ERF, [](double x) { return std::erf(x); }),
    On<kReals>(QUERN_OP_EXP, [](double x) { return std::exp(x); }),
    On<kReals>(QUERN_OP_FLOOR, [](double x) { return std::floor(x); }),
    On<kReals>(QUERN_OP_LOG, [](double x) { return std::log(x); }),
    On<kReals>(QUERN_OP_RECIPROCAL, [](double x) { return 1 / x; }),
    On<kReals>(QUERN_OP_ROUND, [](double x) { return std::nearbyint(x); }),
    On<kReals>(QUERN_OP_SIGMOID, [](double x) { return 1 / (1 + std::exp(-x)); }),
    On<kReals>(QUERN_OP_SIN, [](double x) { return std::sin(x); }),
    On<kReals>(QUERN_OP_SQRT, [](double x) { return std::sqrt(x); }),
    On<kReals>(QUERN_OP_TANH, [](double x) { return std::tanh(x); }),
    On<kReals>("Acos", [](double x) { return std::acos(x); }),
    On<kReals>("Acosh", [](double x) { return std::acosh(x); }),
    On<kReals>("Asin", [](double x) { return std::asin(x); }),
    On<kReals>("Asinh", [](double x) { return std::asinh(x); }),
    On<kReals>("Atan", [](double x) { return std::atan(x); }),
    On<kReals>("Atanh", [](double x) { return std::atanh(x); }),
    On<kReals>("Cosh", [](double x) { return std::cosh(x); }),
    On<kReals>("Expm1", [](double x) { return std::expm1(x); }),
    On<kReals>("Log1p", [](double x) { return std::log1p(x); }),
    On<kReals>("Sinh", [](double x) { return std::sinh(x); }),
    On<kReals>("Tan", [](double x) { return std::tan(x); }),

    On<kIntegers>(QUERN_OP_AND, [](auto a, auto b) { return a != 0 && b != 0; }),
    On<kIntegers>(QUERN_OP_OR, [](auto a, auto b) { return a != 0 || b != 0; }),
    On<kIntegers>(QUERN_OP_NOT, [](auto x) { return x == 0; }),
    On<kIntegers>("BitwiseAnd", [](uint64_t a, uint64_t b) { return a & b; }),
    On<kIntegers>("BitwiseOr", [](uint64_t a, uint64_t b) { return a | b; }),
    On<kIntegers>("BitwiseXor", [](uint64_t a, uint64_t b) { return a ^ b; }),
    On<kIntegers>("BitwiseNot", [](uint64_t x) { return ~x; }),
    On<kIntegers>("ShiftLeft", [](uint64_t x, uint64_t bits) { return bits < 64 ? x << bits : 0; }),
    On<kIntegers>("ShiftRight",
                  [](auto x, uint64_t bits) { return bits < 64 ? x >> bits : x >> 63 >> 1; }),

    On<kNumbers>(QUERN_OP_EQUAL, [](auto a, auto b) { return a == b; }),
    On<kNumbers>(QUERN_OP_LESS, [](auto a, auto b) { return a < b; }),
    On<kNumbers>(QUERN_OP_LESS_OR_EQUAL, [](auto a, auto b) { return a <= b; }),
    On<kNumbers>(QUERN_OP_IS_NAN, [](auto x) { return IsNan(x); }),
};

Walk BroadcastWalk(const Buffers& io, std::span<const ValueType> types) {
  std::array<Dims, Walk::kMaxTensors> strides;
  for (size_t i = 0; i < types.size(); ++i) strides[i] = StridesOf(io.At(types[i].shape));
  return {io.At(types.back().shape), std::span(strides).first(types.size())};
}

// `types` are the inputs', then the output's. Tensors that are dense and hold T are used where they
// lie.
template <typename T>
void Apply(RunFunction<T> run, std::span<const ValueType> types, const Buffers& io) {
  constexpr int64_t kRun = 512;
  const Walk walk = BroadcastWalk(io, types);
  const size_t arity = types.size() - 1;
  const Walk::Axis& row = walk.row();
  const auto lies_ready = [&](size_t tensor) {
    return std::is_same_v<T, float> && types[tensor].element == Type::kFloat32 &&
           row.strides[tensor] == 1;
  };
  T converted[Walk::kMaxTensors][kRun];
  walk.ForEachRow([&](const Walk::Offsets& offsets) {
    for (int64_t done = 0; done < row.extent; done += kRun) {
      io.Poll();
      const size_t count = std::min(kRun, row.extent - done);
      const T* x[Walk::kMaxTensors] = {};
      for (size_t i = 0; i < arity; ++i) {
        const Line line = {offsets[i] + done * row.strides[i], row.strides[i]};
        x[i] = lies_ready(i) ? io.in<T>(i) + line.start : converted[i];
        if (line.step == 0) {
          std::fill_n(converted[i], count, LoadOne<T>(types[i].element, io.in(i), line.start));
        } else if (!lies_ready(i)) {
          Load<T>(types[i].element, io.in(i), line, {converted[i], count});
        }
      }
      const int64_t start = offsets[arity] + done;
      run(x, lies_ready(arity) ? io.out<T>() + start : converted[arity], count);
      if (!lies_ready(arity))
        Store<T>({converted[arity], count}, types[arity].element, io.out(), {start});
    }
  });
}

Kernel UnpackBits(const ValueType& bits, Type to) {
  return {{{to, bits.shape}},
          [to, size = bits.count(), width = int64_t{bits.shape.back()}](const Buffers& io) {
            for (int64_t i = 0, count = io.At(size); i < count; ++i) {
              io.Poll();
              const uint8_t byte =
                  io.in<uint8_t>(0)[i / width * DivideUp(width, 8) + i % width / 8];
              StoreOne<int64_t>((byte >> (i % width % 8) & 1) != 0 ? 1 : -1, to, io.out(), i);
            }
          }};
}

}  // namespace

Kernel PrepareElementwise(const Signature& node) {
  const Implementation* found = std::ranges::find(kImplementations, node.op, &Implementation::op);
  if (found == std::end(kImplementations)) Unsupported("the operator");
  const OperatorSchema::Signature& signature = FindSchema(node.op)->signature;
  const size_t arity = signature.inputs.size();
  Require(node.inputs.size() == arity, "it has ", node.inputs.size(), " inputs, but takes ", arity);
  const ValueType& last = node.input(arity - 1);
  const auto element = [&](TypeConstraint constraint) {
    return constraint == TypeConstraint::kBool ? Type::kBool : last.element;
  };
  ValueType output = {element(*signature.outputs.begin()), last.shape};
  Type computed = last.element;
  if (node.op == QUERN_OP_CAST) {
    output.element = node.to;
    if (ElementSize(node.to) == 0 || node.to == Type::kBits) {
      Unsupported("a cast to the type numbered ", static_cast<int>(node.to));
    }
    if (last.element == Type::kBits) return UnpackBits(last, node.to);
    if (node.to == Type::kFloat32) computed = node.to;
  }
  if (computed == Type::kBits) Unsupported(computed);

  std::vector<ValueType> types;
  for (size_t i = 0; i < arity; ++i) {
    const ValueType& input = node.input(i);
    RequireType(input, element(signature.inputs.begin()[i]));
    Require(input.rank() == last.rank(), "the ranks of ", input, " and ", last, " differ");
    output.shape = BroadcastShapes(output.shape, input.shape);
    types.push_back(input);
  }
  types.push_back(output);

  const auto in = [&]<typename T>(T) -> Kernel {
    const auto run = std::get<RunFunction<T>>(found->runs);
    if (run == nullptr) Unsupported(computed);
    return {{output},
            [run, types = std::move(types)](const Buffers& io) { Apply<T>(run, types, io); }};
  };
  if (computed == Type::kFloat32 && std::get<0>(found->runs) != nullptr) return in(float{});
  return WithWideType(computed, in);
}

}  // namespace quern::ops
