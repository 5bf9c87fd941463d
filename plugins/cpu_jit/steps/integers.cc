// Exact arithmetic on whole numbers, with which models compute positions and masks from their
// extents. Such tensors are small, so nothing is generated: short runs are widened to 64 bits,
// computed and narrowed again. Overflow wraps.

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/steps.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

constexpr int64_t kRun = 256;
using Numbers = std::array<int64_t, kRun>;

bool IsWhole(Type type) {
  return type == Type::kInt64 || type == Type::kInt32 || type == Type::kInt8 ||
         type == Type::kUint8 || type == Type::kBool;
}

// Calls visit with a value of the type that holds such elements.
void WithElement(Type type, auto visit) {
  if (type == Type::kInt64) return visit(int64_t{});
  if (type == Type::kInt32) return visit(int32_t{});
  if (type == Type::kInt8) return visit(int8_t{});
  if (type == Type::kFloat32) return visit(float{});
  visit(uint8_t{});
}

// One tensor of a step, whose rows are its last axis.
struct Tensor {
  Tensor(Planner& planner, const Operand& operand, const Extents& strides)
      : type(planner.graph.type(operand.value).element),
        start(planner.Refer(operand)),
        strides(strides) {}

  // Any byte but 0 is true, since callers' memory may hold any.
  void Load(const RunContext& context, int64_t at, std::span<int64_t> numbers) const {
    WithElement(type, [&]<typename T>(T /*element*/) {
      const T* from = context.At<T>(start) + at;
      for (int64_t i = 0, step = strides.back(); i < std::ssize(numbers); ++i) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t is a number here.
        numbers[i] = static_cast<int64_t>(from[i * step]);
      }
    });
    if (type == Type::kBool) std::ranges::replace_if(numbers, std::identity(), 1);
  }

  void Store(const RunContext& context, int64_t at, std::span<const int64_t> numbers) const {
    WithElement(type, [&]<typename T>(T /*element*/) {
      std::ranges::transform(numbers, context.At<T>(start) + at, [&](int64_t number) {
        return static_cast<T>(type == Type::kBool && number != 0 ? 1 : number);
      });
    });
  }

  Type type;
  Ref start;
  SizedShape strides;
};

// Replaces the first input's numbers with the results.
using Operation = void (*)(std::array<Numbers, 3>& inputs, int64_t count);

template <typename F>
Operation Each(F /*function*/) {
  return [](std::array<Numbers, 3>& x, int64_t count) {
    for (int64_t i = 0; i < count; ++i)
      x[0][i] = static_cast<int64_t>(F()(x[0][i], x[1][i], x[2][i]));
  };
}

// Null if there is none.
Operation OperationOf(const Graph& graph, const Node& node) {
  using S = const int64_t&;  // An input that an operation lacks is not read.
  using U = uint64_t;
  if (node.op == QUERN_OP_CAST) return Each([](S a, S, S) { return a; });
  // clang-format off
  switch (FunctionOf(graph, node).value_or(Function::kResult)) {
    case Function::kAbs:         return Each([](S a, S, S) { return a < 0 ? -static_cast<U>(a) : a; });
    case Function::kNeg:         return Each([](S a, S, S) { return -static_cast<U>(a); });
    case Function::kAdd:         return Each([](U a, U b, S) { return a + b; });
    case Function::kSub:         return Each([](U a, U b, S) { return a - b; });
    case Function::kMul:         return Each([](U a, U b, S) { return a * b; });
    case Function::kMax:         return Each([](S a, S b, S) { return a < b ? b : a; });
    case Function::kMin:         return Each([](S a, S b, S) { return a < b ? a : b; });
    case Function::kEqual:       return Each([](S a, S b, S) { return a == b; });
    case Function::kLess:        return Each([](S a, S b, S) { return a < b; });
    case Function::kLessOrEqual: return Each([](S a, S b, S) { return a <= b; });
    case Function::kWhere:       return Each([](S a, S b, S c) { return a != 0 ? b : c; });
    default:                     return nullptr;
  }
  // clang-format on
}

class Arithmetic : public StepOf<Arithmetic> {
 public:
  Arithmetic(Planner& planner, const Group& group)
      : operation_(OperationOf(planner.graph, *group.anchor)),
        output_(planner, group.destination, {}) {
    Extents view = group.shape;
    std::vector<Extents> strides;
    strides.reserve(group.inputs.size());
    for (const Operand& input : group.inputs) strides.push_back(BroadcastStrides(input));
    Collapse(view, strides);
    view_ = view;
    for (size_t i = 0; i < strides.size(); ++i) {
      inputs_.emplace_back(planner, group.inputs[i], strides[i]);
    }
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(view_);
    for (Tensor& input : inputs_) sizing.Resize(input.strides);
  }

  Status Run(RunContext& context) const override {
    const int64_t columns = view_.back();
    context.ParallelRanges(Product(view_), 32, [&](int64_t at, int64_t end) {
      std::array<Numbers, 3> numbers;
      while (at < end) {
        const size_t count = std::min({kRun, columns - at % columns, end - at});
        for (size_t i = 0; i < inputs_.size(); ++i) {
          inputs_[i].Load(context, OffsetOf(at, view_, inputs_[i].strides),
                          {numbers[i].data(), count});
        }
        operation_(numbers, static_cast<int64_t>(count));
        output_.Store(context, at, {numbers[0].data(), count});
        at += static_cast<int64_t>(count);
      }
    });
    return OkStatus();
  }

 private:
  Operation operation_;
  SizedShape view_;
  std::vector<Tensor> inputs_;
  Tensor output_;
};

class Literal : public StepOf<Literal> {
 public:
  Literal(Planner& planner, const Group& group)
      : values_(group.anchor->attributes.ExtentsOf("values")),
        output_(planner, group.destination, {}) {}

  void Resize(Sizing& sizing) override { sizing.Resize(values_); }

  Status Run(RunContext& context) const override {
    output_.Store(context, 0, values_);
    return OkStatus();
  }

 private:
  SizedShape values_;
  Tensor output_;
};

class Iota : public StepOf<Iota> {
 public:
  Iota(Planner& planner, const Group& group)
      : count_(Product(group.shape)), output_(planner, group.destination, {}) {}

  void Resize(Sizing& sizing) override { sizing.Resize(count_); }

  Status Run(RunContext& context) const override {
    Numbers numbers;
    for (int64_t at = 0; at < count_; at += kRun) {
      const std::span run = std::span(numbers).first(std::min(kRun, count_ - at));
      std::iota(run.begin(), run.end(), at);
      output_.Store(context, at, run);
    }
    return OkStatus();
  }

 private:
  Size count_;
  Tensor output_;
};

}  // namespace

bool IsIntegerArithmetic(const Graph& graph, const Node& node) {
  const auto is_whole = [&](ValueId value) {
    return value != kNoValue && IsWhole(graph.type(value).element);
  };
  if (node.op == QUERN_OP_LITERAL || node.op == QUERN_OP_IOTA) {
    return is_whole(node.outputs[0]) || graph.type(node.outputs[0]).element == Type::kFloat32;
  }
  return is_whole(node.outputs[0]) && std::ranges::all_of(node.inputs, is_whole) &&
         OperationOf(graph, node) != nullptr;
}

StepPtr MakeIntegerArithmetic(Planner& planner, const Group& group) {
  if (group.anchor->op == QUERN_OP_LITERAL) return std::make_unique<Literal>(planner, group);
  if (group.anchor->op == QUERN_OP_IOTA) return std::make_unique<Iota>(planner, group);
  return std::make_unique<Arithmetic>(planner, group);
}

}  // namespace quern::cpu_jit
