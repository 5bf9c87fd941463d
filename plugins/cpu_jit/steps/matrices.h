// The parts of a step that multiplies stacks of computed matrices, and so packs them as it runs.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_MATRICES_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_MATRICES_H_

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"

namespace quern::cpu_jit {

// One matrix of an operand for each of the result's.
class Matrices {
 public:
  Matrices(Planner& planner, const Operand& operand, const Shape& result)
      : start_(planner.Refer(operand)),
        batch_(result.begin(), result.end() - 2),
        strides_(operand.strides) {
    for (size_t axis = 0; axis < batch_.size(); ++axis) {
      if (operand.shape[axis] == 1) strides_[axis] = 0;
    }
  }

  const float* At(const RunContext& context, int64_t matrix) const {
    return context.At<float>(start_) + OffsetOf(matrix, batch_, strides_);
  }
  MatrixStrides strides() const { return {strides_[batch_.size()], strides_.back()}; }

 private:
  Ref start_;
  Shape batch_, strides_;
};

// The rows of a result in blocks of two sizes.
struct RowBlocks {
  RowBlocks(int64_t rows, int64_t wanted) : rows(rows), count(DivideUp(rows, wanted)) {}

  int64_t First(int64_t block) const { return rows * block / count; }
  int64_t largest() const { return DivideUp(rows, count); }
  bool IsSmall(int64_t block) const { return First(block + 1) - First(block) != largest(); }

  int64_t rows, count;
};

// The kernels that multiply a block of rows by a matrix of `depth` x `columns`.
class BlockProduct {
 public:
  BlockProduct(Planner& planner, const RowBlocks& blocks, int64_t a_stride, int64_t depth,
               int64_t columns, const EpilogueSpec& epilogue)
      : panels(SplitIntoPanels(planner.machine().isa, columns, planner.lanes())),
        depth(depth),
        blocks_(blocks),
        rows_(EvenRows(blocks.largest(), a_stride)) {
    for (const int64_t rows : {blocks.largest(), blocks.rows / blocks.count}) {
      gemms_.emplace_back(planner, Gemm::Problem{rows, columns, depth}, epilogue);
    }
  }

  int64_t packed_size() const { return (panels.back().first + panels.back().width) * depth; }

  // `a` is at the block's first row, and `pointers` at that row and the panel's first column.
  void Run(int64_t block, const Panel& panel, const float* a, const float* packed,
           const EpiloguePointers& pointers) const {
    gemms_[blocks_.IsSmall(block)].Run(panel, a, rows_.data(), packed, pointers);
  }

  const std::vector<Panel> panels;
  const int64_t depth;

 private:
  RowBlocks blocks_;
  std::vector<int64_t> rows_;
  std::vector<Gemm> gemms_;
};

// Divides `items`, each of `blocks` blocks, among threads. A task is a range of one item's
// blocks, unless the work is too little to divide.
class Division {
 public:
  Division(int64_t items, int64_t blocks, int64_t threads)
      : items_(items),
        blocks_(blocks),
        threads_(threads),
        parts_(items >= 4 * threads ? 1 : std::min(blocks, threads / std::gcd(items, threads))) {}

  // Calls work(item, first block, end block, workspace).
  void Run(RunContext& context,
           absl::FunctionRef<void(int64_t, int64_t, int64_t, float*)> work) const {
    const int64_t count = items_ * parts_;
    const int64_t tasks = threads_ == 1 ? 1 : std::min(count, 8 * threads_);
    context.Parallel(tasks, [&](int64_t task, std::byte* workspace) {
      for (int64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) {
        if (context.cancelled()) return;
        const int64_t part = i % parts_;
        work(i / parts_, blocks_ * part / parts_, blocks_ * (part + 1) / parts_,
             reinterpret_cast<float*>(workspace));
      }
    });
  }

 private:
  int64_t items_, blocks_, threads_, parts_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_MATRICES_H_
