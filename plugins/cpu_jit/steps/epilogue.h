// A group's expression and destination, as kernels see them: a stack of matrices.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_EPILOGUE_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_EPILOGUE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"
#include "plugins/cpu_jit/steps/planner.h"
#include "plugins/cpu_jit/steps/prefetcher.h"

namespace quern::cpu_jit {

// {pixels, channels}.
Extents AsMatrix(const Extents& shape);

// Whether an operand has strides in `view`, with adjacent columns or, if allowed, just one.
bool HasColumns(const Operand& operand, const Extents& view, bool may_broadcast = false);

// An operand's strides, with 0 on each axis of extent 1.
Extents BroadcastStrides(const Operand& operand);

// Where item number `index` of these axes lies.
int64_t OffsetOf(int64_t index, std::span<const int64_t> shape, const Shape& strides);

class Epilogue {
 public:
  struct Tensor {
    Ref start;
    SizedShape strides;
    Type type = Type::kFloat32;
  };

  // A buffer of the step's own, whose address it sets as the output of each call.
  struct Local {
    int64_t row_stride;
    Type type = Type::kFloat32;
  };

  // `view` is the result's shape as {matrices..., rows, columns}.
  Epilogue(Planner& planner, const Group& group, const Extents& view,
           std::optional<Local> local = std::nullopt);
  Epilogue(const Expression& expression, Extents view, Tensor output, std::vector<Tensor> operands,
           bool keeps_denormals = false);

  // Has kernels widen the planner's range, if it has one. The first constructor does this.
  void WidenRangeOf(const Planner& planner);

  void Resize(Sizing& sizing);

  const EpilogueSpec& spec() const { return spec_; }
  const RowBytes& row_bytes() const { return row_bytes_; }

  EpiloguePointers At(const RunContext& context, int64_t matrix, int64_t row,
                      int64_t column = 0) const;
  EpiloguePointers Offset(EpiloguePointers pointers, int64_t rows, int64_t columns) const;

  // Adds the lines that so many results will write, and those that they alone will read.
  // All must be of floats.
  void AddPrefetches(const EpiloguePointers& pointers, int64_t rows, int64_t columns,
                     Prefetcher& prefetcher) const;

 private:
  SizedShape view_;
  Tensor output_;
  std::vector<Tensor> operands_;
  std::optional<Ref> range_;
  EpilogueSpec spec_;
  RowBytes row_bytes_ = {}, column_bytes_ = {};
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_EPILOGUE_H_
