// ONNX Runtime's operators on weights that are quantised in blocks, and packed into bytes.

#include <algorithm>
#include <initializer_list>

#include "quern/composites.h"
#include "runtime/compiler/composites/narrow.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

constexpr int64_t kLevelOfInt8 = 4;  // Of the attribute accuracy_level.

// Without zeros, the middle of the levels stands for 0.
struct Blocks {
  Tensor bytes, scales, zeros;
  int64_t bits, size;

  bool are_constant() const {
    return std::ranges::all_of(std::initializer_list{bytes, scales, zeros},
                               [](Tensor x) { return !x || x.constant() != nullptr; });
  }
  int64_t middle() const { return int64_t{1} << (bits - 1); }

  Tensor Apply(std::string_view composite, Tensor x, Attributes attributes = {}) const {
    attributes.Set("bits", bits).Set("block_size", size).Set("zero", zeros ? 0 : middle());
    return Op(composite, {x, bytes, scales, zeros}, attributes);
  }

  // Of the first `count` numbers on the last axis.
  Tensor Floats(int axis, int64_t count) const {
    const Tensor zero = zeros ? zeros : Scalar(bytes.emitter(), Type::kFloat32, middle());
    return DequantiseBlocks(Unpacked(bytes, bits, count), scales, zero, axis, size);
  }
};

int64_t BitsOf(const Call& c) {
  const int64_t bits = c.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Unsupported("a width of ", bits, " bits");
  return bits;
}

// (a, packed b [N, blocks, bytes], a scale and a zero point for each block, the block of each place
// in the sum if they are not in order, bias)
Results MatMulNBits(const Call& c) {
  if (c.Flag("weight_prepacked")) Unsupported("weight_prepacked");
  const int64_t bits = BitsOf(c), size = CheckedCount("block_size", c.Int("block_size"));
  const int64_t width = CheckedCount("N", c.Int("N")), depth = CheckedCount("K", c.Int("K"));
  const Tensor a = c.emitter.Widen(c[0]);
  Require(Unify(a.dim(-1), depth), a.type(), " does not have ", depth, " columns");
  const auto finish = [&](Tensor y) {
    return c.emitter.Narrow(Biased(y, c.emitter.Widen(c[5])), c[0].element());
  };
  if (c[1].count() == 0) {  // A projection that is left out.
    return finish(
        Filled(c.emitter, {a.element(), Joined(a.shape().Part(0, a.rank() - 1), {width})}, 0));
  }

  const auto rows = [&](Tensor x) { return Reshape(x, {width, x.count() / width}); };
  Blocks b = {rows(c[1]), rows(c[2]), {}, bits, size};
  RequireType(b.bytes.type(), Type::kUint8);
  if (c[3]) {
    b.zeros = IsFloat(c[3].element()) ? rows(c.emitter.Widen(c[3]))
                                      : Unpacked(rows(c[3]), bits, DivideUp(depth, size));
  }
  if (c[4]) {
    const Tensor block = Slice(Flat(c[4]), 0, 0, depth);
    b = {b.bytes, Gather(b.scales, block, 1), b.zeros ? Gather(b.zeros, block, 1) : Tensor(), bits,
         1};
  }
  if (c[4] || !b.are_constant()) return finish(MatMul(a, Transpose(b.Floats(1, depth), {1, 0})));
  const int64_t may_quantize = c.Int("accuracy_level") == kLevelOfInt8 ? 1 : 0;
  return finish(b.Apply(QUERN_OP_NARROW_MAT_MUL, a, {{"may_quantize", may_quantize}}));
}

// What the codes of bitsandbytes stand for, by quant_type: FP4 and NF4.
constexpr double kBnb4Levels[2][16] = {
    {0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4,  //
     0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
    {-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,  //
     0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1}};

// (a, the codes of b [N, K] as one list, a scale for each block of that). A byte's high bits come
// first.
Results MatMulBnb4(const Call& c) {
  const int64_t width = CheckedCount("N", c.Int("N")), depth = CheckedCount("K", c.Int("K"));
  if (!c.Flag("transB", true)) Unsupported("a transB of 0");
  const int64_t kind = c.Int("quant_type");
  Require(kind == 0 || kind == 1, "quant_type is ", kind, ", but must be 0 or 1");
  const Tensor pairs = Unpacked(Unsqueeze(Flat(c[1]), 1), 4, 2);
  const Tensor codes = Slice(Flat(Slice(pairs, 1, 1, 2, -1)), 0, 0, width * depth);
  const Tensor levels =
      Gather(Reals(c.emitter, c[0].element(), kBnb4Levels[kind]), Cast(codes, Type::kInt32), 0);
  const Tensor b =
      Reshape(DequantiseBlocks(levels, Flat(c[2]), {}, 0, c.Int("block_size")), {width, depth});
  return MatMul(c[0], Transpose(b, {1, 0}));
}

// With "quern.bits", the file's types are int4 or uint4. Otherwise the table and its zero points
// are packed along their last axis.
Tensor GatherBlocks(const Call& c, Tensor indices, int axis) {
  const Tensor table = c[0];
  const int along = CheckedAxis(c.Int("quantize_axis", 1), table.rank());
  const int64_t size = CheckedCount("block_size", c.Int("block_size", 128));
  if (const int64_t bits = c.Int("quern.bits"); bits != 0) {
    return Gather(DequantiseBlocks(WithFewBits(table, bits), c[2], c[3], along, size), indices,
                  axis);
  }
  const int64_t bits = BitsOf(c);
  RequireType(table.type(), Type::kUint8);
  const Blocks b = {table, c[2], c[3] ? Unpacked(c[3], bits, c[2].dim(-1)) : Tensor(), bits, size};
  Require(axis == 0 && (bits == 8 || table.rank() > 1), "packed rows cannot be gathered on axis ",
          axis);
  if (table.rank() == 2 && along == 1 && b.are_constant()) {
    return b.Apply(QUERN_OP_NARROW_GATHER, indices);
  }
  return Gather(b.Floats(along, table.dim(-1) * (8 / bits)), indices, axis);
}

// (table, indices, scales, zero points). Unlike in Gather, an index out of range gives zeros.
Results GatherBlockQuantized(const Call& c) {
  const int axis = CheckedAxis(c.Int("gather_axis"), c[0].rank());
  const Extent rows = c[0].dim(axis);
  const Tensor inside = (c[1] >= -rows) & (c[1] < rows);
  const Tensor y = GatherBlocks(c, Where(inside, c[1], 0), axis);
  const Extents ones(c[0].rank() - 1 - axis, 1);
  return c.emitter.Narrow(Where(Reshape(inside, Joined(inside.shape(), ones)), y, 0),
                          c[2].element());
}

constexpr Lowering kLowerings[] = {
    {"com.microsoft::GatherBlockQuantized", GatherBlockQuantized, 0, kTakesHalves},
    {"com.microsoft::MatMulBnb4", MatMulBnb4},
    {"com.microsoft::MatMulNBits", MatMulNBits, 0, kTakesHalves},
};

}  // namespace

std::span<const Lowering> OrtBlockLowerings() { return kLowerings; }

}  // namespace quern::ops
