// Elementwise operators that no fused expression holds: those on integers, most casts, and the few
// functions that need float64.
//
// The work goes in tiles that fit the first cache. Each input is made dense and converted to the
// type of the computation, unless it lies so already, and the results are converted back.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/portable/conversions.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kTile = 512;
constexpr size_t kMaxInputs = 3;

using Operation = void (*)(const void* const* inputs, void* output, int64_t count);

template <typename T, auto kFunction>
void Map(const void* const* inputs, void* __restrict output, int64_t count) {
  const auto *a = static_cast<const T*>(inputs[0]), *b = static_cast<const T*>(inputs[1]),
             *c = static_cast<const T*>(inputs[2]);
  auto* y = static_cast<T*>(output);
  using F = decltype(kFunction);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<F, T>) y[i] = kFunction(a[i]);
    if constexpr (std::is_invocable_v<F, T, T>) y[i] = kFunction(a[i], b[i]);
    if constexpr (std::is_invocable_v<F, T, T, T>) y[i] = kFunction(a[i], b[i], c[i]);
  }
}

constexpr auto kMinus = [](auto a, auto b) { return Wrapping(a) - Wrapping(b); };
constexpr auto kEqual = [](auto a, auto b) { return a == b; };
constexpr auto kLess = [](auto a, auto b) { return a < b; };
constexpr auto kLessOrEqual = [](auto a, auto b) { return a <= b; };
constexpr auto kWhere = [](auto condition, auto a, auto b) { return condition != 0 ? a : b; };
constexpr auto kAnd = [](auto a, auto b) { return a & b; };
constexpr auto kOr = [](auto a, auto b) { return a | b; };
constexpr auto kXor = [](auto a, auto b) { return a ^ b; };

// Those that are worth a version for each width and instruction set.
template <typename T>
[[gnu::cold]] Operation CommonOperation(std::string_view op, const Machine& machine) {
  if (op == QUERN_OP_ADD) return Vectorized<Map<T, kPlus>>(machine);
  if (op == QUERN_OP_SUB) return Vectorized<Map<T, kMinus>>(machine);
  if (op == QUERN_OP_MUL) return Vectorized<Map<T, kTimes>>(machine);
  if (op == QUERN_OP_MAX) return Vectorized<Map<T, kLarger>>(machine);
  if (op == QUERN_OP_MIN) return Vectorized<Map<T, kSmaller>>(machine);
  if (op == QUERN_OP_EQUAL) return Vectorized<Map<T, kEqual>>(machine);
  if (op == QUERN_OP_LESS) return Vectorized<Map<T, kLess>>(machine);
  if (op == QUERN_OP_LESS_OR_EQUAL) return Vectorized<Map<T, kLessOrEqual>>(machine);
  if (op == QUERN_OP_WHERE) return Vectorized<Map<T, kWhere>>(machine);
  if (op == QUERN_OP_BITWISE_AND) return Map<T, kAnd>;
  if (op == QUERN_OP_BITWISE_OR) return Map<T, kOr>;
  if (op == QUERN_OP_BITWISE_XOR) return Map<T, kXor>;
  return nullptr;
}

constexpr auto kNeg = [](int64_t x) { return -Wrapping(x); };
constexpr auto kAbs = [](int64_t x) { return x < 0 ? kNeg(x) : x; };
constexpr auto kSign = [](int64_t x) { return (x > 0) - (x < 0); };
constexpr auto kRelu = [](int64_t x) { return std::max<int64_t>(x, 0); };
constexpr auto kPRelu = [](int64_t x, int64_t slope) { return x < 0 ? kTimes(x, slope) : x; };
constexpr auto kNot = [](int64_t x) { return ~x; };
constexpr auto kShiftLeft = [](uint64_t x, uint64_t bits) { return bits < 64 ? x << bits : 0; };
constexpr auto kShiftRight = [](int64_t x, uint64_t bits) { return x >> (bits < 64 ? bits : 63); };

// No divisor is 0. Dividing the least number by -1 would trap.
constexpr auto kDiv = [](int64_t a, int64_t b) -> int64_t { return b == -1 ? kNeg(a) : a / b; };
constexpr auto kRemainder = []<typename T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
};
constexpr auto kModulo = []<typename T>(T a, T b) -> T {
  const T remainder = kRemainder(a, b);
  return (remainder != 0) & ((remainder < 0) != (b < 0)) ? remainder + b : remainder;
};

