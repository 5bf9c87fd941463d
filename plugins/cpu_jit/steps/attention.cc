// Attention, with the scores of one block of queries and one block of keys at a time, in cache.
//
// Each query keeps a running softmax: the largest score so far, and the sums of its weights and of
// its weighted values, both relative to that score. When a block of keys raises the largest score,
// the sums decay by the exponential of the rise. The division by the weights' sum comes last. So
// memory does not grow with queries times keys, and blocks outside of the band are never visited.
//
// Keys and values are packed for the GEMM kernels, unless there are too few queries to repay that,
// as in a decoder. Then they are read where they lie, and the scores are dot products.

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
static_assert(kKeyBlock <= BlockProduct::kMostRoundedDepth);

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

constexpr EpilogueSpec::Layout kEachRow = {1, 0}, kEachColumn = {0, 1};

// exp(operand 0 - operand 1).
EpilogueSpec RelativeExp() {
  Terms t;
  t.Apply(Function::kExp, {t.Apply(Function::kSub, {t.Operand(0), t.Operand(1)})});
  return {t.expression, 0, {kEachColumn, kEachColumn}};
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

// All that happens to a product of a query and a key before the softmax, but for the band. `mask`
// is where the mask lies as floats.
Epilogue ScoresEpilogue(Planner& planner, const Group& group, const Extents& scores, int64_t stride,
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
  return {t.expression, scores, {{}, Extents{0, 0, stride, 1}}, std::move(operands)};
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

int64_t KeyBlockFor(const Band& band, bool is_shifted, int64_t queries, int64_t keys) {
  const bool has_edge = is_shifted || band.lower > 1 - queries || band.upper < keys - 1;
  const int64_t blocks = DivideUp(keys, has_edge ? kKeyBlockInBand : kKeyBlock);
  constexpr int64_t kWholePanels = 64;  // On every instruction set.
  return std::min(keys, RoundUp(DivideUp(keys, blocks), kWholePanels));
}

// The kernels for a block of keys.
struct KeyBlockKernels {
  std::optional<BlockProduct> scores;
  Kernel<ElementwiseSpec> scoring;  // Without those: from dot products to scores.
  BlockProduct weighted_values;
};

// A block of one group's keys and values.
struct KeyBlock {
  const KeyBlockKernels& kernels;
  int64_t first;
  BlockProduct::Matrix keys, values;  // The keys are columns.
  float *packed_keys, *packed_values;
};

// The running softmax of a block of queries. Each pair has what holds now, and room for the next.
struct Running {
  float* scores;
  std::array<float*, 2> sums;
  float* converted;  // Room for the queries, and then for the weights.
  std::array<std::array<float, kQueryBlock>, 2> largest = {};
  std::array<float, kQueryBlock> total = {}, decay = {};
  int now = 0;
};

class Attention : public StepOf<Attention> {
 public:
  [[gnu::cold]] Attention(Planner& planner, const Group& group)
      : batch_(group.shape[0]),
        heads_(group.shape[1]),
        groups_(group.inputs[kKeys].shape[1]),
        key_count_(group.inputs[kKeys].shape[2]),
        lower_(group.anchor->attributes.ExtentOf("lower")),
        upper_(group.anchor->attributes.ExtentOf("upper")),
        depth_(group.inputs[kKeys].shape[3]),
        width_(group.shape[3]),
        zero_empty_rows_(group.anchor->attributes.Int("zero_empty_rows") != 0),
        keys_vary_(key_count_.extent().varies()),
        blocks_(group.shape[2], kQueryBlock, group.inputs[kQueries].strides[2]),
        key_block_(KeyBlockFor({lower_, upper_}, Has(group, kShift), blocks_.rows(), key_count_)),
        scores_stride_(PaddedStride(keys_vary_ ? kKeyBlock : key_block_)),
        sums_stride_(PaddedStride(width_)),
        score_rows_(EvenRows(kQueryBlock, scores_stride_)),
        queries_(planner, group.inputs[kQueries], group.shape),
        keys_(planner, group.inputs[kKeys], group.inputs[kKeys].shape),
        values_(planner, group.inputs[kValues], group.inputs[kValues].shape),
        results_(planner, group, group.shape),
        scoring_(ScoresEpilogue(
            planner, group, {group.shape[0], group.shape[1], group.shape[2], key_count_.extent()},
            scores_stride_, ConvertMask(planner, group))),
        exponentials_(planner.KernelFor(ExponentialsSpec{scores_stride_})),
        finish_(planner.KernelFor(ElementwiseSpec{width_},
                                  Rescaling(sums_stride_, results_.spec().output_stride))) {
    if (Has(group, kShift)) shifts_ = planner.Refer(group.inputs[kShift]);
    const RowCounts rows = blocks_.counts();
    decay_ = planner.KernelFor(ElementwiseSpec{rows.varies ? kGiven : rows.usual}, RelativeExp());
    const bool in_place = blocks_.AreFew(heads_ / groups_);
    if (in_place && keys_.has_adjacent_columns()) {
      dots_ = planner.KernelFor(ReduceSpec{ReduceSpec::kDot, depth_, 1, 0, kGiven},
                                {.output_stride = 1});
    }
    kernels_.push_back(KernelsFor(planner, keys_vary_ ? kGiven : key_block_, in_place));
    if (!keys_vary_ && key_count_ % key_block_ > 0) {
      kernels_.push_back(KernelsFor(planner, key_count_ % key_block_, in_place));
    }
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(batch_, heads_, groups_, key_count_, lower_, upper_, blocks_, queries_, keys_,
                  values_, results_, scoring_);
    if (mask_conversion_) sizing.Resize(*mask_conversion_);
    if (keys_vary_) {
      key_block_ = KeyBlockFor({lower_, upper_}, shifts_.has_value(), blocks_.rows(), key_count_);
    }
    // With fewer queries than this, the time goes to reading the keys and values.
    const int64_t queries = std::max<int64_t>(blocks_.rows(), 8);
    division_ = {
        batch_ * groups_, heads_ / groups_ * blocks_.count(),
        sizing.ThreadsFor(Product({{batch_ * heads_, queries, key_count_, depth_ + width_}}))};

    // A head's rows are short and lie far apart, which hides them from the processor's prefetching.
    // Long sequences use each row so often that its first load does not matter.
    constexpr int64_t kMostPrefetchedRows = 160;
    const int64_t floats = batch_ * heads_ * (blocks_.rows() + key_count_) * (depth_ + width_);
    prefetches_ = !dots_ && std::max<int64_t>(blocks_.rows(), key_count_) <= kMostPrefetchedRows &&
                  4 * floats > sizing.machine.l2_bytes;

    const KeyBlockKernels& kernels = kernels_[0];
    packed_values_at_ =
        RoundUp(kernels.scores ? kernels.scores->PackedSize(depth_, key_block_) : 0, 16);
    packed_size_ =
        packed_values_at_ + RoundUp(kernels.weighted_values.PackedSize(key_block_, width_), 16);
    const auto book = [&](int64_t floats) {
      return sizing.workspace.BookPerThread(4 * floats) / 4;
    };
    book(packed_size_ * DivideUp(key_count_, key_block_));
    scores_at_ = book(blocks_.largest() * scores_stride_);
    for (int64_t& at : sums_at_) at = book(blocks_.largest() * sums_stride_);
    converted_at_ = book(std::max(kernels.scores ? kernels.scores->RoomFor(blocks_.largest()) : 0,
                                  kernels.weighted_values.RoomFor(blocks_.largest())));
    totals_at_ = book(SoftmaxTotals::Bytes(blocks_.largest(), width_) / 4);
  }

  Status Run(RunContext& context) const override {
    if (mask_conversion_) QUERN_TRY(mask_conversion_->Run(context));
    division_.Run(context, [&](int64_t group, int64_t first, int64_t end, float* workspace) {
      const int64_t shift = shifts_ ? context.At<int32_t>(*shifts_)[group / groups_] : 0;
      const Band band = {lower_ + shift, upper_ + shift};
      ForEachKeyBlock(context, group, band.Keys(0, blocks_.rows() - 1, key_count_), workspace,
                      Pack);
      Prefetcher next;
      if (prefetches_ && group + 1 < batch_ * groups_) AddPrefetches(context, group + 1, next);
      for (int64_t i = first, blocks = blocks_.count(); i < end && !context.cancelled(); ++i) {
        // From both ends in turn, as under a causal band later queries see more keys.
        const int64_t turn = i % blocks;
        const int64_t block = turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2;
        next.Issue(end - i);
        Attend(context, group, group * (heads_ / groups_) + i / blocks, block, band, workspace);
      }
    });
    return OkStatus();
  }

 private:
  // Kernels read only floats.
  Ref ConvertMask(Planner& planner, const Group& group) {
    if (!Has(group, kMask)) return {};
    const Extent count = Product(group.inputs[kMask].shape);
    const Ref floats = planner.BookShared(4 * count);
    mask_conversion_.emplace(planner.machine().isa, Type::kBool, planner.Refer(group.inputs[kMask]),
                             Type::kFloat32, floats, count);
    return floats;
  }

  KeyBlockKernels KernelsFor(Planner& planner, int64_t keys, bool in_place) const {
    KeyBlockKernels kernels = {
        .scores = {},
        .scoring = {},
        .weighted_values = {planner, blocks_.counts(), keys, width_,
                            in_place && values_.has_adjacent_columns(), DecayingSum(sums_stride_),
                            /*may_round=*/true}};
    if (dots_) {
      kernels.scoring = planner.KernelFor(ElementwiseSpec{keys, scores_stride_}, scoring_.spec());
    } else {
      kernels.scores.emplace(planner, blocks_.counts(), depth_, keys,
                             in_place && keys_.has_adjacent_rows(), scoring_.spec(),
                             /*may_round=*/true);
    }
    return kernels;
  }

  // Calls visit(block) for each of a group's that meets a range.
  template <typename Visit>
  void ForEachKeyBlock(const RunContext& context, int64_t group, std::pair<int64_t, int64_t> range,
                       float* workspace, Visit visit) const {
    if (range.first == range.second) return;
    const MatrixStrides k = keys_.strides(), v = values_.strides();
    for (int64_t block = range.first / key_block_; block * key_block_ < range.second; ++block) {
      const int64_t first = block * key_block_, count = std::min(key_block_, key_count_ - first);
      float* packed = workspace + block * packed_size_;
      visit(KeyBlock{count < key_block_ ? kernels_.back() : kernels_[0],
                     first,
                     {keys_.At(context, group) + first * k.row, {k.column, k.row}, depth_, count},
                     {values_.At(context, group) + first * v.row, v, count, width_},
                     packed,
                     packed + packed_values_at_});
    }
  }

  void AddPrefetches(const RunContext& context, int64_t group, Prefetcher& prefetcher) const {
    const auto add = [&](const Matrices& x, int64_t matrix, int64_t rows, int64_t columns) {
      if (x.has_adjacent_columns())
        prefetcher.Add(x.At(context, matrix), rows, x.strides().row, columns);
    };
    const int64_t head = group * (heads_ / groups_);
    add(keys_, group, key_count_, depth_);
    add(values_, group, key_count_, width_);
    add(queries_, head, blocks_.rows(), depth_);
    results_.AddPrefetches(results_.At(context, head, 0), blocks_.rows(), width_, prefetcher);
  }

  static void Pack(const KeyBlock& block) {
    const auto pack = [](const BlockProduct& product, const BlockProduct::Matrix& b,
                         float* packed) {
      product.ForEachPanel(
          b, [&](const Panel& panel, int64_t at) { product.Pack(panel, b, packed + at); });
    };
    if (block.kernels.scores) pack(*block.kernels.scores, block.keys, block.packed_keys);
    pack(block.kernels.weighted_values, block.values, block.packed_values);
  }

  void Attend(const RunContext& context, int64_t group, int64_t head, int64_t block,
              const Band& band, float* workspace) const {
    const Gemm::Rows queries = blocks_.Of(block, queries_.At(context, head));
    const int64_t query = blocks_.First(block), rows = queries.count;
    Running running = {workspace + scores_at_,
                       {workspace + sums_at_[0], workspace + sums_at_[1]},
                       workspace + converted_at_};
    // Not -infinity, so that a hidden key's weight is 0 rather than NaN.
    running.largest[0].fill(std::numeric_limits<float>::lowest());
    std::fill_n(running.sums[0], rows * sums_stride_, 0);
    SoftmaxTotals totals(workspace + totals_at_);

    const auto attend = [&](const KeyBlock& keys) {
      EpiloguePointers scores = scoring_.At(context, head, query, keys.first);
      scores.output = running.scores;
      Score(queries, keys, scores, running.converted);
      HideOutside({band.lower + query - keys.first, band.upper + query - keys.first}, rows,
                  keys.keys.columns, running.scores);
      Accumulate(keys, rows, running);
      totals.AfterBlock(SumsOf(rows, running));
    };
    ForEachKeyBlock(context, group, band.Keys(query, query + rows - 1, key_count_), workspace,
                    attend);
    totals.Finish(SumsOf(rows, running));
    Finish(rows, running, static_cast<float*>(results_.At(context, head, query).output));
  }

  void Score(const Gemm::Rows& queries, const KeyBlock& block, const EpiloguePointers& scores,
             float* room) const {
    const BlockProduct::Matrix& keys = block.keys;
    if (const std::optional<BlockProduct>& product = block.kernels.scores) {
      const Gemm::Rows rows = product->Convert(queries, depth_, room);
      return product->ForEachPanel(keys, [&](const Panel& panel, int64_t at) {
        product->Run(rows, panel, keys, block.packed_keys + at,
                     scoring_.Offset(scores, 0, panel.first));
      });
    }
    auto* products = static_cast<float*>(scores.output);
    for (int64_t row = 0; row < queries.count; ++row) {
      (*dots_)({.pointers = {products + row * scores_stride_, {}},
                .input = keys.start,
                .rows = keys.columns,
                .stride_bytes = 4 * keys.strides.column,
                .factors = static_cast<const float*>(queries.start) + queries.offsets[row] / 4});
    }
    block.kernels.scoring({scores, queries.count, keys.columns, products});
  }

  void HideOutside(const Band& band, int64_t rows, int64_t keys, float* scores) const {
    constexpr float kHidden = -std::numeric_limits<float>::infinity();
    if (band.lower <= 1 - rows && band.upper >= keys - 1) return;
    for (int64_t row = 0; row < rows; ++row, scores += scores_stride_) {
      const auto [begin, end] = band.Keys(row, row, keys);
      std::fill(scores, scores + begin, kHidden);
      std::fill(scores + end, scores + keys, kHidden);
    }
  }

  void Accumulate(const KeyBlock& block, int64_t rows, Running& running) const {
    auto& [scores, sums, converted, largest, total, decay, now] = running;
    const KeyBlockKernels& kernels = block.kernels;
    const int64_t keys = block.keys.columns;
    const int next = 1 - now;
    std::array<float, kQueryBlock> added;
    exponentials_({scores, rows, keys, largest[now].data(), largest[next].data(), added.data()});
    decay_({{decay.data(), {largest[now].data(), largest[next].data()}}, 1, rows});
    for (int64_t row = 0; row < rows; ++row) total[row] = total[row] * decay[row] + added[row];
    const Gemm::Rows weights =
        kernels.weighted_values.Convert({scores, score_rows_.data(), rows}, keys, converted);
    kernels.weighted_values.ForEachPanel(block.values, [&](const Panel& panel, int64_t at) {
      kernels.weighted_values.Run(weights, panel, block.values, block.packed_values + at,
                                  {running.sums[next] + panel.first,
                                   {running.sums[1 - next] + panel.first, running.decay.data()}});
    });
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
    const RowBytes row_bytes = {results_.row_bytes()[0], 4 * sums_stride_, 4};
    finish_({{results, {sums, running.total.data()}, &row_bytes}, rows});
  }

  Size batch_, heads_, groups_, key_count_, lower_, upper_;
  int64_t depth_, width_;  // Of a key, and of a value.
  bool zero_empty_rows_, keys_vary_;
  RowBlocks blocks_;
  int64_t key_block_, scores_stride_, sums_stride_;
  std::vector<int64_t> score_rows_;
  Matrices queries_, keys_, values_;
  std::optional<Ref> shifts_;
  std::optional<Conversion> mask_conversion_;
  Epilogue results_, scoring_;
  Kernel<ExponentialsSpec> exponentials_;
  Kernel<ElementwiseSpec> decay_, finish_;
  std::optional<Kernel<ReduceSpec>> dots_;

  // For a whole block, and for the last if it is shorter and the first does not take any count.
  std::vector<KeyBlockKernels> kernels_;
  StackDivision division_;
  bool prefetches_ = false;  // The next group, while this one is computed.

  // In a thread's workspace, in floats. Each block's packed keys and values come first.
  int64_t packed_size_ = 0, packed_values_at_ = 0, scores_at_ = 0;
  std::array<int64_t, 2> sums_at_ = {};
  int64_t converted_at_ = 0, totals_at_ = 0;
};

}  // namespace

StepPtr MakeAttention(Planner& planner, const Group& group) {
  planner.requirements.implementation = "attention";
  return std::make_unique<Attention>(planner, group);
}

}  // namespace quern::cpu_jit
