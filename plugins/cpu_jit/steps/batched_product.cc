// Matrix products of two computed tensors.

#include <span>

#include "plugins/cpu_jit/steps/matrices.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

int64_t RowsOf(const Group& group) { return group.shape[group.shape.size() - 2]; }
int64_t MatricesOf(const Group& group) {
  return Product(std::span(group.shape).first(group.shape.size() - 2));
}

class BatchedProduct : public Step {
 public:
  BatchedProduct(Planner& planner, const Group& group)
      : blocks_(RowsOf(group), 96),
        a_(planner, group.inputs[0], group.shape),
        b_(planner, group.inputs[1], group.shape),
        epilogue_(planner, group, group.shape),
        product_(planner, blocks_, a_.strides().row, group.inputs[0].shape.back(),
                 group.shape.back(), epilogue_.spec()),
        division_(
            MatricesOf(group) * std::ssize(product_.panels), blocks_.count,
            planner.ThreadsFor(MatricesOf(group) * (blocks_.rows + 8) * product_.packed_size())) {
    planner.BookPerThread(4 * product_.depth * product_.panels[0].width);
  }

  Status Run(RunContext& context) const override {
    division_.Run(context, [&](int64_t item, int64_t first, int64_t end, float* packed) {
      const int64_t matrix = item / std::ssize(product_.panels);
      const Panel& panel = product_.panels[item % product_.panels.size()];
      PackPanel(panel, b_.At(context, matrix), b_.strides(), product_.depth, packed);
      for (int64_t block = first; block < end && !context.cancelled(); ++block) {
        const int64_t row = blocks_.First(block);
        product_.Run(block, panel, a_.At(context, matrix) + row * a_.strides().row, packed,
                     epilogue_.At(context, matrix, row, panel.first));
      }
    });
    return OkStatus();
  }

 private:
  RowBlocks blocks_;
  Matrices a_, b_;
  Epilogue epilogue_;
  BlockProduct product_;
  Division division_;
};

}  // namespace

StepPtr MakeBatchedProduct(Planner& planner, const Group& group) {
  planner.requirements.implementation = "batched_gemm";
  return std::make_unique<BatchedProduct>(planner, group);
}

}  // namespace quern::cpu_jit
