// The int8 weights of a convolution or a matrix product, packed for the GEMM kernels, and what
// their zero points and the input's add to the sums.
//
// The kernels multiply the bytes as they are. With K terms in a sum,
//   sum (x - x_zero) (w - w_zero) = sum x w  -  x_zero (sum w - K w_zero)  -  w_zero sum x,
// of which the second part depends on the column alone, and joins the bias. The third is there only
// for weights that have zero points; its sums of x are a product with one more column, of ones.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_INTEGER_FILTER_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_INTEGER_FILTER_H_

#include <cstdint>
#include <vector>

#include "plugins/cpu_jit/steps/integer_operands.h"
#include "plugins/cpu_jit/steps/products/weight_product.h"

namespace quern::cpu_jit {

//
// Arm multiplies only bytes of one kind, so there the kernels are given x - 128, as int8. Its zero
// point is as much less.
inline uint8_t InputOffset(Isa isa) { return isa.Has(Isa::kNeon) ? 128 : 0; }

class IntegerFilter {
 public:
  // Each of `taps` has `depth` channels, and is padded with zeros to `padded_depth`, a multiple
  // of `adjacent`. So many channels of a column are adjacent in a panel: 4 or 8.
  struct Shape {
    int64_t taps, depth, padded_depth, adjacent;
  };

  IntegerFilter(Planner& planner, const WeightProduct::Layer& layer,
                const std::vector<Panel>& panels, const Shape& shape);

  // Computes the columns' terms, unless the input's zero point is a constant.
  void Prepare(const RunContext& context) const;

  const int8_t* At(int64_t group, const Panel& panel) const {
    return weights_ + FirstColumn(group, panel) * column_bytes_;
  }
  const int32_t* ColumnTerms(const RunContext& context, int64_t group, const Panel& panel) const;

  bool has_row_terms() const { return operands_.w_zero != nullptr; }
  const int8_t* ones() const {
    return weights_ + groups_ * width_ * column_bytes_;
  }  // One vector wide.

  // See GemmSpec::kSmallBytes.
  bool is_small() const { return sums_ != nullptr && sums_[groups_ * width_] != 0; }

  // With the offset taken.
  int InputZero(const RunContext& context) const { return operands_.Zero(context) - input_offset_; }

 private:
  int64_t FirstColumn(int64_t group, const Panel& panel) const {
    return group * width_ + panel.first;
  }
  int64_t term_count() const { return (has_row_terms() ? 2 : 1) * groups_ * width_; }
  void ComputeTerms(uint32_t x_zero, int32_t* terms) const;

  IntegerOperands operands_;
  uint8_t input_offset_;
  std::vector<Panel> panels_;
  int64_t groups_, columns_, width_;  // The last two are a group's, without padding and with it.
  int64_t terms_in_sum_, column_bytes_;
  const int8_t* weights_ = nullptr;
  const uint32_t* sums_ = nullptr;  // Of each column's weights. Then comes is_small().
  std::vector<int32_t> known_terms_;
  Ref computed_terms_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_INTEGER_FILTER_H_
