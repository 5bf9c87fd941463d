// A layer's weights, packed, with the kernels that multiply rows of activations by them. This is
// all that differs between the types of weights, and between the instructions that multiply them:
// steps divide the work and find the rows in the same way for each.
//
// A product is made in two stages, since how it wants its input laid out decides what its rows are.
// After the second, all copies of its step share it.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_WEIGHT_PRODUCT_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_WEIGHT_PRODUCT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/ir/window.h"
#include "plugins/common/fusion.h"
#include "plugins/cpu_jit/steps/copy.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

class WeightProduct {
 public:
  // A convolution, or a matrix product seen as a pointwise one.
  struct Layer {
    const Group& group;
    const Window& window;
  };

  // How the kernels want the input.
  struct Layout {
    int64_t element_bytes;  // Of the tensor.
    int64_t group_bytes;    // Of a pixel's channels in one group, in a copy.
    bool must_copy = false;
    bool may_join_taps = true;
    int64_t slack_bytes = 0;  // What they may read after a copy.
  };

  struct Work {
    RowCounts rows;
    int64_t most_rows;  // Of any task.
    int64_t taps = 1;
    int64_t depth;  // In channels. Joined taps make it a multiple of a group's.
    bool prefetch_weights = false, prefetch_pages = false, prefetch_output = false;  // See Gemm.
  };

  // Some rows times some panels of one group.
  struct Task {
    const RunContext& context;
    std::byte* workspace;  // The thread's.
    Gemm::Rows rows;       // At the group's channels.
    int64_t group;
    std::span<const Panel> panels;
    const Epilogue& epilogue;
    EpiloguePointers pointers;  // At the group's first column.
  };

  virtual ~WeightProduct() = default;

  virtual Layout layout() const = 0;
  virtual const std::vector<Panel>& panels() const = 0;  // Of each group.
  virtual int64_t bytes() const = 0;                     // Of the packed weights.

  // As many multiply-adds of floats as take the time of one row.
  virtual int64_t multiply_adds() const { return bytes() / 4; }

  // The second stage.
  virtual void Generate(Planner& planner, const Work& work, const EpilogueSpec& epilogue) = 0;

  // Above 1 only if Run obeys Gemm::SumPart, and its output is of floats.
  virtual int64_t most_sum_parts() const { return 1; }

  // Once in each run, before the rest.
  virtual void Prepare(RunContext& context) const = 0;

  // Both write pixels of a copy of the input.
  virtual void Copy(std::byte* to, const std::byte* from, MatrixStrides strides,
                    int64_t pixels) const = 0;
  virtual void Pad(const RunContext& context, std::byte* to, int64_t pixels) const = 0;

  virtual void Run(const Task& task) const = 0;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PRODUCTS_WEIGHT_PRODUCT_H_
