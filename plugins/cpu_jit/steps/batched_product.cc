// Matrix products of two computed tensors.

#include "plugins/cpu_jit/steps/matrices.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

Extent BeforeLast(const Extents& list) { return list[list.size() - 2]; }

class BatchedProduct : public StepOf<BatchedProduct> {
 public:
  BatchedProduct(Planner& planner, const Group& group)
      : matrices_(Product(group.shape.Part(0, group.shape.size() - 2))),
        depth_(group.inputs[0].shape.back()),
        columns_(group.shape.back()),
        blocks_(BeforeLast(group.shape), RowBlocks::kMostRows, BeforeLast(group.inputs[0].strides)),
        a_(planner, group.inputs[0], group.shape),
        b_(planner, group.inputs[1], group.shape),
        epilogue_(planner, group, group.shape),
        product_(planner, blocks_.counts(), BakedOrGiven(depth_.extent()),
                 BakedOrGiven(columns_.extent()), blocks_.AreFew() && b_.has_adjacent_columns(),
                 epilogue_.spec()) {}

  void Resize(Sizing& sizing) override {
    sizing.Resize(matrices_, depth_, columns_, blocks_, a_, b_, epilogue_);
    const int64_t size = depth_ * RoundUp(columns_, sizing.machine.lanes());
    division_ = {matrices_ * product_.PanelCount(columns_), blocks_.count(),
                 sizing.ThreadsFor(matrices_ * (blocks_.rows() + 8) * size)};
    sizing.workspace.BookPerThread(4 * product_.PackedSize(depth_, product_.widest()));
  }

  Status Run(RunContext& context) const override {
    const int64_t panels = product_.PanelCount(columns_);
    division_.Run(context, [&](int64_t item, int64_t first, int64_t end, float* packed) {
      const int64_t matrix = item / panels;
      const Panel panel = product_.PanelAt(item % panels, columns_);
      const BlockProduct::Matrix b = {b_.At(context, matrix), b_.strides(), depth_, columns_};
      product_.Pack(panel, b, packed);
      for (int64_t block = first; block < end && !context.cancelled(); ++block) {
        product_.Run(blocks_.Of(block, a_.At(context, matrix)), panel, b, packed,
                     epilogue_.At(context, matrix, blocks_.First(block), panel.first));
      }
    });
    return OkStatus();
  }

 private:
  Size matrices_, depth_, columns_;
  RowBlocks blocks_;
  Matrices a_, b_;
  Epilogue epilogue_;
  BlockProduct product_;
  StackDivision division_;
};

}  // namespace

StepPtr MakeBatchedProduct(Planner& planner, const Group& group) {
  planner.requirements.implementation = "batched_gemm";
  return std::make_unique<BatchedProduct>(planner, group);
}

}  // namespace quern::cpu_jit
