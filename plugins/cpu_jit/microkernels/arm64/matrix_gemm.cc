// The matrix products of bytes and of bfloat16, on smmla and bfmmla.
//
// Each instruction takes two values of k from two rows of A and from two columns of B, and adds
// their 2 x 2 products to a register. B is packed so, and A's rows are paired as they are loaded.
// The sums are sorted into rows at the end. A last row on its own is paired with whatever is there.

#include <cstddef>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/microkernels/arm64/tile.h"

namespace quern::cpu_jit {
namespace {

using a64::v;
using a64::VecV;

// The sums come first, then two registers for each pair of rows of A, and then two for B.
class Generator {
 public:
  Generator(Arm64Tile& tile, const GemmSpec& spec)
      : tile_(tile),
        a_(tile.arm),
        spec_(spec),
        of_bytes_(!GemmSpec::SumsFloats(spec.arithmetic)),
        pairs_((tile.rows + 1) / 2),
        first_of_a_(2 * pairs_ * tile.vectors),
        first_of_b_(first_of_a_ + 2 * pairs_) {}

  void Emit() {
    tile_.ForEachTile([&] {
      Start();
      tile_.ForEachTapInRegisters(spec_.taps, [&] {
        tile_.ForEachChunk(spec_.depth, [&](int count) { Multiply(count); }, /*least=*/2);
      });
      const std::vector<int> registers = SortIntoRows();
      const auto sums = [&](Block& b, int row, int vector) {
        return b.Take(registers[tile_.SumIndex(row, vector)]);
      };
      of_bytes_ ? tile_.WriteIntegers(spec_, sums) : tile_.Write(sums, spec_.accumulate != 0);
    });
  }

 private:
  // Of the first two columns of a vector, or of its last two.
  VecV Sums(int pair, int vector, int half) const { return tile_.Sum(2 * pair + half, vector); }
  VecV A(int pair, int step) const { return v(first_of_a_ + 2 * pair + step); }
  VecV B(int half) const { return v(first_of_b_ + half); }

  void Start() const {
    if (!of_bytes_) {
      for (int i = 0; i < first_of_a_; ++i) a_.Clear(i);
      return;
    }
    a_.Assign(Tile::kB, a_.Argument(offsetof(Tile::Arguments, column_terms)));
    for (int vector = 0; vector < tile_.vectors; ++vector) {
      a_.LoadAndAdvance(first_of_b_, 1, Tile::kB);
      for (int i = 0; i < 2 * pairs_; ++i) a_.dup(Sums(i / 2, vector, i % 2).d2(), B(0).d(i % 2));
    }
  }

  void LoadA(int count) const {
    for (int pair = 0; pair < pairs_; ++pair) {
      const VecV first = A(pair, 0).d2(), second = B(pair % 2).d2();
      a_.Load(first_of_a_ + 2 * pair, Tile::RowOfA(2 * pair), count);
      if (2 * pair + 1 == tile_.rows) {
        if (count == 4) a_.zip2(A(pair, 1).d2(), first, first);
        continue;
      }
      a_.Load(first_of_b_ + pair % 2, Tile::RowOfA(2 * pair + 1), count);
      if (count == 4) a_.zip2(A(pair, 1).d2(), first, second);
      a_.zip1(first, first, second);
    }
    a_.Advance(Tile::kColumnOfA, 4 * count);
  }

  void Multiply(int count) const {
    LoadA(count);
    for (int step = 0; step < count / 2; ++step) {
      for (int vector = 0; vector < tile_.vectors; ++vector) {
        a_.LoadAndAdvance(first_of_b_, 2, Tile::kB);
        for (const int half : {0, 1}) {
          for (int pair = 0; pair < pairs_; ++pair) {
            const VecV sums = Sums(pair, vector, half).s4(), x = A(pair, step), y = B(half);
            of_bytes_ ? a_.smmla(sums, x.b16(), y.b16()) : a_.bfmmla(sums, x.h8(), y.h8());
          }
        }
      }
    }
  }

  // Returns the register that then holds each of the tile's sums.
  std::vector<int> SortIntoRows() const {
    std::vector<int> registers(first_of_a_);
    int free = first_of_a_;
    for (int pair = 0; pair < pairs_; ++pair) {
      for (int vector = 0; vector < tile_.vectors; ++vector) {
        const int upper = tile_.SumIndex(2 * pair, vector), lower = upper + tile_.vectors;
        a_.zip1(v(free).d2(), v(upper).d2(), v(lower).d2());
        if (2 * pair + 1 < tile_.rows) a_.zip2(v(lower).d2(), v(upper).d2(), v(lower).d2());
        registers[upper] = std::exchange(free, upper);
        registers[lower] = lower;
      }
    }
    return registers;
  }

  Arm64Tile& tile_;
  Arm64Assembler& a_;
  const GemmSpec& spec_;
  const bool of_bytes_;
  const int pairs_, first_of_a_, first_of_b_;
};

}  // namespace

int64_t TallestMatrixTile(int64_t vectors) { return (32 - 2) / (2 * vectors + 2) * 2; }

void GenerateMatrixGemm(Arm64Tile& tile, const GemmSpec& spec) { Generator(tile, spec).Emit(); }

}  // namespace quern::cpu_jit
