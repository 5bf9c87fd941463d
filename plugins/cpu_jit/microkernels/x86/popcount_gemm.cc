// The matrix product of bits, by counting those that differ.
//
// Words go in pairs through a carry-save adder, which leaves their low bits in `ones`, so that only
// its carries are counted. With ternary logic the adder takes the exclusive or of A and B along:
// that is five instructions for two words, where plain counting takes six.

#include <cstddef>

#include "plugins/cpu_jit/microkernels/x86/tile.h"

namespace quern::cpu_jit {
namespace {

using Arguments = PopcountGemmSpec::Arguments;

constexpr int kWordsAtOnce = 4;

// Truth tables are written as expressions of these three.
constexpr uint8_t kFirst = 0xF0, kSecond = 0xCC, kThird = 0xAA;
constexpr uint8_t kParity = kFirst ^ kSecond ^ kThird;

// Of the low bits before a pair, between its words and after it.
constexpr uint8_t kCarry = (kFirst & ~kSecond) | (kSecond & ~kThird);

// The tile's sums count carries. After them come the low bits, some words of B, and two spares.
class Counter {
 public:
  explicit Counter(const X86Tile& tile)
      : tile_(tile), a_(tile.x86), sums_(tile.rows * tile.vectors) {}

  void Clear() const {
    for (int i = 0; i < 2 * sums_; ++i) a_.Zero(a_.V(i));
  }

  void Add(int words) const {
    for (int v = 0; v < tile_.vectors; ++v) {
      for (int k = 0; k < words; ++k) {
        a_.Move(B(k), At(Tile::kB + (k * tile_.vectors + v) * a_.vector_bytes()));
      }
      for (int row = 0; row < tile_.rows; ++row) {
        // Each pair moves the low bits to another register, and the second brings them back.
        const Xmm home = Ones(row, v), away = Spare(0);
        AddPair(row, v, 0, words, home, away);
        words > 2 ? AddPair(row, v, 2, words, away, home) : a_.Move(home, away);
      }
    }
    a_.Advance(Tile::kB, words * tile_.vectors * a_.vector_bytes());
    a_.Advance(Tile::kColumnOfA, 4 * words);
  }

  // Leaves the results in the sums' place.
  void Finish() const {
    // Both are free outside of the sums' loop.
    const Gpr column_terms = Tile::kB, row_terms = Tile::kColumnOfA;
    a_.Assign(column_terms, a_.Argument(offsetof(Arguments, column_terms)));
    a_.Assign(row_terms, a_.Argument(offsetof(Arguments, row_terms)));
    a_.Advance(a_.Argument(offsetof(Arguments, row_terms)), 4 * tile_.rows);
    tile_.ForEachSum([&](int row, int v) {
      const Xmm sum = tile_.Sum(row, v), ones = Ones(row, v);
      if (v == 0) a_.mov(a_.eax, At(row_terms + 4 * row));
      a_.vpopcntd(ones, ones);
      a_.vpaddd(sum, sum, sum);
      a_.vpaddd(sum, sum, ones);
      a_.vpaddd(sum, sum, sum);
      a_.Move(ones, At(column_terms + kScratch + v * a_.vector_bytes()));
      a_.vpsubd(sum, ones, sum);
      a_.vcvtdq2ps(sum, sum);
    });
  }

 private:
  Xmm Ones(int row, int vector) const { return a_.V(sums_ + tile_.SumIndex(row, vector)); }
  Xmm B(int k) const { return a_.V(2 * sums_ + k); }
  Xmm Spare(int index) const { return B(kWordsAtOnce + index); }

  // Words k and k + 1, or the first alone if that is the last of `words`.
  void AddPair(int row, int vector, int k, int words, const Xmm& before, const Xmm& after) const {
    const auto add_word = [&](int word, const Xmm& from, const Xmm& to) {
      a_.Broadcast(to, Tile::RowOfA(row) + 4 * word);
      a_.vpternlogd(to, B(word), from, kParity);
    };
    const bool is_whole = k + 1 < words;
    const Xmm between = is_whole ? Spare(1) : after;
    add_word(k, before, between);
    if (is_whole) add_word(k + 1, between, after);
    a_.vpternlogd(before, between, after, kCarry);
    a_.vpopcntd(before, before);
    a_.vpaddd(tile_.Sum(row, vector), tile_.Sum(row, vector), before);
  }

  const X86Tile& tile_;
  X86Assembler& a_;
  int sums_;
};

}  // namespace

int64_t TallestPopcountTile(Isa isa, int64_t vectors) {
  return (VectorRegisters(isa) - kWordsAtOnce - 2) / 2 / vectors;
}

void Generate(Assembler& a, const PopcountGemmSpec& spec, const EpilogueSpec& epilogue) {
  X86Tile tile(a, spec.rows, spec.columns, epilogue);
  const Counter counter(tile);
  tile.ForEachTile([&] {
    counter.Clear();
    tile.ForEachTap(spec.taps, [&] {
      a.InChunks(Tile::kCounter, spec.depth, kWordsAtOnce, [&](int words) { counter.Add(words); });
    });
    counter.Finish();
    tile.WriteSums();
  });
}

}  // namespace quern::cpu_jit
