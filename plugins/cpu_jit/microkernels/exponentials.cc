// The numerators of a softmax, in two sweeps along each row: one for its largest element, and one
// that exponentiates and sums. Attention's rows are short, so most of a row's latency is in
// combining the lanes after each sweep. Several rows therefore go side by side.

#include <cstddef>
#include <limits>

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using Arguments = ExponentialsSpec::Arguments;

constexpr Gpr kFirstRow = G(4), kFloors = G(5), kLargest = G(6), kSums = G(7), kRowsLeft = G(2);
constexpr Gpr kElements = G(3), kColumnsLeft = G(0);

// A NaN is passed over here, and comes out in the second sweep.
Vec Larger(const Vec& x, const Vec& so_far) {
  return x.block->Apply(Opcode::kMaxNumber, x, so_far);
}
Vec Plus(const Vec& a, const Vec& b) { return a + b; }

// Emits the work on the next `rows` rows, each of which has a register in two bundles.
class RowBundle {
 public:
  RowBundle(Assembler& assembler, int64_t stride, int rows, const Address& tail_mask)
      : a_(assembler), stride_(stride), rows_(rows), tail_mask_(tail_mask) {}

  void Generate() {
    const int largest = 0, sums = rows_;
    Emit([&](Block& b) {
      for (int row = 0; row < rows_; ++row) {
        b.Keep(largest + row, b.Broadcast(kFloors + 4 * row));
        b.Keep(sums + row, b.Constant(0));
      }
    });
    Sweep([&](Block& b, const Vec& x) { Keep(largest, Larger(x, Take(b, largest))); });
    CombineLanes(largest, Larger, kLargest);
    Sweep([&](Block& b, const Vec& x) {
      Vec centres;
      for (int row = 0; row < rows_; ++row) centres.Append(b.Borrow(largest + row));
      const Vec powers = ExpOfNonPositive(x - centres);
      for (int row = 0; row < rows_; ++row) b.Store(kElements + 4 * row * stride_, powers[row]);
      Keep(sums, Take(b, sums) + powers);
    });
    CombineLanes(sums, Plus, kSums);

    a_.Advance(kFirstRow, 4 * rows_ * stride_);
    for (const Gpr pointer : {kFloors, kLargest, kSums}) a_.Advance(pointer, 4 * rows_);
  }

 private:
  // In the last vector, the lanes past the row's end read as -infinity.
  void Sweep(absl::FunctionRef<void(Block&, const Vec&)> body) {
    const auto load = [&](Block& b) {
      Vec x;
      for (int row = 0; row < rows_; ++row) x.Append(b.Load(kElements + 4 * row * stride_));
      return x;
    };
    a_.Assign(kElements, kFirstRow);
    a_.Assign(kColumnsLeft, a_.Argument(offsetof(Arguments, columns)));
    a_.Advance(kColumnsLeft, -1);
    a_.WhileAtLeast(kColumnsLeft, a_.lanes(), [&] {
      Emit([&](Block& b) { body(b, load(b)); });
      a_.Advance(kElements, a_.vector_bytes());
    });
    Emit([&](Block& b) {
      const Vec hidden = b.Constant(-std::numeric_limits<float>::infinity());
      body(b, Select(b.Load(tail_mask_), load(b), hidden));
    });
  }

  void CombineLanes(int bundle, Vec (*combine)(const Vec&, const Vec&), Gpr results) {
    Emit([&](Block& b) {
      const Vec combined = AcrossLanes(Take(b, bundle), combine);
      for (int row = 0; row < rows_; ++row) b.Store(results + 4 * row, combined[row], 1);
      Keep(bundle, combined);
    });
  }

  Vec Take(Block& b, int bundle) const {
    Vec held;
    for (int row = 0; row < rows_; ++row) held.Append(b.Take(bundle + row));
    return held;
  }
  void Keep(int bundle, const Vec& values) const {
    for (int row = 0; row < rows_; ++row) values.block->Keep(bundle + row, values[row]);
  }
  void Emit(absl::FunctionRef<void(Block&)> body) { Block::Emit(a_, body, 2 * rows_); }

  Assembler& a_;
  const int64_t stride_;
  const int rows_;
  const Address tail_mask_;
};

}  // namespace

void Generate(Assembler& a, const ExponentialsSpec& spec, const EpilogueSpec& /*unused*/) {
  // Loading the tail of a vector of ones gives its mask.
  const Address ones = a.Reserve(a.vector_bytes()), tail_mask = a.Reserve(a.vector_bytes());
  a.Assign(kColumnsLeft, a.Argument(offsetof(Arguments, columns)));
  a.Advance(kColumnsLeft, -1);
  a.Mask(kColumnsLeft, a.lanes() - 1);
  a.Advance(kColumnsLeft, 1);
  a.SetTail(kColumnsLeft);
  Block::Emit(a, [&](Block& b) { b.Store(ones, b.Bits(~0U)); });
  Block::Emit(a, [&](Block& b) { b.Store(tail_mask, b.Load(ones, a.tail())); });

  a.Assign(kFirstRow, a.Argument(offsetof(Arguments, x)));
  a.Assign(kFloors, a.Argument(offsetof(Arguments, floors)));
  a.Assign(kLargest, a.Argument(offsetof(Arguments, largest)));
  a.Assign(kSums, a.Argument(offsetof(Arguments, sums)));
  a.Assign(kRowsLeft, a.Argument(offsetof(Arguments, rows)));
  for (const int rows : {a.registers() / 8, 1}) {
    a.WhileAtLeast(kRowsLeft, rows, [&] { RowBundle(a, spec.stride, rows, tail_mask).Generate(); });
  }
}

}  // namespace quern::cpu_jit
