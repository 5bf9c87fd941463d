// Each way in which files spell narrow weights ends in a composite, with weights of the file's
// size. Weights have more than 4,096 numbers here, since fewer are widened at once.

#include <gtest/gtest.h>

#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

using enum Type;

constexpr int64_t kDepth = 100, kColumns = 48, kCount = kDepth * kColumns;

class NarrowWeights : public testing::Test, protected TestNetwork {
 protected:
  NarrowWeights() { TakeComposites(); }

  ValueId To(Type type, ValueId x) { return Op("Cast", {x}, {{"to", static_cast<int64_t>(type)}}); }
  ValueId Whole(const Shape& shape, Type type, int64_t low, int64_t high) {
    std::vector<float> numbers(Product(shape));
    for (float& number : numbers) number = static_cast<float>(Pick(low, high));
    return To(type, Constant(shape, numbers));
  }
  ValueId Bytes(const Shape& shape) { return Whole(shape, kInt8, -128, 127); }
  ValueId Nibbles(const Shape& shape) { return Whole(shape, kInt8, -8, 7); }
  ValueId Halves(const Shape& shape) { return To(kFloat32, To(kFloat16, Constant(shape))); }
  ValueId Dequantize(const std::vector<ValueId>& inputs, int64_t axis, int64_t block = 0,
                     int64_t bits = 0) {
    return Op("DequantizeLinear", inputs,
              {{"axis", axis}, {"block_size", block}, {"quern.bits", bits}});
  }
  ValueId Times(ValueId weights) { return Op("MatMul", {Input({2, 3, kDepth}), weights}); }
  ValueId Rows(ValueId table) { return Op("Gather", {table, To(kInt64, Input({2}, {47, -3}))}); }

  // Of the one node's weights.
  void Expect(ValueId output, std::string_view op, size_t bytes) {
    ASSERT_EQ(Check({output}), op);
    EXPECT_EQ(optimised().type(Last().inputs[1]).bytes(), bytes);
  }
  const Node& Last() const { return optimised().nodes.back(); }
};

TEST_F(NarrowWeights, HalvesAreReadAsTheyLie) {
  Expect(Times(Halves({kDepth, kColumns})), "NarrowMatMul", 2 * kCount);
  EXPECT_EQ(Last().attributes.Int("transposed"), 1);
}

TEST_F(NarrowWeights, ATranspositionIsNotCarriedOut) {
  Expect(Times(Transpose(Halves({kColumns, kDepth}), {1, 0})), "NarrowMatMul", 2 * kCount);
  EXPECT_EQ(Last().attributes.Int("transposed"), 0);
}

TEST_F(NarrowWeights, ASliceOfHalvesStaysHalves) {
  Expect(Times(Slice(Halves({kDepth, 99}), 1, 3, 3 + kColumns)), "NarrowMatMul", 2 * kCount);
}

TEST_F(NarrowWeights, BatchNormIsNotFoldedIntoHalves) {
  const ValueId y = Op("Conv", {Input({1, 70, 1, 1}), Halves({64, 70, 1, 1})});
  EXPECT_EQ(Check({BatchNorm(y)}), "NarrowConv Mul Add");
}

TEST_F(NarrowWeights, BytesWithOneScaleAndZero) {
  const ValueId w = Whole({kDepth, kColumns}, kUint8, 0, 255);
  Expect(Times(Dequantize({w, Scalar(0.5F), Whole({}, kUint8, 99, 99)}, 0)), "NarrowMatMul",
         kCount);
  EXPECT_EQ(Last().attributes.Int("zero"), 99);
}

TEST_F(NarrowWeights, BytesByChannelThatAreTransposed) {
  const ValueId w =
      Dequantize({Bytes({kColumns, kDepth}), Constant({kColumns}), Bytes({kColumns})}, 0);
  Expect(Times(Transpose(w, {1, 0})), "NarrowMatMul", kCount);
}

