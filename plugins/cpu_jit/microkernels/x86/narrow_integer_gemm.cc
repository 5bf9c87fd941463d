// The product of activations and weights that are both quantised in blocks. A part's sums are exact
// in int32, and are then scaled and added up as floats.
//
// The weights are the unsigned operand, so their zero points come off afterwards, by way of the sum
// of the activations. Without VNNI, pmaddubsw gives sums of two products, which cannot saturate on
// weights of four bits. If a whole part's fit 16 bits too, they are widened only at its end.

#include <algorithm>
#include <cstddef>
#include <limits>
#include <vector>

#include "plugins/cpu_jit/microkernels/narrow_reader.h"
#include "plugins/cpu_jit/microkernels/x86/tile.h"

namespace quern::cpu_jit {
namespace {

using QuantizedPart = NarrowGemmSpec::QuantizedPart;

constexpr int kUnroll = 32;  // Values of k. They are whole cells of any kind.

class Generator {
 public:
  Generator(X86Tile& tile, const NarrowGemmSpec& spec)
      : tile_(tile),
        frame_(tile, spec),
        a_(tile.x86),
        reader_(frame_.reader),
        format_(reader_.format),
        planes_(8 / format_.bits),
        highest_((1 << format_.bits) - 1),
        has_vnni_(a_.isa().Has(Isa::kVnni)),
        sums_in_words_(!has_vnni_ &&
                       format_.part / 2 * highest_ * 127 <= std::numeric_limits<int16_t>::max()) {}

  void Emit() {
    frame_.ForEachPart([&](int count) {
      StartSums(format_.Cells(count) * format_.numbers_in_cell());
      a_.InChunks(Tile::kCounter, count, kUnroll, [&](int some) { Multiply(format_.Cells(some)); });
      AddToTotals();
    });
  }

 private:
  Xbyak::Address EachLane(uint32_t bits) const {
    return a_.Constant(std::vector<uint32_t>(a_.lanes(), bits));
  }
  Xbyak::Address PlaneMask() const { return EachLane(highest_ * 0x0101'0101U); }
  Xbyak::Address WordsOfOne() const { return EachLane(0x0001'0001); }

  bool StartsFromCorrection() const { return !reader_.has_zeros && !sums_in_words_; }

  // `bytes` is the distance to the rows' QuantizedPart.
  void StartSums(int64_t bytes) const {
    tile_.ForEachSum([&](int row, int v) {
      const Address correction = Tile::RowOfA(row) + bytes + offsetof(QuantizedPart, correction);
      if (!StartsFromCorrection()) return a_.Zero(tile_.Sum(row, v));
      v == 0 ? a_.Broadcast(tile_.Sum(row, 0), correction)
             : a_.Move(tile_.Sum(row, v), tile_.Sum(row, 0));
    });
    if (has_vnni_ && planes_ > 1) a_.Move(tile_.Spare(1), PlaneMask());
  }

  void Multiply(int64_t cells) const {
    for (int i = 0; i < cells * planes_; ++i) {
      for (int v = 0; v < tile_.vectors; ++v) LoadPlane(v, i / planes_, i % planes_);
      for (int row = 0; row < tile_.rows; ++row) {
        a_.Broadcast(tile_.Spare(0), Tile::RowOfA(row) + 4 * i);
        for (int v = 0; v < tile_.vectors; ++v) MultiplyAdd(tile_.Sum(row, v), tile_.B(v));
      }
    }
    reader_.Skip(cells);
    a_.Advance(Tile::kColumnOfA, 4 * cells * planes_);
  }

  void LoadPlane(int vector, int cell, int plane) const {
    const Xmm b = tile_.B(vector);
    a_.Move(b, At(reader_.Cell(cell, vector)));
    if (planes_ == 1) return;
    const int shift = plane * format_.bits;
    if (shift > 0) a_.has_vex() ? a_.vpsrlw(b, b, shift) : a_.psrlw(b, shift);
    if (has_vnni_) return a_.vandps(b, b, tile_.Spare(1));
    a_.has_vex() ? a_.vandps(b, b, PlaneMask()) : a_.andps(b, PlaneMask());
  }

  // Of the activations in the first spare register.
  void MultiplyAdd(const Xmm& sums, const Xmm& weights) const {
    const Xmm x = tile_.Spare(0), pairs = tile_.Spare(1);
    if (has_vnni_) return a_.MultiplyAddBytes(sums, weights, x);
    const bool vex = a_.has_vex();
    if (!vex) a_.movdqa(pairs, weights);
    vex ? a_.vpmaddubsw(pairs, weights, x) : a_.pmaddubsw(pairs, x);
    if (sums_in_words_) return vex ? a_.vpaddw(sums, sums, pairs) : a_.paddw(sums, pairs);
    AddPairsOfWords(pairs);
    vex ? a_.vpaddd(sums, sums, pairs) : a_.paddd(sums, pairs);
  }

  void AddPairsOfWords(const Xmm& words) const {
    a_.has_vex() ? a_.vpmaddwd(words, words, WordsOfOne()) : a_.pmaddwd(words, WordsOfOne());
  }

  void AddToTotals() const {
    if (sums_in_words_)
      tile_.ForEachSum([&](int row, int v) { AddPairsOfWords(tile_.Sum(row, v)); });
    frame_.AddIntegers(StartsFromCorrection());
  }

  X86Tile& tile_;
  NarrowFrame frame_;
  X86Assembler& a_;
  const NarrowReader& reader_;
  const NarrowFormat& format_;
  const int planes_, highest_;
  const bool has_vnni_, sums_in_words_;
};

}  // namespace

// Bytes need a row of B and two spare registers.
int64_t TallestNarrowTile(Isa isa, const NarrowFormat& format) {
  const int64_t vectors = format.width / Lanes(isa);
  const int64_t rows = format.cell_bytes == 4 ? (VectorRegisters(isa) - 2) / vectors - 1
                                              : TallestNarrowFloatTile(isa, vectors);
  return std::min<int64_t>(rows, kMaxGemmRows);
}

void Generate(Assembler& a, const NarrowGemmSpec& spec, const EpilogueSpec& epilogue) {
  if (spec.format.cell_bytes != 4) return GenerateNarrowFloatGemm(a, spec, epilogue);
  X86Tile tile(a, spec.rows, spec.columns, epilogue);
  Generator(tile, spec).Emit();
}

}  // namespace quern::cpu_jit
