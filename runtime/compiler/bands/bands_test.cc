#include "runtime/compiler/bands/bands.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "runtime/compiler/passes/test_network.h"

namespace quern {
namespace {

class Network : public passes::TestNetwork {
 public:
  explicit Network(const BandLimits& limits, unsigned seed = 1, const Shape& hints = {})
      : TestNetwork(seed, hints) {
    ThenRewrite([this, limits](Graph graph) {
      whole_ = graph;
      const StatusOr<Graph> in_bands = InBands(std::move(graph), limits);
      is_refused_ = !in_bands.ok();
      return in_bands.value_or(whole_);
    });
  }

  ValueId Upsample(ValueId x, const char* mode) {
    std::vector<float> scales(shape(x).size(), 2);
    scales[0] = scales[1] = 1;
    return Op("Resize", {x, kNoValue, Constant({std::ssize(scales)}, scales)}, {{"mode", mode}});
  }

  ValueId UNet(const Extents& image) {
    const ValueId skip = Op("Relu", {Conv(Input(image), 16)});
    const ValueId low = Conv(MaxPool(Conv(MaxPool(skip), 16)), 16);
    const ValueId up = Upsample(Conv(Upsample(low, "nearest"), 16), "linear");
    return Conv(Conv(Op("Concat", {up, skip}, {{"axis", 1}}), 16), 1);
  }

  bool IsInBands() const { return optimised().nodes.size() > whole_.nodes.size(); }
  bool is_refused() const { return is_refused_; }
  const Graph& whole() const { return whole_; }