TEST_F(NarrowWeights, NibblesByChannel) {
  const ValueId w = Dequantize({Nibbles({kDepth, kColumns}), Constant({kColumns})}, 1, 0, 4);
  Expect(Times(w), "NarrowMatMul", kCount / 2);
}

TEST_F(NarrowWeights, NibblesInBlocksOfWhichTheLastIsShort) {
  const Shape blocks = {4, kColumns};
  const ValueId w =
      Dequantize({Nibbles({kDepth, kColumns}), Constant(blocks), Nibbles(blocks)}, 0, 32, 4);
  Expect(Times(w), "NarrowMatMul", kCount / 2);
}

TEST_F(NarrowWeights, BlocksThatAreSpelledOut) {
  const Shape blocks = {kColumns, 5, 1};
  const ValueId levels = Op("Sub", {To(kFloat32, Bytes({kColumns, 5, 20})), Constant(blocks)});
  const ValueId w = Reshape(Op("Mul", {Constant(blocks), levels}), {kColumns, kDepth});
  Expect(Times(Transpose(w, {1, 0})), "NarrowMatMul", kCount);
  EXPECT_EQ(Last().attributes.Int("block_size"), 20);
}

TEST_F(NarrowWeights, AListOfAllBlocks) {
  const ValueId list = Dequantize({Nibbles({kCount / 20, 20}), Constant({kCount / 20})}, 0, 0, 4);
  Expect(Times(Transpose(Reshape(list, {kColumns, kDepth}), {1, 0})), "NarrowMatMul", kCount / 2);
  EXPECT_EQ(Last().attributes.Int("block_size"), 20);
}

TEST_F(NarrowWeights, BlocksThatRunOnIntoTheNextRowStayFloats) {
  const ValueId list = Dequantize({Bytes({kCount}), Constant({kCount / 32})}, 0, 32);
  EXPECT_EQ(Check({Times(Transpose(Reshape(list, {kColumns, kDepth}), {1, 0}))}), "MatMul");
}

TEST_F(NarrowWeights, ScalesAlongTheSumStayFloats) {
  EXPECT_EQ(Check({Times(Dequantize({Bytes({kDepth, kColumns}), Constant({kDepth})}, 0))}),
            "MatMul");
}

TEST_F(NarrowWeights, BlocksOfColumnsStayFloats) {
  const ValueId w = Dequantize({Bytes({kDepth, kColumns}), Constant({kDepth, 3})}, 1, 16);
  EXPECT_EQ(Check({Times(w)}), "MatMul");
}

TEST_F(NarrowWeights, ProjectionsOfOneKindMerge) {
  const ValueId x = Input({3, kDepth});
  const auto blocks = [&](int64_t block) {
    const ValueId scales = Constant({DivideUp(kDepth, block), kColumns});
    return Dequantize({Nibbles({kDepth, kColumns}), scales}, 0, block, 4);
  };
  const auto project = [&](ValueId w) { return Transpose(Op("MatMul", {x, w}), {1, 0}); };
  const std::string ops = Check({project(blocks(32)), project(blocks(32)), project(blocks(16))});
  EXPECT_EQ(ops, "NarrowMatMul View View NarrowMatMul View");
}

TEST_F(NarrowWeights, ConvolutionOfBytes) {
  const ValueId w = Dequantize({Bytes({32, 16, 3, 3}), Constant({32}), Bytes({32})}, 0);
  const ValueId x = Transpose(Input({1, 3, 3, 16}), {0, 3, 1, 2});
  Expect(Transpose(Op("Conv", {x, w}), {0, 2, 3, 1}), "NarrowConv", 32 * 16 * 9);
}

TEST_F(NarrowWeights, TableOfHalves) {
  Expect(Rows(Halves({kColumns, kDepth})), "Cast NarrowGather", 2 * kCount);
}

TEST_F(NarrowWeights, TableOfNibbles) {
  const ValueId table =
      Dequantize({Nibbles({kColumns, kDepth}), Constant({kColumns, 4})}, 1, 32, 4);
  Expect(Rows(table), "Cast NarrowGather", kCount / 2);
}

}  // namespace
}  // namespace quern::passes
