// The parts of a step that multiplies stacks of computed matrices, and so packs them as it runs.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_MATRICES_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_MATRICES_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/steps/bfloat16_gemm.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"

namespace quern::cpu_jit {

// One matrix of an operand for each of the result's.
class Matrices {
 public:
  Matrices(Planner& planner, const Operand& operand, const Extents& result)
      : start_(planner.Refer(operand)),
        batch_(result.Part(0, result.size() - 2)),
        strides_(BroadcastStrides(operand)) {}

  void Resize(Sizing& sizing) { sizing.Resize(batch_, strides_); }

  const float* At(const RunContext& context, int64_t matrix) const {
    return context.At<float>(start_) + OffsetOf(matrix, batch_, strides_);
  }
  MatrixStrides strides() const { return {strides_[batch_.size()], strides_.back()}; }

  // These hold in every run.
  bool has_adjacent_rows() const { return strides_.extents[batch_.size()] == 1; }
  bool has_adjacent_columns() const { return strides_.extents.back() == 1; }

 private:
  Ref start_;
  SizedShape batch_, strides_;
};

// The rows of a result in blocks of two sizes, and where a block's rows are in A.
class RowBlocks {
 public:
  static constexpr int64_t kMostRows = 96;

  RowBlocks(Extent rows, int64_t wanted, Extent a_stride)
      : rows_(rows), a_stride_(a_stride), wanted_(wanted), count_(DivideUp(rows.hint(), wanted)) {}

  void Resize(Sizing& sizing) {
    sizing.Resize(rows_, a_stride_);
    count_ = DivideUp(rows(), wanted_);
    for (int64_t row = 0, end = largest(); row < end; ++row) offsets_[row] = 4 * row * a_stride_;
  }

  int64_t rows() const { return rows_; }
  int64_t count() const { return count_; }
  int64_t First(int64_t block) const { return rows_ * block / count_; }
  int64_t largest() const { return DivideUp(rows(), count_); }
  RowCounts counts() const { return {largest(), rows_ / count_, rows_.extent().varies()}; }

  // Whether there are so few rows that packing B would take longer than it saves, if each B meets
  // `times` as many.
  bool AreFew(int64_t times = 1) const {
    constexpr int64_t kFewRows = 8;
    return !rows_.extent().varies() && rows_ * times <= kFewRows;
  }

  Gemm::Rows Of(int64_t block, const float* a) const {
    const int64_t first = First(block);
    return {a + first * a_stride_, offsets_.data(), First(block + 1) - first};
  }

 private:
  Size rows_, a_stride_;
  int64_t wanted_, count_;
  std::array<int64_t, kMostRows> offsets_ = {};
};

// The kernels that multiply a block of rows by a matrix of `depth` x `columns`, either of which may
// be kGiven.
class BlockProduct {
 public:
  struct Matrix {
    const float* start;
    MatrixStrides strides;
    int64_t depth, columns;
  };

  // Of a depth that is given, if the operands are rounded.
  static constexpr int64_t kMostRoundedDepth = 512;

  // A matrix that is read in place has adjacent columns. One that is not may be rounded to
  // bfloat16, as A then is, if the precision allows that and `may_round` does.
  BlockProduct(Planner& planner, const RowCounts& rows, int64_t depth, int64_t columns,
               bool in_place, const EpilogueSpec& epilogue, bool may_round = false)
      : lanes_(planner.lanes()), in_place_(in_place) {
    const Gemm::Problem problem = {
        .rows = rows, .columns = columns, .depth = depth, .b_in_place = in_place};
    const std::optional<Splitting> splitting = SplittingFor(planner);
    if (may_round && !in_place && splitting && splitting->parts == 1) {
      rounded_.emplace(planner, *splitting, depth).Generate(planner, problem, epilogue);
      rounded_row_bytes_ = rounded_->RowBytes(depth == kGiven ? kMostRoundedDepth : depth);
      rounded_rows_ = EvenRows(RowBlocks::kMostRows, rounded_row_bytes_ / 4);
    } else {
      gemm_.emplace(planner, problem, epilogue);
    }
    if (columns == kGiven) return;
    panels_ = rounded_ ? rounded_->PanelsFor(columns)
                       : SplitIntoPanels(planner.machine().isa, columns, lanes_);
  }

  // A's rows as Run takes them: as they are, or in `room`, which has RoomFor their count in floats.
  // They lie at one distance. If the depth is given, they are read up to a multiple of 32.
  Gemm::Rows Convert(const Gemm::Rows& a, int64_t depth, float* room) const {
    if (!rounded_) return a;
    rounded_->SplitRows(reinterpret_cast<std::byte*>(room), rounded_row_bytes_,
                        static_cast<const float*>(a.start), {a.count > 1 ? a.offsets[1] / 4 : 0, 1},
                        a.count, depth);
    return {room, rounded_rows_.data(), a.count};
  }
  int64_t RoomFor(int64_t rows) const { return rows * rounded_row_bytes_ / 4; }

  int64_t widest() const {
    return panels_.empty() ? kVaryingPanelVectors * lanes_ : panels_[0].width;
  }
  int64_t PanelCount(int64_t columns) const {
    return panels_.empty() ? DivideUp(columns, widest()) : std::ssize(panels_);
  }
  Panel PanelAt(int64_t index, int64_t columns) const {
    if (!panels_.empty()) return panels_[index];
    const int64_t first = index * widest(), some = std::min(widest(), columns - first);
    return {first, some, (some + lanes_ - 1) & -lanes_};
  }

  // In floats. A panel lies at the size of the columns before it.
  int64_t PackedSize(int64_t depth, int64_t columns) const {
    return ColumnSize(depth) * RoundUp(columns, lanes_);
  }

  // `packed` is the panel's own, and `pointers` are at its first column.
  void Pack(const Panel& panel, const Matrix& b, float* packed) const {
    if (rounded_) {
      return rounded_->Pack(panel, b.start, b.strides, b.depth,
                            reinterpret_cast<std::byte*>(packed));
    }
    if (!in_place_) PackPanel(panel, b.start, b.strides, b.depth, packed);
  }
  void Run(Gemm::Rows a, const Panel& panel, const Matrix& b, const float* packed,
           const EpiloguePointers& pointers) const {
    a.depth = b.depth;
    if (rounded_) return rounded_->Run(panel, a, packed, pointers);
    gemm_->Run(panel, a, in_place_ ? b.start + panel.first : packed, pointers, b.strides.row);
  }

  // Calls visit(panel, where it lies in a whole packed matrix) for each.
  void ForEachPanel(const Matrix& b, auto visit) const {
    for (int64_t index = 0, count = PanelCount(b.columns); index < count; ++index) {
      const Panel panel = PanelAt(index, b.columns);
      visit(panel, panel.first * ColumnSize(b.depth));
    }
  }

 private:
  int64_t ColumnSize(int64_t depth) const {
    return in_place_ ? 0 : rounded_ ? rounded_->Bytes(depth) / 4 : depth;
  }

  int64_t lanes_;
  bool in_place_;
  std::vector<Panel> panels_;  // Empty if the columns are given.
  std::optional<Gemm> gemm_;
  std::optional<Bfloat16Gemm> rounded_;  // In its place.
  int64_t rounded_row_bytes_ = 0;
  std::vector<int64_t> rounded_rows_;
};

// Divides `items`, each of `blocks` blocks, among threads. A task is a range of one item's
// blocks, unless the work is too little to divide.
class StackDivision {
 public:
  StackDivision(int64_t items = 1, int64_t blocks = 1, int64_t threads = 1)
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
