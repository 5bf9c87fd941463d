// Typical networks with a batch and lengths that vary. The hints equal the networks' own extents.

#include <gtest/gtest.h>

#include "runtime/compiler/passes/test_network.h"

namespace quern::passes {
namespace {

using Network = std::vector<ValueId> (*)(TestNetwork& net, Extent batch, Extent m, Extent n);

void ExpectFreeAndAsIfStatic(Network network) {
  TestNetwork fixed;
  const std::string ops = fixed.Check(network(fixed, 5, 14, 22));
  for (const Shape& hints : {Shape{2, 4, 4}, Shape{3, 12, 6}, Shape{4, 4, 8}}) {
    TestNetwork net(1, hints);
    const Extents& free = net.variables();
    EXPECT_EQ(net.Check(network(net, free[0], free[1], free[2])), ops);
    EXPECT_TRUE(net.Admits({2, 4, 4}));
    EXPECT_TRUE(net.Admits({7, 250, 66}));
    EXPECT_TRUE(net.Admits({300, 6, 1000}));
  }
}

TEST(FreeAxes, OfAResidualNetwork) {
  ExpectFreeAndAsIfStatic([](TestNetwork& net, Extent batch, Extent height, Extent width) {
    const ValueId x = net.Input({batch, 3, height, width});
    const ValueId padded = net.Op("Pad", {x, net.Ints({0, 0, 1, 1, 0, 0, 1, 1})});
    const ValueId stem = net.MaxPool(net.Op("Relu", {net.BatchNorm(net.Conv(padded, 4, 3, 0))}));
    const ValueId block = net.Op("Add", {net.BatchNorm(net.Conv(stem, 4, 7, 3)), stem});
    return std::vector{net.Dense(net.Op("Flatten", {net.Op("GlobalAveragePool", {block})}), 4)};
  });
}

TEST(FreeAxes, OfSlicesShufflesAndSkips) {
  ExpectFreeAndAsIfStatic([](TestNetwork& net, Extent batch, Extent height, Extent width) {
    const ValueId skip = net.Conv(net.Input({batch, 1, height, width}), 6);
    const ValueId deep = net.Conv(net.Slice(net.MaxPool(skip), 1, 3, 6), 8);
    const ValueId up = net.Op("DepthToSpace", {deep}, {{"blocksize", int64_t{2}}});
    const ValueId both = net.Op("Concat", {net.Op("Relu", {up}), skip}, {{"axis", int64_t{1}}});
    const ValueId groups = net.Reshape(both, {0, 2, 4, height, width});
    const ValueId shuffled = net.Reshape(net.Transpose(groups, {0, 2, 1, 3, 4}), net.shape(both));
    return std::vector{net.Conv(shuffled, 1)};
  });
}

TEST(FreeAxes, OfATransformerLayer) {
  ExpectFreeAndAsIfStatic([](TestNetwork& net, Extent batch, Extent length, Extent past) {
    const ValueId input = net.Input({batch, length, 12});
    const ValueId mean = net.Op("ReduceMean", {net.Op("Mul", {input, input}), net.Ints({2})});
    const ValueId x =
        net.Op("Div", {input, net.Op("Sqrt", {net.Op("Add", {mean, net.Scalar(0.5)})})});
    const auto heads = [&] {
      return net.Transpose(net.Reshape(net.Dense(x, 12), {batch, length, 3, 4}), {0, 2, 1, 3});
    };
    const auto cached = [&] {
      return net.Op("Concat", {net.Input({batch, 3, past, 4}), heads()}, {{"axis", int64_t{2}}});
    };
    const ValueId keys = cached(), values = cached();
    const ValueId scores = net.Op("MatMul", {heads(), net.Transpose(keys, {0, 1, 3, 2})});
    const ValueId weights = net.Op("Softmax", {net.Op("Div", {scores, net.Scalar(70)})});
    const ValueId mixed = net.Transpose(net.Op("MatMul", {weights, values}), {0, 2, 1, 3});
    const ValueId rows = net.Dense(net.Reshape(mixed, {batch * length, 12}), 12);
    const ValueId sum = net.Op("Add", {net.Reshape(rows, {batch, length, 12}), input});
    const ValueId last = net.Slice(sum, 1, -1, length);
    return std::vector{net.Op("Log", {net.Op("Softmax", {last})}), keys, values};
  });
}

TEST(FreeAxes, OfOneBitLayers) {
  ExpectFreeAndAsIfStatic([](TestNetwork& net, Extent batch, Extent height, Extent width) {
    const auto signs = [&](const Shape& shape) {
      return net.Op("Sign", {net.Op("Add", {net.Constant(shape), net.Scalar(0.1F)})});
    };
    const ValueId x = net.Op("Sign", {net.BatchNorm(net.Input({batch, 4, height, width}))});
    const ValueId sums = net.Op("Conv", {x, signs({6, 4, 3, 3})}, {{"pads", Shape(4, 1)}});
    const ValueId pixels = net.Transpose(net.Op("Sign", {net.MaxPool(sums)}), {0, 2, 3, 1});
    return std::vector{net.Op("MatMul", {pixels, signs({6, 4})})};
  });
}

TEST(FreeAxes, ReadATableAtTheirPositionsWithoutGathering) {
  TestNetwork net(1, {4, 4});
  const Extent length = net.variables()[0], past = net.variables()[1];
  const ValueId positions =
      net.Op("Range", {net.Ints({past}), net.Ints({past + length}), net.Ints({1})});
  const ValueId rows = net.Op("Gather", {net.Constant({16, 4}), positions});
  EXPECT_EQ(net.Check({net.Op("Add", {net.Input({length, 4}), rows})}), "View Add");
  EXPECT_TRUE(net.Admits({10, 6}));
  EXPECT_FALSE(net.Admits({10, 7}));
}

}  // namespace
}  // namespace quern::passes
