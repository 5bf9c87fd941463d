// The matrix product of bits, by table look-up: all but the look-ups themselves.

#include <array>
#include <vector>

#include "plugins/cpu_jit/microkernels/tile.h"

namespace quern::cpu_jit {
namespace {

// The byte sums of a binary product, widened. For each register of them the stack has two vectors
// of sums: of its whole words, which may wrap, and of their high bytes. The low bytes' sums follow
// from the two, which saves masking them each time.
class WideSums {
 public:
  explicit WideSums(const Tile& tile)
      : tile_(tile), start_(tile.a.Reserve(2 * tile.rows * tile.vectors * tile.a.vector_bytes())) {}

  void Clear() const {
    Block::Emit(tile_.a, [&](Block& b) {
      tile_.ForEachSum([&](int row, int v) {
        for (const Part part : {kWhole, kHigh}) b.Store(At(row, v, part), b.Bits(0));
      });
    });
  }

  // No sum outgrows 16 bits, so 32-bit additions serve.
  void AddBytes() const {
    Block::Emit(tile_.a, [&](Block& b) {
      tile_.ForEachSum([&](int row, int v) {
        const Vec bytes = b.Take(tile_.SumIndex(row, v));
        const auto add = [&](const Address& sums, const Vec& words) {
          b.Store(sums, b.Apply(Opcode::kAddInt, words, b.Load(sums)));
        };
        add(At(row, v, kHigh), b.Apply(Opcode::kShiftWordsRight, bytes, 8));
        add(At(row, v, kWhole), bytes);
      });
    });
  }

  // The sums of each of the four bytes of the 32-bit lanes.
  std::array<Vec, 4> AsIntegers(Block& b, int row, int vector) const {
    const Vec high = b.Load(At(row, vector, kHigh));
    const Vec low = b.Apply(Opcode::kSubInt, b.Load(At(row, vector, kWhole)), high << 8);
    return {low & b.Bits(0xFFFF), high & b.Bits(0xFFFF), low >> 16, high >> 16};
  }

 private:
  enum Part { kWhole, kHigh };

  Address At(int row, int vector, Part part) const {
    return start_ + (2 * tile_.SumIndex(row, vector) + part) * tile_.a.vector_bytes();
  }

  const Tile& tile_;
  Address start_;
};

}  // namespace

void GenerateBinaryGemm(Tile& tile, const BinaryGemmSpec& spec,
                        absl::FunctionRef<void(int count)> look_up) {
  Assembler& a = tile.a;
  const WideSums sums(tile);
  const Address counter = a.Reserve(8);
  constexpr int kMaxDepthInAByte = 0xFF / 8;
  const auto chunk = static_cast<int>(DivideUp(spec.depth, DivideUp(spec.depth, kMaxDepthInAByte)));
  const auto excess = static_cast<float>(4 * spec.taps * spec.depth);

  tile.ForEachTile([&] {
    sums.Clear();
    tile.ForEachTap(spec.taps, [&] {
      a.InChunks(counter, spec.depth, chunk, [&](int count) {
        tile.ForEachSum([&](int row, int v) { a.Clear(tile.SumIndex(row, v)); });
        look_up(count);
        sums.AddBytes();
      });
    });

    Block::Emit(a, [&](Block& b) {
      tile.ForEachSum([&](int row, int v) {
        const std::array<Vec, 4> quarters = sums.AsIntegers(b, row, v);
        std::vector<OutputVector> outputs;
        for (int quarter = 0; quarter < 4; ++quarter) {
          const int column = (4 * v + quarter) * a.lanes();
          if (column >= spec.columns) break;
          outputs.push_back({b.Apply(Opcode::kToFloat, quarters[quarter]) + -excess, row, column,
                             tile.LanesAt(column)});
        }
        tile.epilogue.Write(b, outputs);
      });
    });
  });
}

}  // namespace quern::cpu_jit
