// Narrow weights as floats: in registers for a product of few rows, and into memory for one of
// many.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/microkernels/narrow_reader.h"

namespace quern::cpu_jit {
namespace {

constexpr int kUnroll = 8;  // Values of k. They are whole cells of any kind.

// Gives a part's weights as floats, less their zero points but not yet scaled.
class Widener {
 public:
  using Visit = absl::FunctionRef<void(int k, const std::vector<Vec>& row)>;

  explicit Widener(const NarrowReader& reader)
      : reader_(reader), a_(reader.a), zeros_(a_.Reserve(reader.vectors * a_.vector_bytes())) {}

  void BeginPart() const {
    if (!reader_.has_zeros) return;
    Block::Emit(a_, [&](Block& b) {
      for (int v = 0; v < reader_.vectors; ++v) b.Store(ZeroAt(v), reader_.Zero(b, v));
    });
  }

  // Of the next `count` rows.
  void ForEachRow(Block& b, int count, Visit visit) const {
    const NarrowFormat& format = reader_.format;
    std::vector<Vec> zeros, cells(reader_.vectors), row(reader_.vectors);
    for (int v = 0; reader_.has_zeros && v < reader_.vectors; ++v)
      zeros.push_back(b.Load(ZeroAt(v)));
    for (int k = 0; k < count; ++k) {
      const int plane = k % format.numbers_in_cell();
      for (int v = 0; v < reader_.vectors; ++v) {
        const Address cell = reader_.Cell(k / format.numbers_in_cell(), v);
        if (format.bits >= 8) {
          row[v] = LessZero(LoadWidened(b, cell, format.weights));
        } else {
          if (plane == 0) cells[v] = b.Load(cell, b.lanes(), Block::Element::kUint8);
          row[v] = Field(cells[v], plane);
        }
        if (reader_.has_zeros) row[v] = row[v] - zeros[v];
      }
      visit(k, row);
    }
  }

 private:
  Address ZeroAt(int vector) const { return zeros_ + vector * a_.vector_bytes(); }

  Vec LessZero(const Vec& levels) const {
    const int64_t zero = reader_.format.zero;
    return zero != 0 ? levels + static_cast<float>(-zero) : levels;
  }

  // Where a vector has a lane for each level, one look-up masks, converts and subtracts.
  Vec Field(const Vec& bytes, int plane) const {
    Block& b = *bytes.block;
    const NarrowFormat& format = reader_.format;
    const int mask = (1 << format.bits) - 1;
    Vec field = plane > 0 ? bytes >> plane * format.bits : bytes;
    if (b.lanes() > 4 && mask < b.lanes()) {
      std::vector<uint32_t> levels(b.lanes());
      for (int i = 0; i < b.lanes(); ++i) {
        levels[i] = std::bit_cast<uint32_t>(static_cast<float>((i & mask) - format.zero));
      }
      return b.Apply(Opcode::kPermute, field, b.EachLane(levels));
    }
    if (plane + 1 < format.numbers_in_cell()) field = field & b.Bits(mask);
    return LessZero(b.Apply(Opcode::kToFloat, field));
  }

  const NarrowReader& reader_;
  Assembler& a_;
  Address zeros_;
};

}  // namespace

// Half of the registers are left to the widening.
int64_t TallestNarrowFloatTile(Isa isa, int64_t vectors) {
  return VectorRegisters(isa) / 2 / vectors;
}

void GenerateNarrowFloatGemm(Assembler& a, const NarrowGemmSpec& spec,
                             const EpilogueSpec& epilogue) {
  Tile tile(a, spec.rows, spec.columns, epilogue);
  NarrowFrame frame(tile, spec);
  const NarrowReader& reader = frame.reader;
  const Widener widener(reader);

  // A small tile has several sets of sums, which take turns, to hide the multiply-adds' latency.
  constexpr int kEnoughSums = 8;
  const int size = tile.rows * tile.vectors;
  const int sets = std::clamp(kEnoughSums / size, 1, 4);
  const auto take_sums = [&](Block& b) {
    std::vector<Vec> sums(sets * size);
    for (int i = 0; i < sets * size; ++i) sums[i] = b.Take(i);
    return sums;
  };

  const auto multiply = [&](int count) {
    Block::Emit(a, [&](Block& b) {
      std::vector<Vec> sums = take_sums(b);
      widener.ForEachRow(b, count, [&](int k, const std::vector<Vec>& weights) {
        for (int row = 0; row < tile.rows; ++row) {
          const Vec x = b.Broadcast(Tile::RowOfA(row) + 4 * k);
          for (int v = 0; v < tile.vectors; ++v) {
            Vec& sum = sums[k % sets * size + tile.SumIndex(row, v)];
            sum = Fma(x, weights[v], sum);
          }
        }
      });
      for (int i = 0; i < sets * size; ++i) b.Keep(i, sums[i]);
    });
    reader.Skip(reader.format.Cells(count));
    a.Advance(Tile::kColumnOfA, 4 * count);
  };

  frame.ForEachPart([&](int count) {
    widener.BeginPart();
    for (int i = 0; i < sets * size; ++i) a.Clear(i);
    a.InChunks(Tile::kCounter, count, kUnroll, multiply);
    Block::Emit(a, [&](Block& b) {
      std::vector<Vec> sums = take_sums(b);
      for (int i = sets * size - 1; i >= size; --i) sums[i - size] = sums[i - size] + sums[i];
      for (int v = 0; v < tile.vectors; ++v) {
        const Vec scale = reader.has_scales ? reader.Scale(b, v) : Vec();
        for (int row = 0; row < tile.rows; ++row) {
          frame.AddToTotal(row, v, sums[tile.SumIndex(row, v)], scale);
        }
      }
    });
  });
}

void Generate(Assembler& a, const WidenSpec& spec, const EpilogueSpec& /*unused*/) {
  using Arguments = WidenSpec::Arguments;
  const NarrowFormat& format = spec.format;
  const NarrowReader reader(a, format);
  const Widener widener(reader);
  const Gpr to = G(1), left = G(4);

  // The part's scales are in the first registers.
  const auto widen_rows = [&](int count) {
    const auto body = [&](Block& b) {
      widener.ForEachRow(b, count, [&](int k, const std::vector<Vec>& row) {
        for (int v = 0; v < reader.vectors; ++v) {
          b.Store(to + (k * reader.vectors + v) * a.vector_bytes(),
                  reader.has_scales ? row[v] * b.Borrow(v) : row[v]);
        }
      });
    };
    Block::Emit(a, body, reader.vectors);
    reader.Skip(format.Cells(count));
    a.Advance(to, 4 * format.width * count);
  };
  const auto widen_part = [&](int64_t count) {
    reader.BeginPart();
    widener.BeginPart();
    Block::Emit(a, [&](Block& b) {
      for (int v = 0; reader.has_scales && v < reader.vectors; ++v) b.Keep(v, reader.Scale(b, v));
    });
    a.InChunks(Tile::kCounter, count, kUnroll, widen_rows);
  };

  a.Assign(Tile::kB, a.Argument(offsetof(Arguments, from)));
  a.Assign(to, a.Argument(offsetof(Arguments, to)));
  a.Assign(left, a.Argument(offsetof(Arguments, depth)));
  for (const int64_t count : {format.part, format.depth % format.part}) {
    if (count > 0) a.WhileAtLeast(left, static_cast<int>(count), [&] { widen_part(count); });
  }
}

}  // namespace quern::cpu_jit
