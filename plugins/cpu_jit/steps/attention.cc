// Attention, with the scores of one block of queries and one block of keys at a time, in cache.
//
// Each query keeps a running softmax: the largest score so far, and the sums of its weights and of
// its weighted values, both relative to that score. When a block of keys raises the largest score,
// the sums decay by the exponential of the rise. The division by the weights' sum comes last. So
// memory does not grow with queries times keys, and blocks outside of the band are never visited.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/conversion.h"
#include "plugins/cpu_jit/steps/matrices.h"
#include "plugins/cpu_jit/steps/softmax_totals.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

enum Input { kQueries, kKeys, kValues, kBias, kMask, kShift };

// A multiple of each instruction set's tile height. With 512 keys, the scores take 96 KB.
constexpr int64_t kQueryBlock = 48;

// A block that the band's edge crosses is computed whole, so there narrow ones waste less.
constexpr int64_t kKeyBlock = 512, kKeyBlockInBand = 128;

// Appends terms to an expression; each call returns its term.
class Terms {
 public:
  int Result() { return Add({Function::kResult}); }
  int Operand(int index) { return Add({.function = Function::kOperand, .operand = index}); }
  int Literal(float value) { return Add({.function = Function::kLiteral, .literal = value}); }
  int Apply(Function function, std::array<int, 3> arguments) { return Add({function, arguments}); }

  Expression expression;

 private:
  int Add(const Term& term) {
    expression.terms.push_back(term);
    return static_cast<int>(expression.terms.size()) - 1;
  }
};

constexpr EpilogueSpec::Strides kEachRow = {1, 0}, kEachColumn = {0, 1};

// max(result, operand 0), for each row.
EpilogueSpec RunningMaximum() {
  Terms t;
  t.Apply(Function::kMax, {t.Result(), t.Operand(0)});
  return {t.expression, 1, {kEachRow}};
}

// exp(operand 0 - operand 1).
EpilogueSpec RelativeExp(int64_t stride, EpilogueSpec::Strides x, EpilogueSpec::Strides largest) {
  Terms t;
  t.Apply(Function::kExp, {t.Apply(Function::kSub, {t.Operand(0), t.Operand(1)})});
  return {t.expression, stride, {x, largest}};
}

// result + operand 0 * the row's operand 1.
EpilogueSpec DecayingSum(int64_t stride) {
  Terms t;
  t.Apply(Function::kAdd, {t.Result(), t.Apply(Function::kMul, {t.Operand(0), t.Operand(1)})});
  return {t.expression, stride, {{stride, 1}, kEachRow}};
}

// operand 0 * the row's operand 1.
EpilogueSpec Rescaling(int64_t stride, int64_t output_stride) {
  Terms t;
  t.Apply(Function::kMul, {t.Operand(0), t.Operand(1)});
  return {t.expression, output_stride, {{stride, 1}, kEachRow}};
}

bool Has(const Group& group, Input input) { return group.anchor->input(input) != kNoValue; }

