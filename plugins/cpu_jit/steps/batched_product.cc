// Matrix products of two computed tensors, and attention, which is two of them around a softmax.

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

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

// A product whose B is packed at each run.
class PackingProduct {
 public:
  PackingProduct(Planner& planner, const Group& group, const RowBlocks& blocks, int64_t a_stride,
                 std::optional<int64_t> local_stride)
      : epilogue(planner, group, group.shape, local_stride),
        panels(SplitIntoPanels(planner.machine().isa, group.shape.back(), planner.lanes())),
        depth(group.inputs[0].shape.back()),
        blocks_(blocks),
        b_(planner, group.inputs[1], group.shape),
        rows_(EvenRows(blocks.largest(), a_stride)) {
    for (const int64_t rows : {blocks.largest(), blocks.rows / blocks.count}) {
      gemms_.emplace_back(planner, Gemm::Problem{rows, group.shape.back(), depth}, epilogue.spec());
    }
  }

  int64_t packed_size() const { return (panels.back().first + panels.back().width) * depth; }

  void Pack(const RunContext& context, int64_t matrix, const Panel& panel, float* packed) const {
    PackPanel(panel, b_.At(context, matrix), b_.strides(), depth, packed);
  }

  // `a` and `pointers` are at the block's first row.
  void Run(int64_t block, const Panel& panel, const float* a, const float* packed,
           const EpiloguePointers& pointers) const {
    gemms_[blocks_.IsSmall(block)].Run(panel, a, rows_.data(), packed,
                                       epilogue.Offset(pointers, 0, panel.first));
  }

  const Epilogue epilogue;
  const std::vector<Panel> panels;
  const int64_t depth;

 private:
  RowBlocks blocks_;
  Matrices b_;
  std::vector<int64_t> rows_;
  std::vector<Gemm> gemms_;
};

int64_t RowsOf(const Group& group) { return group.shape[group.shape.size() - 2]; }
int64_t MatricesOf(const Group& group) {
  return Product(std::span(group.shape).first(group.shape.size() - 2));
}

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
        const int64_t part = i % parts_;
        work(i / parts_, blocks_ * part / parts_, blocks_ * (part + 1) / parts_,
             reinterpret_cast<float*>(workspace));
      }
    });
  }

 private:
  int64_t items_, blocks_, threads_, parts_;
};

class BatchedProduct : public Step {
 public:
  BatchedProduct(Planner& planner, const Group& group)
      : blocks_(RowsOf(group), 96),
        a_(planner, group.inputs[0], group.shape),
        product_(planner, group, blocks_, a_.strides().row, std::nullopt),
        division_(
            MatricesOf(group) * std::ssize(product_.panels), blocks_.count,
            planner.ThreadsFor(MatricesOf(group) * (blocks_.rows + 8) * product_.packed_size())) {
    planner.BookPerThread(4 * product_.depth * product_.panels[0].width);
  }

  Status Run(RunContext& context) const override {
    division_.Run(context, [&](int64_t item, int64_t first, int64_t end, float* packed) {
      const int64_t matrix = item / std::ssize(product_.panels);
      const Panel& panel = product_.panels[item % product_.panels.size()];
      product_.Pack(context, matrix, panel, packed);
      for (int64_t block = first; block < end; ++block) {
        const int64_t row = blocks_.First(block);
        product_.Run(block, panel, a_.At(context, matrix) + row * a_.strides().row, packed,
                     product_.epilogue.At(context, matrix, row));
      }
    });
    return OkStatus();
  }

 private:
  RowBlocks blocks_;
  Matrices a_;
  PackingProduct product_;
  Division division_;
};

// The scores exist only for one block of queries at a time, in cache.
class Attention : public Step {
 public:
  Attention(Planner& planner, const Group& scores, const Group& softmax, const Group& mixture)
      : blocks_(RowsOf(scores), 48),
        stride_(PaddedStride(scores.shape.back())),
        queries_(planner, scores.inputs[0], scores.shape),
        scores_(planner, scores, blocks_, queries_.strides().row, stride_),
        weighting_(planner, softmax, softmax.shape, stride_),
        softmax_(
            planner.KernelFor(ReduceSpec{ReduceSpec::kSoftmax, scores.shape.back(), 1, 0, stride_},
                              weighting_.spec())),
        mixture_(planner, mixture, blocks_, stride_, std::nullopt),
        division_(MatricesOf(scores), blocks_.count,
                  planner.ThreadsFor(MatricesOf(scores) * blocks_.rows *
                                     (scores_.packed_size() + mixture_.packed_size()))) {
    planner.BookPerThread(4 * scores_.packed_size());
    values_at_ = planner.BookPerThread(4 * mixture_.packed_size()) / 4;
    scores_at_ = planner.BookPerThread(4 * blocks_.largest() * stride_) / 4;
  }

  Status Run(RunContext& context) const override {
    division_.Run(context, [&](int64_t head, int64_t first, int64_t end, float* workspace) {
      PackAll(context, scores_, head, workspace);
      PackAll(context, mixture_, head, workspace + values_at_);
      float* scores = workspace + scores_at_;
      for (int64_t block = first; block < end; ++block) {
        const int64_t row = blocks_.First(block);
        const auto local = [&](const Epilogue& epilogue) {
          return EpiloguePointers{scores, epilogue.At(context, head, row).operands};
        };
        RunAll(scores_, block, queries_.At(context, head) + row * queries_.strides().row, workspace,
               local(scores_.epilogue));
        softmax_({local(weighting_), scores, blocks_.First(block + 1) - row, 0});
        RunAll(mixture_, block, scores, workspace + values_at_,
               mixture_.epilogue.At(context, head, row));
      }
    });
    return OkStatus();
  }

 private:
  static void PackAll(const RunContext& context, const PackingProduct& product, int64_t head,
                      float* packed) {
    for (const Panel& panel : product.panels) {
      product.Pack(context, head, panel, packed + panel.first * product.depth);
    }
  }

  static void RunAll(const PackingProduct& product, int64_t block, const float* a,
                     const float* packed, const EpiloguePointers& pointers) {
    for (const Panel& panel : product.panels) {
      product.Run(block, panel, a, packed + panel.first * product.depth, pointers);
    }
  }

  RowBlocks blocks_;
  int64_t stride_;  // Of the scores' rows.
  Matrices queries_;
  PackingProduct scores_;
  Epilogue weighting_;
  Kernel<ReduceSpec> softmax_;
  PackingProduct mixture_;
  Division division_;
  int64_t values_at_ = 0, scores_at_ = 0;  // In floats; the keys come first.
};

}  // namespace

StepPtr MakeBatchedProduct(Planner& planner, const Group& group) {
  planner.requirements.implementation = "batched_gemm";
  return std::make_unique<BatchedProduct>(planner, group);
}

StepPtr MakeAttention(Planner& planner, const Group& scores, const Group& softmax,
                      const Group& mixture) {
  planner.requirements.implementation = "attention";
  return std::make_unique<Attention>(planner, scores, softmax, mixture);
}

}  // namespace quern::cpu_jit
