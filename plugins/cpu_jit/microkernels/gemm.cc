// The matrix product of floats, and of bfloat16.

#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/tile.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = GemmSpec::Arguments;

void MultiplyAdd(const Tile& tile, int row, const RegExp& value_of_a) {
  Assembler& a = tile.a;
  if (a.width() == Width::k512 && tile.vectors == 1) {
    return a.vfmadd231ps(tile.Sum(row, 0), tile.B(0), ptr_b[value_of_a]);
  }
  a.Broadcast(tile.Spare(0), value_of_a);
  for (int v = 0; v < tile.vectors; ++v) {
    if (a.has_vex()) {
      a.vfmadd231ps(tile.Sum(row, v), tile.B(v), tile.Spare(0));
    } else {
      a.movaps(tile.Spare(1), tile.Spare(0));
      a.mulps(tile.Spare(1), tile.B(v));
      a.addps(tile.Sum(row, v), tile.Spare(1));
    }
  }
}

void MultiplyAddPairs(const Tile& tile, int row, const RegExp& pair_of_a) {
  Assembler& a = tile.a;
  if (tile.vectors == 1) return a.vdpbf16ps(tile.Sum(row, 0), tile.B(0), ptr_b[pair_of_a]);
  a.Broadcast(tile.Spare(0), pair_of_a);
  for (int v = 0; v < tile.vectors; ++v) a.vdpbf16ps(tile.Sum(row, v), tile.B(v), tile.Spare(0));
}

}  // namespace

void GenerateFloatGemm(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue_spec) {
  Tile tile(a, spec.rows, DivideUp(spec.columns, a.lanes()), epilogue_spec);
  int64_t columns = spec.columns;
  if (spec.has_tail != 0) {
    a.SetTail(a.Argument(offsetof(Arguments, tail)));
    columns = (tile.vectors - 1) * a.lanes() + a.tail();
  }

  const auto multiply_add = spec.arithmetic == GemmSpec::kFloats ? MultiplyAdd : MultiplyAddPairs;
  const auto multiply = [&](int k) {
    tile.PrefetchB(spec, k);
    for (int row = 0; row < tile.rows; ++row) multiply_add(tile, row, Tile::RowOfA(row) + 4 * k);
  };

  tile.ForEachTile([&] {
    if (spec.prefetch_output != 0) tile.epilogue.Prefetch(spec.rows, columns);
    tile.ForEachSum([&](int row, int v) { a.Zero(tile.Sum(row, v)); });
    tile.ForEachTap(spec.taps, [&] {
      tile.ForEachK(spec.depth, 4, multiply, spec.b_in_place != 0 ? columns : 0);
    });

    // Earlier sums are added last. As a start, they would round each product to their precision.
    Block::Emit(a, [&](Block& b) {
      std::vector<OutputVector> outputs;
      tile.ForEachSum([&](int row, int v) {
        const int column = v * a.lanes();
        outputs.push_back(
            {b.Take(tile.SumIndex(row, v)), row, column, tile.LanesAt(column, columns)});
      });
      tile.epilogue.Write(b, outputs, spec.accumulate != 0);
    });
  });
}

}  // namespace quern::cpu_jit
