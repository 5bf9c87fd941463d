// The product of activations and weights that are both quantised in blocks. A part's sums are exact
// in int32, and are then scaled and added up as floats.
//
// Weights of fewer than eight bits are the same as signed bytes, and whole bytes are offset to
// become such. Their zero points come off afterwards, by way of the sum of the activations.

#include <algorithm>
#include <bit>
#include <cstddef>

#include "plugins/cpu_jit/microkernels/arm64/tile.h"
#include "plugins/cpu_jit/microkernels/narrow_reader.h"

namespace quern::cpu_jit {
namespace {

constexpr int kUnroll = 32;  // Values of k. They are whole cells of any kind.

// Beyond those for multiplying bytes, the tile's spare registers hold a mask and a row of cells.
int64_t Spares(Isa isa, int64_t vectors) { return Arm64Tile::SparesForBytes(isa) + 1 + vectors; }

class Generator {
 public:
  Generator(Arm64Tile& tile, const NarrowGemmSpec& spec)
      : tile_(tile),
        a_(tile.arm),
        frame_(tile, spec),
        reader_(frame_.reader),
        format_(spec.format),
        planes_(8 / format_.bits),
        mask_(tile.Spare(Arm64Tile::SparesForBytes(a_.isa())).b16()) {}

  void Emit() {
    frame_.ForEachPart([&](int count) {
      tile_.ForEachSum([&](int row, int v) { a_.Clear(tile_.SumIndex(row, v)); });
      a_.movi(mask_, planes_ == 1 ? LevelOffset(a_.isa(), format_) : (1 << format_.bits) - 1);
      a_.InChunks(Tile::kCounter, count, kUnroll, [&](int some) { Multiply(format_.Cells(some)); });
      frame_.AddIntegers(/*is_corrected=*/false);
    });
  }

 private:
  int FirstOfCells() const { return static_cast<int>(mask_.id()) + 1; }

  // Each plane of a cell has four values of k, as a lane of A does.
  void Multiply(int64_t cells) const {
    const int quads = static_cast<int>(cells) * planes_;
    if (reader_.prefetch_pages) PrefetchPagesOfB(a_, cells * format_.row_bytes());
    for (int quad = 0, lane = 0, lanes = 0; quad < quads; ++quad, ++lane) {
      if (lane == lanes) {
        lanes = static_cast<int>(std::bit_floor<unsigned>(std::min(quads - quad, 4)));
        for (int row = 0; row < tile_.rows; ++row) tile_.LoadA(row, lanes);
        a_.Advance(Tile::kColumnOfA, 4 * lanes);
        lane = 0;
      }
      if (quad % planes_ == 0) a_.LoadAndAdvance(FirstOfCells(), tile_.vectors, Tile::kB);
      for (int v = 0; v < tile_.vectors; ++v) TakePlane(v, lane, quad % planes_);
      tile_.ForEachSum([&](int row, int v) {
        tile_.MultiplyAddBytes(row, v, lane, /*are_small=*/true);  // No activation is -128.
      });
    }
  }

  void TakePlane(int vector, int lane, int plane) const {
    const a64::VecV b = tile_.B(vector, lane).b16(), cells = a64::v(FirstOfCells() + vector).b16();
    if (planes_ == 1) a_.eor(b, cells, mask_);
    if (plane > 0) a_.ushr(b, cells, plane * format_.bits);
    if (plane + 1 < planes_) a_.and_(b, plane > 0 ? b : cells, mask_);
  }

  Arm64Tile& tile_;
  Arm64Assembler& a_;
  NarrowFrame frame_;
  const NarrowReader& reader_;
  const NarrowFormat& format_;
  const int planes_;
  const a64::VecV mask_;
};

}  // namespace

int64_t TallestNarrowTile(Isa isa, const NarrowFormat& format) {
  const int64_t vectors = format.width / Lanes(isa);
  const int64_t rows = format.cell_bytes == 4
                           ? Arm64Tile::Tallest(vectors, static_cast<int>(Spares(isa, vectors)))
                           : TallestNarrowFloatTile(isa, vectors);
  return std::min<int64_t>(rows, kMaxGemmRows);
}

void Generate(Assembler& a, const NarrowGemmSpec& spec, const EpilogueSpec& epilogue) {
  if (spec.format.cell_bytes != 4) return GenerateNarrowFloatGemm(a, spec, epilogue);
  Arm64Tile tile(a, spec.rows, spec.columns, epilogue);
  Generator(tile, spec).Emit();
}

}  // namespace quern::cpu_jit