constexpr auto kWholePow = [](int64_t base, int64_t exponent) {
  uint64_t power = exponent >= 0 || base == 1 || base == -1;
  for (uint64_t square = base, bits = exponent; bits != 0; square *= square, bits >>= 1) {
    if ((bits & 1) != 0) power *= square;
  }
  return power;
};
constexpr auto kPow = [](double x, double y) { return std::pow(x, y); };
constexpr auto kTan = [](double x) { return std::tan(x); };

[[gnu::cold]] Operation Int64Operation(std::string_view op, const Machine& machine) {
  if (op == QUERN_OP_NEG) return Map<int64_t, kNeg>;
  if (op == QUERN_OP_ABS) return Map<int64_t, kAbs>;
  if (op == QUERN_OP_SIGN) return Map<int64_t, kSign>;
  if (op == QUERN_OP_RELU) return Map<int64_t, kRelu>;
  if (op == QUERN_OP_PRELU) return Map<int64_t, kPRelu>;
  if (op == QUERN_OP_BITWISE_NOT) return Map<int64_t, kNot>;
  if (op == QUERN_OP_SHIFT_LEFT) return Map<int64_t, kShiftLeft>;
  if (op == QUERN_OP_SHIFT_RIGHT) return Map<int64_t, kShiftRight>;
  if (op == QUERN_OP_DIV) return Map<int64_t, kDiv>;
  if (op == QUERN_OP_REMAINDER) return Map<int64_t, kRemainder>;
  if (op == QUERN_OP_MODULO) return Map<int64_t, kModulo>;
  if (op == QUERN_OP_POW) return Map<int64_t, kWholePow>;
  return CommonOperation<int64_t>(op, machine);
}

Operation Float64Operation(std::string_view op) {
  if (op == QUERN_OP_REMAINDER) return Map<double, kRemainder>;
  if (op == QUERN_OP_MODULO) return Map<double, kModulo>;
  if (op == QUERN_OP_POW) return Map<double, kPow>;
  return op == QUERN_OP_TAN ? Map<double, kTan> : nullptr;
}

struct Method {
  Type type = Type::kUnknown;     // Of the computation, if there is a method.
  Operation operation = nullptr;  // Null for a cast.
};

// In the narrowest type that serves.
[[gnu::cold]] Method MethodFor(const Graph& graph, const Node& node, const Machine& machine) {
  using enum Type;
  const bool is_cast = node.op == QUERN_OP_CAST;
  const Type output = graph.type(node.outputs[0]).element;
  const ValueId last = node.inputs.back();
  const Type input = last == kNoValue ? kUnknown : graph.type(last).element;
  const auto reaches = [&](Type type) { return Converts(input, type) && Converts(type, output); };

  if (IsFloat(input) && (IsFloat(output) || output == kBool)) {
    const Operation operation = Float64Operation(node.op);
    return (is_cast || operation) && reaches(kFloat64) ? Method{kFloat64, operation} : Method{};
  }
  const Operation narrow = CommonOperation<int32_t>(node.op, machine);
  if ((is_cast || narrow) && ElementSize(input) <= 4 && ElementSize(output) <= 4 &&
      reaches(kInt32)) {
    return {kInt32, narrow};
  }
  const Operation wide = Int64Operation(node.op, machine);
  return (is_cast || wide) && reaches(kInt64) ? Method{kInt64, wide} : Method{};
}

class Arithmetic : public StepOf<Arithmetic> {
 public:
  [[gnu::cold]] Arithmetic(Planner& planner, const Group& group)
      : name_(group.anchor->name), output_(planner.Refer(group.destination)) {
    const Method method = MethodFor(planner.graph, *group.anchor, planner.machine());
    const auto converter = [&](Type from, Type to) {
      return from == to ? nullptr : ConverterOf(from, to, planner.machine());
    };
    const Type output = planner.graph.type(group.outputs[0]).element;
    const std::string_view op = group.anchor->op;
    operation_ = method.operation;
    divides_ = method.type == Type::kInt64 &&
               (op == QUERN_OP_DIV || op == QUERN_OP_REMAINDER || op == QUERN_OP_MODULO);
    write_ = operation_ != nullptr ? converter(method.type, output)
                                   : ConverterOf(method.type, output, planner.machine());
    output_size_ = ElementSize(output);

    Extents view = group.shape;
    std::vector<Extents> strides;
    strides.reserve(group.inputs.size());
    for (const Operand& input : group.inputs) strides.push_back(BroadcastStrides(input));
    Collapse(view, strides);
    view_ = view;
    for (size_t i = 0; i < strides.size(); ++i) {
      const Type type = InputType(planner, group, i);
      inputs_.push_back({planner.Refer(group.inputs[i]), strides[i],
                         static_cast<int64_t>(ElementSize(type)), converter(type, method.type)});
    }
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(view_);
    for (Input& input : inputs_) sizing.Resize(input.strides);
  }

