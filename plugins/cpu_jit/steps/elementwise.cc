// An expression on its own. Kernels know only float32: other types are converted in the workspace.

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

struct Half {
  // Scaling by 2^112 rebiases the exponent, denormals included.
  explicit operator float() const {
    const uint32_t shifted = static_cast<uint32_t>(bits & 0x7FFF) << 13;
    const float magnitude = (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(shifted | 0x7F80'0000)
                                                      : std::bit_cast<float>(shifted) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  uint16_t bits;
};

using Convert = void (*)(const std::byte* from, std::byte* to, int64_t begin, int64_t end);

template <typename From, typename To>
void ConvertAs(const std::byte* from, std::byte* to, int64_t begin, int64_t end) {
  std::transform(reinterpret_cast<const From*>(from) + begin,
                 reinterpret_cast<const From*>(from) + end, reinterpret_cast<To*>(to) + begin,
                 [](From x) { return static_cast<To>(x); });
}

Convert ToFloat(Type type) {
  // clang-format off
  switch (type) {
    case Type::kInt8:    return ConvertAs<int8_t, float>;
    case Type::kInt32:   return ConvertAs<int32_t, float>;
    case Type::kInt64:   return ConvertAs<int64_t, float>;
    case Type::kFloat16: return ConvertAs<Half, float>;
    default:             return ConvertAs<uint8_t, float>;
  }
  // clang-format on
}

struct Conversion {
  void Run(Frame& frame) const {
    frame.InStretches(count, 8, [&](int64_t begin, int64_t end) {
      convert(frame.At(from), frame.At(to), begin, end);
    });
  }

  Convert convert;
  Ref from, to;
  int64_t count;
};

class Elementwise : public Step {
 public:
  Elementwise(Planner& planner, const Group& group) : view_(group.shape) {
    const std::vector<Operand>& operands = group.expression.operands;
    std::vector<Shape> strides = {group.destination.strides};
    for (const Operand& operand : operands) strides.push_back(operand.strides);
    Collapse(view_, strides);
    const auto has_columns = [](const Shape& list) { return list.back() == 0 || list.back() == 1; };
    if (!std::ranges::all_of(strides, has_columns)) {
      view_.push_back(1);
      for (Shape& list : strides) list.push_back(0);
    }

    std::vector<Epilogue::Stream> streams;
    streams.reserve(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      streams.push_back({AsFloats(planner, operands[i]), strides[i + 1]});
    }
    Ref output = planner.Refer(group.destination);
    if (planner.graph.type(group.destination.value).element == Type::kBool) {
      const Ref floats = planner.BookShared(4 * Product(view_));
      after_ = {ConvertAs<float, bool>, floats, std::exchange(output, floats), Product(view_)};
    }
    epilogue_.emplace(group.expression, view_, Epilogue::Stream{output, strides[0]}, streams);

    pieces_ = DivideUp(view_.back(), kMostColumns);
    kernels_ = {
        planner.KernelFor(ElementwiseSpec{std::min(view_.back(), kMostColumns)}, epilogue_->spec()),
        planner.KernelFor(ElementwiseSpec{view_.back() - (pieces_ - 1) * kMostColumns},
                          epilogue_->spec())};
  }

  Status Run(Frame& frame) const override {
    for (const Conversion& conversion : before_) conversion.Run(frame);
    const int64_t rows = view_[view_.size() - 2];
    const int64_t count = Product(std::span(view_).first(view_.size() - 1)) * pieces_;
    frame.InStretches(count, 8 * view_.back() / pieces_, [&](int64_t at, int64_t end) {
      while (at < end) {
        const int64_t row = at / pieces_;
        const int64_t piece = at % pieces_;
        const int64_t run = pieces_ > 1 ? 1 : std::min(rows - row % rows, end - at);
        kernels_[piece == pieces_ - 1](
            {epilogue_->At(frame, row / rows, row % rows, piece * kMostColumns), run});
        at += run;
      }
    });
    if (after_) after_->Run(frame);
    return OkStatus();
  }

 private:
  // Longer rows go in pieces, for threads to share.
  static constexpr int64_t kMostColumns = 4096;

  Ref AsFloats(Planner& planner, Operand operand) {
    const Type type = planner.graph.type(operand.value).element;
    if (type == Type::kFloat32) return planner.Refer(operand);
    int64_t lowest = 0;
    int64_t highest = 0;
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      (operand.strides[axis] < 0 ? lowest : highest) +=
          (operand.shape[axis] - 1) * operand.strides[axis];
    }
    operand.offset += lowest;
    const int64_t count = highest - lowest + 1;
    Ref floats = planner.BookShared(4 * count);
    before_.push_back({ToFloat(type), planner.Refer(operand), floats, count});
    floats.offset -= 4 * lowest;
    return floats;
  }

  Shape view_;
  std::vector<Conversion> before_;
  std::optional<Conversion> after_;
  std::optional<Epilogue> epilogue_;
  int64_t pieces_ = 1;
  std::array<Kernel<ElementwiseSpec>, 2> kernels_;  // The second is for a row's last piece.
};

}  // namespace

StepPtr MakeElementwise(Planner& planner, const Group& group) {
  planner.requirements.implementation = "elementwise";
  return std::make_unique<Elementwise>(planner, group);
}

}  // namespace quern::cpu_jit
