// The composites with narrow weights: the same operators on weights that are widened first.

#include "runtime/compiler/composites/narrow.h"

#include <algorithm>
#include <cstdlib>

#include "quern/composites.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/lazy_constant.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/scaled_bytes.h"

namespace quern::ops {
namespace {

using enum Type;

Tensor Floats(Tensor x) { return x ? Cast(x, kFloat32) : x; }

void RequireConstant(const Call& c, NarrowInput index, std::initializer_list<Type> types) {
  Require(!c[index] || (c[index].constant() != nullptr &&
                        std::ranges::count(types, c[index].element()) != 0),
          "input ", int{index}, " is no constant of a type that it may have");
}

int64_t BitsOf(const Call& c) {
  const Type type = c[kNarrowWeights].element();
  const int64_t whole = 8 * static_cast<int64_t>(ElementSize(type)), bits = c.Int("bits", whole);
  Require(bits == whole || (type == kUint8 && (bits == 2 || bits == 4)), type,
          " does not hold numbers of ", bits, " bits");
  return bits;
}

// Checks what all have, for `rows` rows of `depth` numbers.
Attributes CheckRows(const Call& c, int64_t rows, int64_t depth) {
  Require(c.inputs.size() <= kNarrowZeros + 1, "it has too many inputs");
  RequireConstant(c, kNarrowWeights, {kFloat16, kBfloat16, kInt8, kUint8});
  RequireConstant(c, kNarrowScales, {kFloat32, kFloat16, kBfloat16});
  RequireConstant(c, kNarrowZeros, {kFloat32, kInt8, kUint8});
  const int64_t row = std::max<int64_t>(depth, 1), zero = c.Int("zero");
  const int64_t block =
      c.op == QUERN_OP_NARROW_CONV ? row : CheckedCount("block_size", c.Int("block_size", row));
  const Extents blocks = {rows, DivideUp(depth, block)};
  for (const Tensor parameter : {c[kNarrowScales], c[kNarrowZeros]}) {
    Require(!parameter || parameter.shape() == blocks, "scales and zeros must be ", blocks);
  }
  Require(zero >= -255 && zero <= 255, "zero is ", zero, ", but must be within -255 and 255");
  return {{"bits", BitsOf(c)}, {"block_size", block}, {"zero", zero}};
}

// [N, depth], from a matrix whose rows are those of the weights.
Tensor WidenedRows(const Call& c, Tensor w, int64_t depth) {
  const int64_t bits = BitsOf(c), zero = c.Int("zero");
  Tensor levels = Floats(bits < 8 ? Unpacked(w, bits, depth) : Slice(w, 1, 0, depth));
  if (zero != 0) levels = levels - static_cast<double>(zero);
  if (!c[kNarrowScales] && !c[kNarrowZeros]) return levels;
  const int64_t block = c.Int("block_size", std::max<int64_t>(depth, 1));
  return DequantiseBlocks(levels, c[kNarrowScales], c[kNarrowZeros], 1, block);
}

Composite::Checked CheckMatMul(const Call& c) {
  const Tensor a = c[0], w = c[kNarrowWeights];
  const bool transposed = c.Flag("transposed");
  RequireType(a.type(), kFloat32);
  Require(a.rank() > 0 && w.rank() == 2, a.type(), " and ", w.type(), " cannot be multiplied");
  const int64_t rows = w.dim(transposed ? 1 : 0), depth = a.dim(-1), bits = BitsOf(c);
  Require(transposed ? bits >= 8 && w.dim(0) == depth
                     : w.dim(1) >= DivideUp(depth * std::min<int64_t>(bits, 8), 8),
          a.type(), " and ", w.type(), " cannot be multiplied");
  Attributes attributes = CheckRows(c, rows, depth);
  attributes.Set("transposed", int64_t{transposed});
  attributes.Set("may_quantize", int64_t{c.Flag("may_quantize")});
  return {attributes, {{kFloat32, Joined(a.shape().Part(0, a.rank() - 1), {rows})}}};
}

Results NarrowMatMul(const Call& c) {
  const Tensor w = c[kNarrowWeights];
  const Tensor rows = c.Flag("transposed") ? Transpose(w, {1, 0}) : w;
  return MatMul(c[0], Transpose(WidenedRows(c, rows, c[0].dim(-1)), {1, 0}));
}

Composite::Checked CheckConv(const Call& c) {
  const Tensor w = c[kNarrowWeights];
  RequireType(c[0].type(), kFloat32);
  const Attributes rows = CheckRows(c, w.dim(0), Product(w.shape().Part(1)));
  Attributes window = {{"strides", c.Ints("strides")},
                       {"dilations", c.Ints("dilations")},
                       {"pads", c.attributes.ExtentsOf("pads")},
                       {"group", c.Int("group", 1)}};
  const ValueType floats = {kFloat32, w.shape()};
  const Extents shape = AsShapeOfValue(c.attributes.ExtentsOf("shape"));
  const Signature in_floats = {
      QUERN_OP_CONV, {&c[0].type(), &floats}, window, shape.empty() ? nullptr : &shape};
  const ValueType output = FindKernel(QUERN_OP_CONV)->prepare(in_floats).outputs[0];
  return {window.Set("zero", rows.Int("zero")), {output}};
}

Results NarrowConv(const Call& c) {
  const Tensor w = c[kNarrowWeights];
  const int64_t depth = Product(w.shape().Part(1));
  const Tensor rows = WidenedRows(c, Reshape(w, {w.dim(0), depth}), depth);
  return Op(QUERN_OP_CONV, {c[0], Reshape(rows, w.shape())}, c.attributes);
}

int64_t DepthOfTable(const Call& c) {
  const Tensor w = c[kNarrowWeights];
  Require(w.rank() == 2, "the table is ", w.type(), ", but must be a matrix");
  return w.dim(1) * std::max<int64_t>(8 / BitsOf(c), 1);
}

Composite::Checked CheckGather(const Call& c) {
  Require(c[0].element() == kInt32 || c[0].element() == kInt64, "the indices are ", c[0].type());
  const int64_t depth = DepthOfTable(c);
  return {CheckRows(c, c[kNarrowWeights].dim(0), depth),
          {{kFloat32, Joined(c[0].shape(), {depth})}}};
}

Results NarrowGather(const Call& c) {
  return Gather(WidenedRows(c, c[kNarrowWeights], DepthOfTable(c)), c[0], 0);
}

constexpr Composite kComposites[] = {
    {QUERN_OP_NARROW_MAT_MUL, CheckMatMul, NarrowMatMul, /*takes_halves=*/true},
    {QUERN_OP_NARROW_CONV, CheckConv, NarrowConv, /*takes_halves=*/true},
    {QUERN_OP_NARROW_GATHER, CheckGather, NarrowGather, /*takes_halves=*/true},
};

}  // namespace

std::span<const Composite> NarrowComposites() { return kComposites; }

Tensor Unpacked(Tensor bytes, int64_t bits, int64_t count) {
  Require(bytes.element() == kUint8, "the packed numbers are ", bytes.type(), ", not bytes");
  if (bits == 8) return Slice(bytes, -1, 0, count);
  const Tensor shifts = Iota(bytes.emitter(), 8 / bits, kUint8) * bits;
  const Tensor fields = Binary(
      "BitwiseAnd", Binary("ShiftRight", Unsqueeze(Flat(bytes), 1), shifts), (1 << bits) - 1);
  const Extents rows = bytes.shape().Part(0, bytes.rank() - 1);
  return Slice(Reshape(fields, Joined(rows, {bytes.dim(-1) * (8 / bits)})), -1, 0, count);
}

Tensor WithFewBits(Tensor x, int64_t bits) {
  if ((bits != 2 && bits != 4) || x.constant() == nullptr || x.count() == 0) return x;
  return WithRecipe(x, kFewBitsRecipe, {}, {{"bits", bits}});
}

// The blocks get an axis of their own, so that no parameter is repeated in memory.
Tensor DequantiseBlocks(Tensor x, Tensor scales, Tensor zeros, int axis, int64_t block) {
  const int64_t extent = x.dim(axis), blocks = DivideUp(extent, CheckedCount("block_size", block));
  if (blocks <= 1) block = extent;
  const auto by_block = [&](Tensor parameter) {
    if (parameter.count() == 1) return Reshape(parameter, {});
    Require(parameter.rank() == x.rank() && parameter.dim(axis) == blocks,
            "a scale or zero point is ", parameter.type(), ", which does not fit axis ", axis,
            " of ", x.type());
    return Unsqueeze(parameter, axis + 1);
  };
  const Extents before = x.shape().Part(0, axis), after = x.shape().Part(axis + 1);
  scales = Floats(scales);
  zeros = Floats(zeros);
  Tensor y = PadAxis(Floats(x), axis, 0, blocks * block - extent);
  y = Reshape(y, Joined(Joined(before, {blocks, block}), after));
  if (zeros) y = y - by_block(zeros);
  if (scales) y = y * by_block(scales);
  y = Slice(Reshape(y, Joined(Joined(before, {blocks * block}), after)), axis, 0, extent);
  if (!IsLazy(y)) return y;
  return WithRecipe(y, kBlocksRecipe, {Floats(x), scales, zeros},
                    {{"axis", axis}, {"block_size", block}});
}

}  // namespace quern::ops
