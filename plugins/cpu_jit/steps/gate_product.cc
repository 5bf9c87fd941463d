#include "plugins/cpu_jit/steps/gate_product.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace quern::cpu_jit {

GateProduct::GateProduct(Planner& planner, const Operand& weights, const Recurrence& layer,
                         const UnitSlices& slices, const Problem& problem)
    : problem_(problem),
      slices_(slices),
      hidden_size_(layer.hidden_size),
      all_gates_(layer.gates()),
      matrices_(layer.directions * slices.count),
      depth_(weights.shape.back()),
      matrix_size_(problem.gates * slices.units * depth_),
      lanes_(planner.lanes()),
      panels_(SplitIntoPanelsForRows(planner.machine().isa, problem.gates * slices.units,
                                     problem.rows.usual)),
      gemm_(planner,
            {.rows = problem.rows,
             .columns = problem.gates * slices.units,
             .depth = depth_,
             .prefetch_b = problem.prefetch,
             .panels = panels_},
            {.output_stride = problem.output_stride}) {
  if (!planner.graph.constant(weights.value)) {
    source_ = planner.Refer(weights);
    copy_ = planner.BookShared(4 * matrices_ * matrix_size_);
    return;
  }
  const std::string format =
      absl::StrCat("gates ", ShapeText(Shape(weights.shape)), " ",
                   ShapeText(Shape{all_gates_, problem.first_gate, problem.gates, slices.units,
                                   std::ssize(panels_)}));
  constant_ = planner.Packed<float>(
      weights.value, format, matrices_ * matrix_size_, [&](const void* plain, void* packed) {
        for (int64_t index = 0; index < all_panels(); ++index) {
          Pack(static_cast<const float*>(plain), index, static_cast<float*>(packed));
        }
      });
}

void GateProduct::Prepare(RunContext& context) const {
  if (constant_ != nullptr) return;
  context.Parallel(all_panels(), [&](int64_t index, std::byte* /*workspace*/) {
    Pack(context.At<float>(source_), index, context.At<float>(copy_));
  });
}

void GateProduct::Pack(const float* weights, int64_t index, float* packed) const {
  const int64_t matrix = index / std::ssize(panels_);
  const Panel& panel = panels_[index % std::ssize(panels_)];
  const int64_t direction = matrix / slices_.count;
  const int64_t first_unit = matrix % slices_.count * slices_.units;
  packed += matrix * matrix_size_ + panel.first * depth_;
  if (first_unit + slices_.units > hidden_size_) std::fill_n(packed, panel.width * depth_, 0);
  // A panel may span gates, but a vector does not.
  for (int64_t column = panel.first; column < panel.first + panel.width; column += lanes_) {
    const int64_t gate = problem_.first_gate + column / slices_.units;
    const int64_t unit = first_unit + column % slices_.units;
    if (unit >= hidden_size_) continue;
    const int64_t row = (direction * all_gates_ + gate) * hidden_size_ + unit;
    CopyMatrix(packed + (column - panel.first), {panel.width, 1}, weights + row * depth_,
               {1, depth_}, depth_, std::min(lanes_, hidden_size_ - unit));
  }
}

void GateProduct::Run(const RunContext& context, int64_t direction, int64_t slice,
                      const Operands& operands, bool backwards) const {
  const float* matrix = (constant_ != nullptr ? constant_ : context.At<float>(copy_)) +
                        (direction * slices_.count + slice) * matrix_size_;
  float* output = operands.output + problem_.first_gate * slices_.units;
  for (size_t i = 0; i < panels_.size() && !context.cancelled(); ++i) {
    const Panel& panel = panels_[backwards ? panels_.size() - 1 - i : i];
    gemm_.Run(panel, {operands.a, operands.rows, operands.row_count}, matrix + panel.first * depth_,
              {output + panel.first, {}});
  }
}

}  // namespace quern::cpu_jit
