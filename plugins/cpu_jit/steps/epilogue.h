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

  // Inline, and with no loop, so that each pointer is stored just once, in a kernel's arguments.
  // A copy of what has only just been stored would wait for the last kernel's stores too.
  EpiloguePointers Offset(const EpiloguePointers& pointers, int64_t rows, int64_t columns) const {
    const auto bytes = [&](size_t i) { return rows * row_bytes_[i] + columns * column_bytes_[i]; };
    const auto operand = [&](size_t i) {
      return static_cast<const std::byte*>(pointers.operands[i]) + bytes(1 + i);
    };
    static_assert(kMaxOperands == 6);
    return {static_cast<std::byte*>(pointers.output) + bytes(0),
            {operand(0), operand(1), operand(2), operand(3), operand(4), operand(5)},
            pointers.row_bytes,
            pointers.range};
  }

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
