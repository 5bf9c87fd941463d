// Elementwise operators that no fused expression holds: those on integers, most casts, and the few
// functions that need float64.
//
// The work goes in tiles that fit the first cache. Each input is made dense and converted to the
// type of the computation, unless it lies so already, and the results are converted back.
// Operators that follow one another are fused: a tile goes through all, and stays in that cache.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/portable/conversions.h"
#include "plugins/cpu_jit/steps/portable/loops.h"
#include "plugins/cpu_jit/steps/portable/makers.h"
#include "plugins/cpu_jit/steps/portable/portable.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kTile = 512;
constexpr size_t kMaxInputs = 3;

// False if it would divide an integer by zero.
using Operation = bool (*)(const void* const* inputs, void* output, int64_t count);

template <typename T, auto kFunction, typename Result = T>
bool Map(const void* const* inputs, void* __restrict output, int64_t count) {
  const auto *a = static_cast<const T*>(inputs[0]), *b = static_cast<const T*>(inputs[1]),
             *c = static_cast<const T*>(inputs[2]);
  auto* y = static_cast<Result*>(output);
  using F = decltype(kFunction);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<F, T>) y[i] = kFunction(a[i]);
    if constexpr (std::is_invocable_v<F, T, T>) y[i] = kFunction(a[i], b[i]);
    if constexpr (std::is_invocable_v<F, T, T, T>) y[i] = kFunction(a[i], b[i], c[i]);
  }
  return true;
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
  if (op == QUERN_OP_EQUAL) return Vectorized<Map<T, kEqual, uint8_t>>(machine);
  if (op == QUERN_OP_LESS) return Vectorized<Map<T, kLess, uint8_t>>(machine);
  if (op == QUERN_OP_LESS_OR_EQUAL) return Vectorized<Map<T, kLessOrEqual, uint8_t>>(machine);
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

// Each of these is given the quotient, rounded towards 0.
constexpr auto kQuotient = [](auto /*a*/, auto /*b*/, auto quotient) { return quotient; };
constexpr auto kRemainder = []<typename T>(T a, T b, T quotient) -> T {
  return Wrapping(a) - Wrapping(quotient) * Wrapping(b);
};
template <typename T>
T WithSignOf(T divisor, T remainder) {
  return (remainder != 0) & ((remainder < 0) != (divisor < 0)) ? remainder + divisor : remainder;
}
constexpr auto kModulo = [](auto a, auto b, auto quotient) {
  return WithSignOf(b, kRemainder(a, b, quotient));
};

// Vectors divide only floats. For the usual small integers, those give the right whole part.
template <auto kFinish>
bool Divide(const void* const* inputs, void* __restrict output, int64_t count) {
  constexpr uint64_t kBound = 1 << 23;
  const auto *a = static_cast<const int64_t*>(inputs[0]),
             *b = static_cast<const int64_t*>(inputs[1]);
  auto* y = static_cast<int64_t*>(output);
  uint64_t span = 0, has_zero = 0;
  for (int64_t i = 0; i < count; ++i) {
    span |= (a[i] + kBound) | (b[i] + kBound);
    has_zero |= b[i] == 0;
  }
  if (has_zero != 0) return false;
  if (span < 2 * kBound) {
    for (int64_t i = 0; i < count; ++i) {
      const auto dividend = static_cast<int32_t>(a[i]), divisor = static_cast<int32_t>(b[i]);
      y[i] = kFinish(dividend, divisor, static_cast<int32_t>(1.F * dividend / divisor));
    }
    return true;
  }
  for (int64_t i = 0; i < count; ++i) {  // Dividing the least number by -1 would trap.
    y[i] = kFinish(a[i], b[i], b[i] == -1 ? static_cast<int64_t>(kNeg(a[i])) : a[i] / b[i]);
  }
  return true;
}