  Status Run(RunContext& context) const override {
    std::atomic<bool> is_defined = true;
    context.ParallelRanges(Product(view_), 16, [&](int64_t begin, int64_t end) {
      if (!Compute(context, begin, end)) is_defined = false;
    });
    if (is_defined) return OkStatus();
    return Error(QUERN_INVALID_ARGUMENT, "node \"", name_, "\": an integer is divided by zero");
  }

 private:
  struct Input {
    Ref start;
    SizedShape strides;
    int64_t size;    // Of an element.
    Converter read;  // Null if it has the type of the computation.
  };

  // An input's part of a tile. One that repeats is kept from tile to tile.
  struct Loaded {
    alignas(64) std::byte buffer[8 * kTile];
    const std::byte* source = nullptr;
    int64_t rows = 0, columns = 0;
  };

  static const void* Load(const Input& input, const std::byte* source, int64_t rows,
                          int64_t columns, Loaded& loaded) {
    const MatrixStrides strides = {input.strides.end()[-2], input.strides.back()};
    const bool is_dense = strides.column == 1 && (rows == 1 || strides.row == columns);
    if (is_dense && input.read == nullptr) return source;
    if (source == loaded.source && rows == loaded.rows && columns == loaded.columns) {
      return loaded.buffer;
    }
    loaded.source = source;
    loaded.rows = rows;
    loaded.columns = columns;
    alignas(64) std::byte dense[8 * kTile];
    if (!is_dense) {
      CopyMatrix(input.read != nullptr ? dense : loaded.buffer, {columns, 1}, source, strides, rows,
                 columns, input.size);
    }
    if (input.read != nullptr) input.read(is_dense ? source : dense, loaded.buffer, rows * columns);
    return loaded.buffer;
  }

  // False if it would divide by zero.
  bool Compute(const RunContext& context, int64_t at, int64_t end) const {
    const std::span all_rows = std::span(view_).first(view_.size() - 1);
    const int64_t height = all_rows.back(), width = view_.back();
    std::array<Loaded, kMaxInputs> loaded;
    alignas(64) std::byte results[8 * kTile];
    while (at < end) {
      // Short rows go several to a tile.
      const int64_t row = at / width, column = at % width, most = std::min(kTile, end - at);
      const int64_t columns = std::min(most, width - column);
      const int64_t rows = columns == width ? std::min(most / width, height - row % height) : 1;
      const int64_t count = rows * columns;

      const void* inputs[kMaxInputs] = {};
      for (size_t i = 0; const Input& input : inputs_) {
        const int64_t offset =
            OffsetOf(row, all_rows, input.strides) + column * input.strides.back();
        inputs[i] =
            Load(input, context.At(input.start) + offset * input.size, rows, columns, loaded[i]);
        ++i;
      }
      if (divides_ && std::count(static_cast<const int64_t*>(inputs[1]),
                                 static_cast<const int64_t*>(inputs[1]) + count, 0) > 0) {
        return false;
      }
      std::byte* output = context.At(output_) + at * output_size_;
      if (operation_ != nullptr) operation_(inputs, write_ != nullptr ? results : output, count);
      if (write_ != nullptr) write_(operation_ != nullptr ? results : inputs[0], output, count);
      at += count;
    }
    return true;
  }

  std::string name_;
  SizedShape view_;
  std::vector<Input> inputs_;
  Operation operation_;
  bool divides_;
  Converter write_;
  Ref output_;
  int64_t output_size_;
};

}  // namespace

bool IsPortableArithmetic(const Graph& graph, const Node& node) {
  return MethodFor(graph, node, {}).type != Type::kUnknown;
}

StepPtr MakeArithmetic(Planner& planner, const Group& group) {
  planner.requirements.implementation = "arithmetic";
  return std::make_unique<Arithmetic>(planner, group);
}

}  // namespace quern::cpu_jit