Shape BroadcastStrides(const Operand& operand) {
  Shape strides = operand.strides;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (operand.shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

// All that happens to a product of a query and a key before the softmax, but for the band. `mask`
// is where the mask lies as floats.
Epilogue ScoresEpilogue(Planner& planner, const Group& group, const Shape& scores, int64_t stride,
                        Ref mask) {
  const Attributes& attributes = group.anchor->attributes;
  const float scale = attributes.Float("scale"), cap = attributes.Float("softcap");
  Terms t;
  std::vector<Epilogue::Tensor> operands;
  const auto operand = [&](Input input, Ref start) {
    operands.push_back({start, BroadcastStrides(group.inputs[input])});
    return t.Operand(static_cast<int>(operands.size()) - 1);
  };
  int score = t.Result();
  if (cap != 0) {
    score = t.Apply(Function::kTanh, {t.Apply(Function::kMul, {score, t.Literal(scale / cap)})});
  }
  if (const float factor = cap != 0 ? cap : scale; factor != 1) {
    score = t.Apply(Function::kMul, {score, t.Literal(factor)});
  }
  if (Has(group, kBias)) {
    score = t.Apply(Function::kAdd, {score, operand(kBias, planner.Refer(group.inputs[kBias]))});
  }
  if (Has(group, kMask)) {
    t.Apply(Function::kWhere, {operand(kMask, mask), score, t.Literal(attributes.Float("fill"))});
  }
  return {t.expression, scores, {{}, {0, 0, stride, 1}}, std::move(operands)};
}

// The diagonals, key less query, that a query sees.
struct Band {
  // The first key that query `first` sees, and the end of those that query `last` sees.
  std::pair<int64_t, int64_t> Keys(int64_t first, int64_t last, int64_t count) const {
    const int64_t begin = std::clamp<int64_t>(first + lower, 0, count);
    return {begin, std::clamp<int64_t>(last + upper + 1, begin, count)};
  }

  int64_t lower, upper;
};

int64_t KeyBlockFor(const Group& group, const Band& band, int64_t queries, int64_t keys) {
  const bool has_edge = Has(group, kShift) || band.lower > 1 - queries || band.upper < keys - 1;
  const int64_t blocks = DivideUp(keys, has_edge ? kKeyBlockInBand : kKeyBlock);
  constexpr int64_t kWholePanels = 64;  // On every instruction set.
  return std::min(keys, RoundUp(DivideUp(keys, blocks), kWholePanels));
}

// The kernels for a block of so many keys.
struct KeyBlockKernels {
  int64_t keys;
  BlockProduct scores, weighted_values;
  Kernel<ReduceSpec> largest, total;
  Kernel<ElementwiseSpec> weights;
};

// The running softmax of a block of queries. Each pair has what holds now, and room for the next.
struct Running {
  float* scores;
  std::array<float*, 2> sums;
  std::array<std::array<float, kQueryBlock>, 2> largest = {};
  std::array<float, kQueryBlock> total = {}, decay = {};
  int now = 0;
};

class Attention : public Step {
 public:
  Attention(Planner& planner, const Group& group)
      : heads_(group.shape[1]),
        groups_(group.inputs[kKeys].shape[1]),
        key_count_(group.inputs[kKeys].shape[2]),
        width_(group.shape[3]),
        band_{group.anchor->attributes.Int("lower"), group.anchor->attributes.Int("upper")},
        zero_empty_rows_(group.anchor->attributes.Int("zero_empty_rows") != 0),
        blocks_(group.shape[2], kQueryBlock),
        key_block_(KeyBlockFor(group, band_, blocks_.rows, key_count_)),
        scores_stride_(PaddedStride(key_block_)),
        sums_stride_(PaddedStride(width_)),
        queries_(planner, group.inputs[kQueries], group.shape),
        keys_(planner, group.inputs[kKeys], group.inputs[kKeys].shape),
        values_(planner, group.inputs[kValues], group.inputs[kValues].shape),
        results_(planner, group, group.shape),
        scoring_(ScoresEpilogue(planner, group, {group.shape[0], heads_, blocks_.rows, key_count_},
                                scores_stride_, ConvertMask(planner, group))),
        decay_(planner.KernelFor(ElementwiseSpec{blocks_.largest()},
                                 RelativeExp(0, kEachColumn, kEachColumn))),
        finish_(planner.KernelFor(ElementwiseSpec{width_},
                                  Rescaling(sums_stride_, results_.spec().output_stride))),
        division_(group.shape[0] * groups_, heads_ / groups_ * blocks_.count,
                  planner.ThreadsFor(Product({{group.shape[0] * heads_, blocks_.rows, key_count_,
                                               group.inputs[kKeys].shape[3] + width_}}))) {
    if (Has(group, kShift)) shifts_ = planner.Refer(group.inputs[kShift]);
    for (const int64_t keys : {key_block_, key_count_ % key_block_}) {
      if (keys > 0) kernels_.push_back(KernelsFor(planner, keys, group.inputs[kKeys].shape[3]));
    }
    packed_values_at_ = RoundUp(kernels_[0].scores.packed_size(), 16);
    packed_size_ = packed_values_at_ + RoundUp(kernels_[0].weighted_values.packed_size(), 16);
    planner.BookPerThread(4 * packed_size_ * DivideUp(key_count_, key_block_));
    scores_at_ = planner.BookPerThread(4 * blocks_.largest() * scores_stride_) / 4;
    for (int64_t& at : sums_at_)
      at = planner.BookPerThread(4 * blocks_.largest() * sums_stride_) / 4;
    totals_at_ = planner.BookPerThread(SoftmaxTotals::Bytes(blocks_.largest(), width_)) / 4;
  }

  Status Run(RunContext& context) const override {
    if (mask_conversion_) QUERN_TRY(mask_conversion_->Run(context));
    division_.Run(context, [&](int64_t group, int64_t first, int64_t end, float* workspace) {
      const int64_t shift = shifts_ ? context.At<int32_t>(*shifts_)[group / groups_] : 0;
      const Band band = {band_.lower + shift, band_.upper + shift};
      Pack(context, group, band, workspace);
      for (int64_t i = first; i < end && !context.cancelled(); ++i) {
        // From both ends in turn, as under a causal band later queries see more keys.
        const int64_t turn = i % blocks_.count;
        const int64_t block = turn % 2 == 0 ? turn / 2 : blocks_.count - 1 - turn / 2;
        Attend(context, group * (heads_ / groups_) + i / blocks_.count, block, band, workspace);
      }
    });
    return OkStatus();
  }

 private:
  // Kernels read only floats.
  Ref ConvertMask(Planner& planner, const Group& group) {
    if (!Has(group, kMask)) return {};
    const int64_t count = Product(group.inputs[kMask].shape);
    const Ref floats = planner.BookShared(4 * count);
    mask_conversion_.emplace(Type::kBool, planner.Refer(group.inputs[kMask]), Type::kFloat32,
                             floats, count);
    return floats;
  }

  KeyBlockKernels KernelsFor(Planner& planner, int64_t keys, int64_t depth) const {
    const auto along_rows = [&](ReduceSpec::Kind kind, const EpilogueSpec& epilogue) {
      return planner.KernelFor(ReduceSpec{kind, keys, 1, 0, scores_stride_}, epilogue);
    };
    return {.keys = keys,
            .scores = {planner, blocks_, queries_.strides().row, depth, keys, scoring_.spec()},
            .weighted_values = {planner, blocks_, scores_stride_, keys, width_,
                                DecayingSum(sums_stride_)},
            .largest = along_rows(ReduceSpec::kMax, RunningMaximum()),
            .total = along_rows(ReduceSpec::kSum, DecayingSum(1)),
            .weights = planner.KernelFor(
                ElementwiseSpec{keys}, RelativeExp(scores_stride_, {scores_stride_, 1}, kEachRow))};
  }

  // Calls visit(kernels, first key, packed keys, packed values) for each block that meets a range.
  template <typename Visit>
  void ForEachKeyBlock(std::pair<int64_t, int64_t> range, float* workspace, Visit visit) const {
    if (range.first == range.second) return;
    for (int64_t block = range.first / key_block_; block * key_block_ < range.second; ++block) {
      float* packed = workspace + block * packed_size_;
      visit(kernels_[(block + 1) * key_block_ > key_count_], block * key_block_, packed,
            packed + packed_values_at_);
    }
  }

  void Pack(const RunContext& context, int64_t group, const Band& band, float* workspace) const {
    const auto pack = [](const BlockProduct& product, const float* matrix, MatrixStrides strides,
                         float* packed) {
      for (const Panel& panel : product.panels) {
        PackPanel(panel, matrix, strides, product.depth, packed + panel.first * product.depth);
      }
    };
    const MatrixStrides k = keys_.strides(), v = values_.strides();
    ForEachKeyBlock(
        band.Keys(0, blocks_.rows - 1, key_count_), workspace,
        [&](const KeyBlockKernels& kernels, int64_t key, float* keys, float* values) {
          pack(kernels.scores, keys_.At(context, group) + key * k.row, {k.column, k.row}, keys);
          pack(kernels.weighted_values, values_.At(context, group) + key * v.row, v, values);
        });
  }

  void Attend(const RunContext& context, int64_t head, int64_t block, const Band& band,
              float* workspace) const {
    const int64_t query = blocks_.First(block), rows = blocks_.First(block + 1) - query;
    const float* queries = queries_.At(context, head) + query * queries_.strides().row;
    Running running = {workspace + scores_at_, {workspace + sums_at_[0], workspace + sums_at_[1]}};
    // Not -infinity, so that a hidden key's weight is 0 rather than NaN.
    running.largest[0].fill(std::numeric_limits<float>::lowest());
    std::fill_n(running.sums[0], rows * sums_stride_, 0);
    SoftmaxTotals totals(workspace + totals_at_);

    ForEachKeyBlock(
        band.Keys(query, query + rows - 1, key_count_), workspace,
        [&](const KeyBlockKernels& kernels, int64_t key, const float* keys, const float* values) {
          const EpiloguePointers scores = {running.scores,
                                           scoring_.At(context, head, query, key).operands};
          for (const Panel& panel : kernels.scores.panels) {
            kernels.scores.Run(block, panel, queries, keys + panel.first * kernels.scores.depth,
                               scoring_.Offset(scores, 0, panel.first));
          }
          HideOutside({band.lower + query - key, band.upper + query - key}, rows, kernels.keys,
                      running.scores);
          Accumulate(kernels, block, rows, values, running);
          totals.AfterBlock(SumsOf(rows, running));
        });
    totals.Finish(SumsOf(rows, running));
    Finish(rows, running, results_.At(context, head, query).output);
  }

  void HideOutside(const Band& band, int64_t rows, int64_t keys, float* scores) const {
    constexpr float kHidden = -std::numeric_limits<float>::infinity();
    for (int64_t row = 0; row < rows; ++row, scores += scores_stride_) {
      const auto [begin, end] = band.Keys(row, row, keys);
      std::fill(scores, scores + begin, kHidden);
      std::fill(scores + end, scores + keys, kHidden);
    }
  }

  void Accumulate(const KeyBlockKernels& kernels, int64_t block, int64_t rows, const float* values,
                  Running& running) const {
    auto& [scores, sums, largest, total, decay, now] = running;
    const int next = 1 - now;
    kernels.largest({{largest[next].data(), {largest[now].data()}}, scores, rows, 0});
    decay_({{decay.data(), {largest[now].data(), largest[next].data()}}, 1});
    kernels.weights({{scores, {scores, largest[next].data()}}, rows});
    kernels.total({{total.data(), {total.data(), decay.data()}}, scores, rows, 0});
    for (const Panel& panel : kernels.weighted_values.panels) {
      kernels.weighted_values.Run(
          block, panel, scores, values + panel.first * kernels.keys,
          {sums[next] + panel.first, {sums[now] + panel.first, decay.data()}});
    }
    now = next;
  }

  SoftmaxTotals::Sums SumsOf(int64_t rows, Running& running) const {
    const int now = running.now;
    return {rows,
            width_,
            sums_stride_,
            running.sums[now],
            running.total.data(),
            running.largest[now].data()};
  }

  void Finish(int64_t rows, Running& running, float* results) const {
    float* sums = running.sums[running.now];
    for (int64_t row = 0; row < rows; ++row) {
      float& total = running.total[row];
      if (total == 0 && zero_empty_rows_) {
        std::fill_n(sums + row * sums_stride_, width_, 0);
      } else {
        total = 1 / total;
      }
    }
    finish_({{results, {sums, running.total.data()}}, rows});
  }

  int64_t heads_, groups_, key_count_, width_;
  Band band_;
  bool zero_empty_rows_;
  RowBlocks blocks_;
  int64_t key_block_, scores_stride_, sums_stride_;
  Matrices queries_, keys_, values_;
  std::optional<Ref> shifts_;
  std::optional<Conversion> mask_conversion_;
  Epilogue results_, scoring_;
  Kernel<ElementwiseSpec> decay_, finish_;
  std::vector<KeyBlockKernels> kernels_;  // For a whole block, and for the last if it is shorter.
  Division division_;

  // In a thread's workspace, in floats. Each block's packed keys and values come first.
  int64_t packed_size_ = 0, packed_values_at_ = 0, scores_at_ = 0;
  std::array<int64_t, 2> sums_at_ = {};
  int64_t totals_at_ = 0;
};

}  // namespace

StepPtr MakeAttention(Planner& planner, const Group& group) {
  planner.requirements.implementation = "attention";
  return std::make_unique<Attention>(planner, group);
}

}  // namespace quern::cpu_jit