constexpr auto kWholePow = [](int64_t base, int64_t exponent) {
  uint64_t power = exponent >= 0 || base == 1 || base == -1;
  for (uint64_t square = base, bits = exponent; bits != 0; square *= square, bits >>= 1) {
    if ((bits & 1) != 0) power *= square;
  }
  return power;
};
constexpr auto kPow = [](double x, double y) { return std::pow(x, y); };
constexpr auto kFloatRemainder = [](double a, double b) { return std::fmod(a, b); };
constexpr auto kFloatModulo = [](double a, double b) { return WithSignOf(b, std::fmod(a, b)); };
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
  if (op == QUERN_OP_DIV) return VectorizedWidest<Divide<kQuotient>>(machine);
  if (op == QUERN_OP_REMAINDER) return VectorizedWidest<Divide<kRemainder>>(machine);
  if (op == QUERN_OP_MODULO) return VectorizedWidest<Divide<kModulo>>(machine);
  if (op == QUERN_OP_POW) return Map<int64_t, kWholePow>;
  return CommonOperation<int64_t>(op, machine);
}

Operation Float64Operation(std::string_view op) {
  if (op == QUERN_OP_REMAINDER) return Map<double, kFloatRemainder>;
  if (op == QUERN_OP_MODULO) return Map<double, kFloatModulo>;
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
  if (input == kBool && !is_cast) return {};
  const Operation narrow = CommonOperation<int32_t>(node.op, machine);
  if ((is_cast || narrow) && ElementSize(input) <= 4 && ElementSize(output) <= 4 &&
      reaches(kInt32)) {
    return {kInt32, narrow};
  }
  const Operation wide = Int64Operation(node.op, machine);
  return (is_cast || wide) && reaches(kInt64) ? Method{kInt64, wide} : Method{};
}

// One operator of a step.
class Stage {
 public:
  // An input's part of a tile. One that repeats is kept from tile to tile.
  struct Loaded {
    alignas(64) std::byte buffer[8 * kTile];
    const std::byte* source = nullptr;
    int64_t rows = 0, columns = 0;
  };
  using Inputs = std::array<Loaded, kMaxInputs>;

  // `fed` is the result of the stage before, which is not in memory.
  [[gnu::cold]] Stage(Planner& planner, const Group& group, ValueId fed)
      : name_(group.anchor->name) {
    const Method method = MethodFor(planner.graph, *group.anchor, planner.machine());
    const auto converter = [&](Type from, Type to) {
      return from == to ? nullptr : ConverterOf(from, to, planner.machine());
    };
    const Type output = planner.graph.type(group.outputs[0]).element;
    operation_ = method.operation;
    if (operation_ == nullptr) {
      write_ = ConverterOf(method.type, output, planner.machine());
    } else if (output != Type::kBool) {
      write_ = converter(method.type, output);
    }
    output_size_ = ElementSize(output);

    Extents view = group.shape;
    std::vector<Extents> strides;
    strides.reserve(group.inputs.size());
    for (const Operand& input : group.inputs) strides.push_back(BroadcastStrides(input));
    Collapse(view, strides);
    view_ = view;
    for (size_t i = 0; i < strides.size(); ++i) {
      const Type type = InputType(planner, group, i);
      const bool is_fed = group.inputs[i].value == fed;
      inputs_.push_back({is_fed ? std::nullopt : std::optional(planner.Refer(group.inputs[i])),
                         strides[i], static_cast<int64_t>(ElementSize(type)),
                         converter(type, method.type)});
    }
  }

  void Resize(Sizing& sizing) {
    sizing.Resize(view_);
    for (Input& input : inputs_) sizing.Resize(input.strides);
  }

  const std::string& name() const { return name_; }
  int64_t count() const { return Product(view_); }
  int64_t output_size() const { return output_size_; }

