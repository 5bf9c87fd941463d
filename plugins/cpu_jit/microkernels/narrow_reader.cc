#include "plugins/cpu_jit/microkernels/narrow_reader.h"

#include <algorithm>
#include <vector>

#include "plugins/cpu_jit/jit/ir/bytes.h"

namespace quern::cpu_jit {
namespace {

constexpr Reg64 kPart = Xbyak::util::rbx;

// Moved to a float32's places, the exponent and fraction are the number times 2^-112, even if it is
// denormal. What then comes out above the largest float16 is infinite or NaN.
Vec WidenFloat16WithoutF16c(const Vec& bits) {
  Block& b = *bits.block;
  const Vec magnitude = ((bits & b.Bits(0x7fff)) << 13) * 0x1p112F;
  const Vec is_special = b.Apply(Opcode::kCompare, b.Constant(65536), magnitude, kLessOrEqual);
  return magnitude | (is_special & b.Bits(0x7f80'0000)) | ((bits >> 15) << 31);
}

}  // namespace

Vec LoadWidened(Block& block, const RegExp& address, Type type) {
  const int lanes = block.lanes();
  if (ElementSize(type) != 2) return LoadFloats(block, address, lanes, type);
  if (type == Type::kFloat16 && lanes > 4) {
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
  a.mov(kPart, Tile::kB);
  a.Advance(Tile::kB, format.cells_at());
}

RegExp NarrowReader::Cell(int row, int vector) const {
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
  const RegExp zeros = kPart + format.zeros_at();
  return LoadWidened(block, zeros + ElementSize(format.zeros) * vector * a.lanes(), format.zeros);
}

NarrowTile::NarrowTile(Assembler& assembler, const NarrowGemmSpec& spec,
                       const EpilogueSpec& epilogue_spec)
    : Tile(assembler, spec.rows, spec.format.width / assembler.lanes(), epilogue_spec),
      reader(assembler, spec.format, spec.prefetch_pages != 0),
      spec_(spec),
      totals_(assembler.Reserve(rows * vectors * assembler.vector_bytes())) {}

RegExp NarrowTile::Total(int row, int vector) const {
  return totals_ + SumIndex(row, vector) * a.vector_bytes();
}

void NarrowTile::ForEachPart(absl::FunctionRef<void(int count)> multiply) {
  const Xbyak::Address parts_left = a.qword[a.Reserve(8)];
  ForEachTile([&] {
    Block::Emit(a, [&](Block& b) {
      ForEachSum([&](int row, int v) { b.Store(Total(row, v), b.Constant(0)); });
    });
    ForEachTap(spec_.taps, [&] {
      a.InChunks(parts_left, spec_.format.depth, static_cast<int>(spec_.format.part),
                 [&](int count) {
                   reader.BeginPart();
                   multiply(count);
                 });
    });
    Block::Emit(a, [&](Block& b) {
      std::vector<OutputVector> outputs;
      ForEachSum([&](int row, int v) {
        const int column = v * a.lanes();
        outputs.push_back({b.Load(Total(row, v)), row, column, LanesAt(column, spec_.columns)});
      });
      epilogue.Write(b, outputs);
    });
  });
}

void NarrowTile::AddToTotal(int row, int vector, const Vec& sums, const Vec& factor) const {
  Block& b = *sums.block;
  const Vec total = b.Load(Total(row, vector));
  b.Store(Total(row, vector), factor.size > 0 ? Fma(sums, factor, total) : sums + total);
}

// Floats leave half of the registers to the widening. Bytes need a row of B and two spare ones.
int64_t TallestNarrowTile(Isa isa, const NarrowFormat& format) {
  const int64_t registers = VectorRegisters(isa), vectors = format.width / Lanes(isa);
  const int64_t rows =
      format.cell_bytes == 4 ? (registers - 2) / vectors - 1 : registers / 2 / vectors;
  return std::min<int64_t>(rows, kMaxGemmRows);
}

void Generate(Assembler& a, const NarrowGemmSpec& spec, const EpilogueSpec& epilogue) {
  NarrowTile tile(a, spec, epilogue);
  spec.format.cell_bytes == 4 ? GenerateNarrowIntegerGemm(tile) : GenerateNarrowFloatGemm(tile);
}

}  // namespace quern::cpu_jit
