// An expression on its own. Kernels know float32 and bytes: other types are converted in the
// workspace.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/conversion.h"
#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

class Elementwise : public StepOf<Elementwise> {
 public:
  [[gnu::cold]] Elementwise(Planner& planner, const Group& group) {
    Extents view = group.shape;
    const std::vector<Operand>& operands = group.expression.operands;
    std::vector<Extents> strides = {group.destination.strides};
    for (const Operand& operand : operands) strides.push_back(operand.strides);
    Collapse(view, strides);
    const auto has_columns = [](const Extents& list) {
      return list.back() == 0 || list.back() == 1;
    };
    if (!std::ranges::all_of(strides, has_columns)) {
      view.push_back(1);
      for (Extents& list : strides) list.push_back(0);
    }

    std::vector<Epilogue::Tensor> tensors;
    tensors.reserve(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const Type type = planner.graph.type(operands[i].value).element;
      tensors.push_back(IsByte(type)
                            ? Epilogue::Tensor{planner.Refer(operands[i]), strides[i + 1], type}
                            : Epilogue::Tensor{AsFloats(planner, operands[i]), strides[i + 1]});
    }
    Ref output = planner.Refer(group.destination);
    Type type = planner.graph.type(group.destination.value).element;
    if (type == Type::kBool) {
      type = Type::kFloat32;
      const Ref floats = planner.BookShared(4 * Product(view));
      after_.emplace(planner.machine().isa, Type::kFloat32, floats, Type::kBool,
                     std::exchange(output, floats), Product(view));
    }
    epilogue_.emplace(group.expression, view, Epilogue::Tensor{output, strides[0], type}, tensors,
                      planner.requirements.keeps_denormals);
    epilogue_->WidenRangeOf(planner);

    view_ = view;
    const int64_t columns = BakedOrGiven(view.back());
    for (const bool is_last : {false, true}) {
      ElementwiseSpec spec = {columns};
      if (columns > kMaxColumns) spec.columns = is_last ? LastColumns() : kMaxColumns;
      kernels_[is_last] = planner.KernelFor(spec, epilogue_->spec());
    }
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(view_, *epilogue_);
    for (Conversion& conversion : before_) sizing.Resize(conversion);
    if (after_) sizing.Resize(*after_);
    pieces_ = DivideUp(view_.back(), kMaxColumns);
  }

  Status Run(RunContext& context) const override {
    for (const Conversion& conversion : before_) QUERN_TRY(conversion.Run(context));
    const int64_t rows = view_[view_.size() - 2];
    const int64_t count = Product(std::span(view_).first(view_.size() - 1)) * pieces_;
    context.ParallelRanges(count, 8 * view_.back() / pieces_, [&](int64_t at, int64_t end) {
      while (at < end) {
        const int64_t row = at / pieces_;
        const int64_t piece = at % pieces_;
        const int64_t run = pieces_ > 1 ? 1 : std::min(rows - row % rows, end - at);
        const bool is_last = piece == pieces_ - 1;
        kernels_[is_last]({epilogue_->At(context, row / rows, row % rows, piece * kMaxColumns), run,
                           is_last ? LastColumns() : kMaxColumns});
        at += run;
      }
    });
    return after_ ? after_->Run(context) : OkStatus();
  }

 private:
  // Longer rows go in pieces, for threads to share.
  static constexpr int64_t kMaxColumns = 4096;

  int64_t LastColumns() const { return (view_.back() - 1) % kMaxColumns + 1; }

  Ref AsFloats(Planner& planner, Operand operand) {
    const Type type = planner.graph.type(operand.value).element;
    if (type == Type::kFloat32) return planner.Refer(operand);
    Extent lowest = 0;
    Extent highest = 0;
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      (operand.strides[axis] < 0 ? lowest : highest) +=
          (operand.shape[axis] - 1) * operand.strides[axis];
    }
    operand.offset += lowest;
    const Extent count = highest - lowest + 1;
    Ref floats = planner.BookShared(4 * count);
    before_.emplace_back(planner.machine().isa, type, planner.Refer(operand), Type::kFloat32,
                         floats, count);
    floats.offset -= 4 * lowest;
    return floats;
  }

  SizedShape view_;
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