  // Computes the elements from `at` up to `end`, with which `fed` and `output` start. False if it
  // would divide by zero.
  bool Compute(const RunContext& context, int64_t at, int64_t end, const std::byte* fed,
               std::byte* output, Inputs& loaded) const {
    const std::span all_rows = std::span(view_).first(view_.size() - 1);
    const int64_t height = all_rows.back(), width = view_.back();
    alignas(64) std::byte results[8 * kTile];
    for (const int64_t begin = at; at < end;) {
      // Short rows go several to a tile.
      const int64_t row = at / width, column = at % width, most = std::min(kTile, end - at);
      const int64_t columns = std::min(most, width - column);
      const int64_t rows = columns == width ? std::min(most / width, height - row % height) : 1;
      const int64_t count = rows * columns;

      const void* inputs[kMaxInputs] = {};
      for (size_t i = 0; const Input& input : inputs_) {
        const int64_t offset =
            OffsetOf(row, all_rows, input.strides) + column * input.strides.back();
        const std::byte* source = input.start ? context.At(*input.start) + offset * input.size
                                              : fed + (at - begin) * input.size;
        inputs[i] = Load(input, source, rows, columns, loaded[i]);
        ++i;
      }
      void* destination = write_ != nullptr ? results : output;
      if (operation_ != nullptr && !operation_(inputs, destination, count)) return false;
      if (write_ != nullptr) write_(operation_ != nullptr ? results : inputs[0], output, count);
      at += count;
      output += count * output_size_;
    }
    return true;
  }

 private:
  struct Input {
    std::optional<Ref> start;
    SizedShape strides;
    int64_t size;    // Of an element.
    Converter read;  // Null if it has the type of the computation.
  };

  static const void* Load(const Input& input, const std::byte* source, int64_t rows,
                          int64_t columns, Loaded& loaded) {
    const MatrixStrides strides = {input.strides.end()[-2], input.strides.back()};
    const bool is_dense = strides.column == 1 && (rows == 1 || strides.row == columns);
    if (is_dense && input.read == nullptr) return source;
    if (input.start && source == loaded.source && rows == loaded.rows &&
        columns == loaded.columns) {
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

  std::string name_;
  SizedShape view_;
  std::vector<Input> inputs_;
  Operation operation_;
  Converter write_ = nullptr;  // Null if the operation writes the output's type, as comparisons do.
  int64_t output_size_;
};

class Arithmetic : public StepOf<Arithmetic> {
 public:
  [[gnu::cold]] Arithmetic(Planner& planner, std::span<const Group> groups)
      : output_(planner.Refer(groups.back().destination)) {
    ValueId fed = kNoValue;
    for (const Group& group : groups) {
      stages_.emplace_back(planner, group, std::exchange(fed, group.destination.value));
    }
  }

  void Resize(Sizing& sizing) override {
    for (Stage& stage : stages_) stage.Resize(sizing);
  }

  Status Run(RunContext& context) const override {
    std::atomic<const Stage*> failed = nullptr;
    context.ParallelRanges(stages_[0].count(), 16, [&](int64_t begin, int64_t end) {
      if (const Stage* stage = Compute(context, begin, end)) failed = stage;
    });
    if (failed == nullptr) return OkStatus();
    return Error(QUERN_INVALID_ARGUMENT, "node \"", failed.load()->name(),
                 "\": an integer is divided by zero");
  }

 private:
  // Returns the stage that would divide by zero, if any.
  const Stage* Compute(const RunContext& context, int64_t at, int64_t end) const {
    std::array<Stage::Inputs, kMostFusedArithmetic> loaded;
    alignas(64) std::byte tiles[2][8 * kTile];
    for (const int64_t step = stages_.size() > 1 ? kTile : end - at; at < end; at += step) {
      for (size_t i = 0; i < stages_.size(); ++i) {
        const Stage& stage = stages_[i];
        std::byte* output =
            i + 1 < stages_.size() ? tiles[i % 2] : context.At(output_) + at * stage.output_size();
        if (!stage.Compute(context, at, std::min(at + step, end), tiles[1 - i % 2], output,
                           loaded[i])) {
          return &stage;
        }
      }
    }
    return nullptr;
  }

  std::vector<Stage> stages_;
  Ref output_;
};

}  // namespace

bool IsPortableArithmetic(const Graph& graph, const Node& node) {
  return !node.inputs.empty() && MethodFor(graph, node, {}).type != Type::kUnknown;
}

StepPtr MakeFusedArithmetic(Planner& planner, std::span<const Group> groups) {
  planner.requirements.implementation = "arithmetic";
  return std::make_unique<Arithmetic>(planner, groups);
}

StepPtr MakeArithmetic(Planner& planner, const Group& group) {
  return MakeFusedArithmetic(planner, {&group, 1});
}

}  // namespace quern::cpu_jit
