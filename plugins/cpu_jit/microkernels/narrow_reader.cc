#include "plugins/cpu_jit/microkernels/narrow_reader.h"

#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/jit/ir/bytes.h"

namespace quern::cpu_jit {
namespace {

constexpr Gpr kPart = G(2);

// Moved to a float32's places, the exponent and fraction are the number times 2^-112, even if it is
// denormal. What then comes out above the largest float16 is infinite or NaN.
Vec WidenFloat16WithoutF16c(const Vec& bits) {
  Block& b = *bits.block;
  const Vec magnitude = ((bits & b.Bits(0x7fff)) << 13) * 0x1p112F;
  const Vec is_special = b.Apply(Opcode::kCompare, b.Constant(65536), magnitude, kLessOrEqual);
  return magnitude | (is_special & b.Bits(0x7f80'0000)) | ((bits >> 15) << 31);
}

}  // namespace

Vec LoadWidened(Block& block, const Address& address, Type type) {
  const int lanes = block.lanes();
  if (ElementSize(type) != 2) return LoadFloats(block, address, lanes, type);
  if (type == Type::kFloat16 && block.features().loads_float16) {
    return block.Load(address, lanes, Block::Element::kFloat16);
  }
  const Vec bits = block.Load(address, lanes, Block::Element::kUint16);
  return type == Type::kBfloat16 ? bits << 16 : WidenFloat16WithoutF16c(bits);
}

NarrowReader::NarrowReader(Assembler& assembler, const NarrowFormat& format, bool prefetch_pages)
    : a(assembler),
      format(format),
      vectors(static_cast<int>(format.width / assembler.lanes())),
      has_scales(format.scales != Type::kUnknown),
      has_zeros(format.zeros != Type::kUnknown),
      prefetch_pages(prefetch_pages) {}

void NarrowReader::BeginPart() const {
  a.Assign(kPart, Tile::kB);
  a.Advance(Tile::kB, format.cells_at());
}

Address NarrowReader::Cell(int row, int vector) const {
  return Tile::kB + row * format.row_bytes() + vector * a.lanes() * format.cell_bytes;
}

void NarrowReader::Skip(int64_t rows) const {
  if (prefetch_pages) PrefetchPagesOfB(a, rows * format.row_bytes());
  a.Advance(Tile::kB, rows * format.row_bytes());
}

Vec NarrowReader::Scale(Block& block, int vector) const {
  return LoadWidened(block, kPart + ElementSize(format.scales) * vector * a.lanes(), format.scales);
}

Vec NarrowReader::Zero(Block& block, int vector) const {
  const Address zeros = kPart + format.zeros_at();
  return LoadWidened(block, zeros + ElementSize(format.zeros) * vector * a.lanes(), format.zeros);
}

NarrowFrame::NarrowFrame(Tile& tile, const NarrowGemmSpec& spec)
    : reader(tile.a, spec.format, spec.prefetch_pages != 0),
      tile_(tile),
      spec_(spec),
      totals_(tile.a.Reserve(tile.rows * tile.vectors * tile.a.vector_bytes())) {}

Address NarrowFrame::Total(int row, int vector) const {
  return totals_ + tile_.SumIndex(row, vector) * tile_.a.vector_bytes();
}

void NarrowFrame::ForEachPart(absl::FunctionRef<void(int count)> multiply) {
  Assembler& a = tile_.a;
  const Address parts_left = a.Reserve(8);
  tile_.ForEachTile([&] {
    Block::Emit(a, [&](Block& b) {
      tile_.ForEachSum([&](int row, int v) { b.Store(Total(row, v), b.Constant(0)); });
    });
    tile_.ForEachTap(spec_.taps, [&] {
      a.InChunks(parts_left, spec_.format.depth, static_cast<int>(spec_.format.part),
                 [&](int count) {
                   reader.BeginPart();
                   multiply(count);
                 });
    });
    tile_.Write([&](Block& b, int row, int v) { return b.Load(Total(row, v)); });
  });
}

void NarrowFrame::AddToTotal(int row, int vector, const Vec& sums, const Vec& factor) const {
  Block& b = *sums.block;
  const Vec total = b.Load(Total(row, vector));
  b.Store(Total(row, vector), factor.size > 0 ? Fma(sums, factor, total) : sums + total);
}

void NarrowFrame::AddIntegers(bool is_corrected) const {
  using QuantizedPart = NarrowGemmSpec::QuantizedPart;
  const auto offset = static_cast<float>(LevelOffset(tile_.a.isa(), spec_.format));
  Block::Emit(tile_.a, [&](Block& b) {
    std::vector<Vec> scales, zeros;
    for (int v = 0; v < tile_.vectors; ++v) {
      if (reader.has_scales) scales.push_back(reader.Scale(b, v));
      if (reader.has_zeros) zeros.push_back(reader.Zero(b, v));
      if (reader.has_zeros && offset != 0) zeros[v] = zeros[v] + -offset;
    }
    for (int row = 0; row < tile_.rows; ++row) {
      const Address part = Tile::RowOfA(row);
      const Vec scale = b.Broadcast(part + offsetof(QuantizedPart, scale));
      const Vec correction = b.Broadcast(part + offsetof(QuantizedPart, correction));
      for (int v = 0; v < tile_.vectors; ++v) {
        Vec sums = b.Take(tile_.SumIndex(row, v));
        if (!is_corrected && !reader.has_zeros) sums = b.Apply(Opcode::kAddInt, sums, correction);
        sums = b.Apply(Opcode::kToFloat, sums);
        if (reader.has_zeros) sums = Fma(zeros[v], correction, sums);
        AddToTotal(row, v, sums, reader.has_scales ? scales[v] * scale : scale);
      }
    }
  });
  tile_.a.Advance(Tile::kColumnOfA, sizeof(QuantizedPart));
}

}  // namespace quern::cpu_jit