 private:
  Graph whole_;
  bool is_refused_ = false;
};

// The most that the values between nodes take at one time.
int64_t PeakBytes(const Graph& graph) {
  const Uses uses(graph);
  std::vector<int64_t> live(graph.nodes.size());
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (uses.producer[value] < 0 || uses.readers[value].empty()) continue;
    for (int node = uses.producer[value]; node <= uses.readers[value].back(); ++node) {
      live[node] += graph.type(value).bytes().hint();
    }
  }
  return std::ranges::max(live);
}

ValueId AnyLayer(Network& n, ValueId x, ValueId earlier) {
  const Shape shape = n.shape(x);
  const size_t axes = shape.size() - 2;
  const auto each = [&](size_t count, int64_t low, int64_t high) {
    Shape numbers(count);
    for (int64_t& number : numbers) number = n.Pick(low, high);
    return numbers;
  };
  const bool is_large = *std::min_element(shape.begin() + 2, shape.end()) >= 5;
  const Attributes window = {{"strides", each(axes, 1, 2)},
                             {"dilations", each(axes, 1, 2)},
                             {"pads", each(2 * axes, 0, 2)}};
  switch (n.Pick(is_large ? 0 : 3, 15)) {
    case 0:
    case 1: {
      Shape weights = each(2 + axes, 1, 3);
      weights[1] = shape[1];
      return n.Op("Conv", {x, n.Constant(weights)}, window);
    }
    case 2:
      return n.Op(n.Pick(0, 1) == 0 ? "MaxPool" : "AveragePool", {x},
                  {{"kernel_shape", Shape(axes, 3)},
                   {"strides", each(axes, 1, 2)},
                   {"pads", each(2 * axes, 0, 1)},
                   {"ceil_mode", n.Pick(0, 1)},
                   {"count_include_pad", n.Pick(0, 1)}});
    case 3:
      return is_large ? x : n.Upsample(x, n.Pick(0, 1) == 0 ? "nearest" : "linear");
    case 4:
      return n.shape(earlier) == n.shape(x) ? n.Op("Concat", {x, earlier}, {{"axis", 1}}) : x;
    case 5:
      return n.Op("Add", {x, n.shape(earlier) == n.shape(x) ? earlier : n.Input(shape)});
    case 6:
      return n.Op("Mul", {x, n.Op("Sigmoid", {n.Op("GlobalAveragePool", {x})})});
    case 7:
      return n.Op("Softmax", {x}, {{"axis", n.Pick(1, 2)}});
    case 8:
      return n.Slice(x, 2, n.Pick(0, shape[2] / 2), shape[2], n.Pick(1, 2));
    case 9:
      return n.Op("Gather", {x, n.Ints(each(7, -shape[2], shape[2] - 1))}, {{"axis", 2}});
    case 10: {
      Shape weights = each(2 + axes, 2, 3);
      weights[0] = shape[1];
      return n.Op("ConvTranspose", {x, n.Constant(weights)},
                  {{"strides", each(axes, 1, 2)}, {"pads", each(2 * axes, 0, is_large ? 2 : 0)}});
    }
    case 11:
      return n.Op("Resize", {x, kNoValue, kNoValue, n.Ints(each(1, 3, 30))},
                  {{"axes", Shape{2}}, {"mode", n.Pick(0, 1) == 0 ? "nearest" : "cubic"}});
    case 12:
      return n.Op("Pad", {x, n.Ints(each(2, 0, 2)), kNoValue, n.Ints({n.Pick(1, axes + 1)})},
                  {{"mode", n.Pick(0, 1) == 0 ? "constant" : "edge"}});
    default:
      return n.Op("Tanh", {n.Conv(x, n.Pick(1, 3))});
  }
}

TEST(Bands, RandomNetworksGiveWhatTheyGaveWhole) {
  constexpr unsigned kSeeds = 200;
  unsigned in_bands = 0;
  for (unsigned seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Network n({.whole_bytes = 64, .piece_bytes = 60 << seed % 4}, seed);
    Shape image = {n.Pick(0, 3) == 0 ? 3 : 1, n.Pick(1, 3), n.Pick(5, 24)};
    if (n.Pick(0, 3) != 0) image.push_back(n.Pick(5, 8));
    std::vector<ValueId> values = {n.Input(image)};
    const auto any = [&] { return values[n.Pick(0, std::ssize(values) - 1)]; };
    for (int64_t layers = n.Pick(2, 8); layers > 0; --layers)
      values.push_back(AnyLayer(n, values.back(), any()));
    n.Check({values.back(), any()}, 1e-4F);
    EXPECT_FALSE(n.is_refused());
    in_bands += n.IsInBands() ? 1 : 0;
  }
  EXPECT_GT(in_bands, kSeeds / 3);
}

TEST(Bands, APoolsIndicesCountInTheWholeImage) {
  Network n({.whole_bytes = 64, .piece_bytes = 200});
  const ValueId x = n.Conv(n.Conv(n.Input({1, 1, 16, 6}), 2), 2);
  const ValueId indices = n.Emit("MaxPool", {x}, 2, {{"kernel_shape", Shape{2, 2}}})[1];
  n.Check({n.Op("Cast", {indices}, {{"to", QUERN_FLOAT32}})});
  EXPECT_TRUE(n.IsInBands());
}

TEST(Bands, AUNetKeepsNoTensorWhole) {
  Network n({});
  n.OnlyOptimise({n.UNet({1, 1, 4096, 4096})});
  EXPECT_LT(PeakBytes(n.optimised()), PeakBytes(n.whole()) / 8);
}

TEST(Bands, APlanForSmallImagesDoesNotServeLargeOnes) {
  Network n({}, 1, {16});
  n.OnlyOptimise({n.UNet({1, 1, 4 * n.variables()[0], 1024})});
  EXPECT_FALSE(n.IsInBands() || n.is_refused());
  EXPECT_TRUE(n.Admits({100}));
  EXPECT_FALSE(n.Admits({1024}));
}

TEST(Bands, NeedAGraphOfOneSize) {
  Network n({}, 1, {1024});
  n.OnlyOptimise({n.UNet({1, 1, 4 * n.variables()[0], 1024})});
  EXPECT_TRUE(n.is_refused());
}

}  // namespace
}  // namespace quern
