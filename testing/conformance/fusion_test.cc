// The blocks that networks are made of, which plugins fuse, and whole random graphs.

#include <algorithm>
#include <cmath>
#include <set>

#include "quern/ops.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

Value Layer(Case& c, const Value& x, int64_t channels, const Window& window) {
  return Activation(c, Bias(c, Conv(c, x, channels, window)));
}

Value AnyLayer(Case& c, const Value& x, int64_t channels) {
  return Layer(c, x, channels, Window::Same(c.OneOf({1, 3})));
}

Value Image(Case& c) { return c.Input(ImageShape(c, Extent(c, 40), 12)); }

// Now and then a value inside a block is needed outside it too, which forbids most fusions.
Value MaybeKeep(Case& c, const Value& x) {
  if (c.OneIn(8)) c.Output(x);
  return x;
}

QUERN_CASES(Block, Residual, 12) {
  const Value x = Activation(c, Image(c));
  const Value narrow = MaybeKeep(c, AnyLayer(c, x, Extent(c, 40)));
  const Value wide = MaybeKeep(c, Bias(c, Conv(c, narrow, x.channels(), Window::Same(3))));
  const Value shortcut = c.OneIn(2) ? x : Bias(c, Pointwise(c, x, x.channels()));
  c.Output(Map(c, "Relu", {Map(c, "Add", {wide, shortcut})}));
}

QUERN_CASES(Block, ResidualIsTheLayersOwnInput, 8) {
  const Value x = Activation(c, Image(c));
  const Value y = Conv(c, x, x.channels(), Window::Same(c.OneOf({1, 3})));
  c.Output(Pointwise(c, Map(c, "Add", {y, x}), Extent(c, 20)));
}

Value SqueezeAndExcite(Case& c, const Value& x) {
  const Value mean = Over(c, QUERN_OP_REDUCE_MEAN, x, 1, 3);
  const Value squeezed = Layer(c, mean, Extent(c, 12), Window::Same(1));
  return Map(c, "Mul", {x, Map(c, "Sigmoid", {Bias(c, Pointwise(c, squeezed, x.channels()))})});
}

void InvertedResidual(Case& c, const Value& x, int64_t expansion, bool excite) {
  const int64_t side = c.OneOf({3, 3, 5});
  const int64_t stride = c.OneOf({1, 1, 2});
  Value y = expansion == 1 ? x : Layer(c, x, expansion * x.channels(), Window::Same(1));
  y = Activation(c, Bias(c, Depthwise(c, MaybeKeep(c, y), Window::Same(side, stride))));
  if (excite) y = SqueezeAndExcite(c, y);
  y = Bias(c, Pointwise(c, MaybeKeep(c, y), stride == 1 ? x.channels() : Extent(c, 40)));
  c.Output(stride == 1 ? Map(c, "Add", {y, x}) : y);
}

QUERN_CASES(Block, DepthwiseBetweenPointwise, 24) {
  const Value x = c.Input(ImageShape(c, Extent(c, 33), 18));
  InvertedResidual(c, x, c.OneOf({1, 2, 4, 6}), false);
}

QUERN_CASES(Block, LargeDepthwiseBetweenPointwise, 4) {
  const Shape shapes[] = {{1, 56, 56, 24}, {1, 14, 14, 96}, {1, 75, 101, 16}, {2, 29, 27, 30}};
  InvertedResidual(c, c.Input(shapes[c.index() % 4]), 6, c.OneIn(4));
}

QUERN_CASES(Block, SqueezeAndExcite, 12) {
  const Value x = Image(c);
  InvertedResidual(c, x, c.OneOf({1, 4}), true);
}

QUERN_CASES(Block, ConcatenatedLayers, 20) {
  const Value x = Image(c);
  std::vector<Value> parts;
  for (int64_t left = c.Pick(2, 4); left > 0; --left) {
    const Value from = parts.empty() || c.OneIn(2) ? x : parts.back();
    parts.push_back(c.OneIn(5)   ? from
                    : c.OneIn(5) ? MaxPool(c, from, Window::Same(5))
                                 : MaybeKeep(c, AnyLayer(c, from, Extent(c, 33))));
  }
  const Value joined = Concat(c, parts, 3);
  c.Output(c.OneIn(4) ? joined : AnyLayer(c, joined, Extent(c, 40)));
}

QUERN_CASES(Block, SplitChannels, 20) {
  const Value image = Image(c);
  const int64_t half = Extent(c, 33);
  const Value x = AnyLayer(c, image, 2 * half);
  const Value left = Slice(c, x, 3, 0, half);
  const Value right = Slice(c, x, 3, half, half);
  const Value y = c.OneIn(3) ? Depthwise(c, right, Window::Same(3)) : AnyLayer(c, right, half);
  const Value joined = Concat(c, {left, right, Map(c, "Add", {y, right})}, 3);
  c.Output(AnyLayer(c, joined, Extent(c, 40)));
}

QUERN_CASES(Block, ShuffledChannels, 6) {
  const Value image = Image(c);
  const Value x = AnyLayer(c, image, 2 * Extent(c, 29));
  const Shape& s = x.shape;
  const Value pairs = Transpose(c, Reshape(c, x, {s[0], s[1], s[2], 2, s[3] / 2}), {0, 1, 2, 4, 3});
  c.Output(Depthwise(c, Reshape(c, pairs, s), Window::Same(3)));
}

void UNetLevel(Case& c, const Shape& shape, int64_t most_channels) {
  const Window three = Window::Same(3);
  const auto channels = [&] { return most_channels / 2 + Extent(c, most_channels / 2); };
  const Value x = c.Input(shape);
  const Value skip = Layer(c, x, channels(), three);
  const Value pooled = MaxPool(c, skip, {{2, 2}, {2, 2}, {1, 1}, {0, 0, 0, 0}});
  const Value up = Upsample(c, Layer(c, pooled, channels(), three), 2);
  const Value joined = Concat(c, {up, c.OneIn(3) ? x : skip}, 3);
  c.Output(Layer(c, joined, channels(), three));
}

QUERN_CASES(Block, UNetLevel, 10) {
  UNetLevel(c, {c.Pick(1, 2), 2 * c.Pick(1, 7), 2 * c.Pick(1, 7), Extent(c, 20)}, 20);
}

QUERN_CASES(Block, LargeUNetLevel, 2) {
  UNetLevel(c, {1, 2 * c.Pick(22, 26), 2 * c.Pick(22, 26), 32}, 48);
}

// With channels first, biases and batch norm, so that the runtime's rewrites take part.
QUERN_CASES(Block, AsExportersWriteIt, 10) {
  Value x = c.Input({c.Pick(1, 2), Extent(c, 20), c.Pick(3, 14), c.Pick(3, 14)});
  for (int layer = 0; layer < 2; ++layer) {
    const int64_t channels = Extent(c, 40);
    const int64_t terms = x.shape[1] * 9;
    const Value weights = c.Constant({channels, x.shape[1], 3, 3}, WeightFill(terms));
    const auto statistic = [&](double low) { return c.Constant({channels}, {low, 1}); };
    const Shape shape = {x.shape[0], channels, x.shape[2], x.shape[3]};
    AddConvRoundings(c, x.shape[1], Window::Same(3));
    x = MaybeKeep(c, c.Op("Conv", {x, weights, statistic(-1)}, shape, "pads=[1,1,1,1]"));
    c.AddRoundings(8, 2);
    x = c.Op("BatchNormalization", {x, statistic(-1), statistic(-1), statistic(-1), statistic(0.5)},
             shape);
    x = Map(c, "Relu", {x});
  }
  c.Output(x);
}

Value Attention(Case& c, const Value& x, const Value& memory, int64_t heads) {
  const int64_t batch = x.shape[0];
  const int64_t width = x.channels() / heads;
  const auto project = [&](const Value& from, const Shape& order) {
    const Value wide = Dense(c, from, x.channels());
    return Transpose(c, Reshape(c, wide, {batch, from.shape[1], heads, width}), order);
  };
  const Value queries = project(x, {0, 2, 1, 3});
  const Value keys = project(memory, {0, 2, 3, 1});
  const Value values = project(memory, {0, 2, 1, 3});
  Value scores = Map(c, "Mul", {MatMul(c, queries, keys), c.Scalar(1 / std::sqrt(width))});
  if (c.OneIn(2)) {  // A mask that leaves each row its first key.
    const Shape last = {c.OneIn(2) ? batch : 1, 1, c.OneIn(2) ? x.shape[1] : 1, 1};
    Shape rest = last;
    rest.back() = memory.shape[1] - 1;
    const Fill hidden = {.specials = {c.OneOf({-kInfinity, -1e4})}};
    scores = Map(c, "Add", {scores, Concat(c, {c.Input(last), c.Input(rest, hidden)}, 3)});
  }
  const Value mixed = MatMul(c, MaybeKeep(c, Over(c, QUERN_OP_SOFTMAX, scores, 3, 4)), values);
  return Reshape(c, Transpose(c, mixed, {0, 2, 1, 3}), x.shape);
}

QUERN_CASES(Block, Attention, 24) {
  const int64_t heads = c.Pick(1, 4);
  const Value x = c.Input({c.Pick(1, 2), Extent(c, 50), heads * c.OneOf({5, 8, 16, 24, 32, 64})});
  const Value memory = c.OneIn(3) ? c.Input({x.shape[0], Extent(c, 70), x.channels()}) : x;
  c.Output(Attention(c, x, memory, heads));
}

QUERN_CASES(Block, LargeAttention, 3) {
  const int64_t lengths[] = {128, 197, 530};
  const Value x = c.Input({1, lengths[c.index() % 3], 128});
  c.Output(Attention(c, x, x, c.OneOf({2, 4})));
}

QUERN_CASES(Block, Encoder, 8) {
  const int64_t heads = c.Pick(1, 3);
  Value x = c.Input({c.Pick(1, 2), Extent(c, 40), heads * c.OneOf({8, 12, 32})});
  x = LayerNorm(c, Map(c, "Add", {Dense(c, Attention(c, x, x, heads), x.channels()), x}));
  const Value hidden = Map(c, "Gelu", {Dense(c, x, 4 * x.channels())});
  c.Output(LayerNorm(c, MaybeKeep(c, Map(c, "Add", {Dense(c, hidden, x.channels()), x}))));
}

QUERN_CASES(Block, RecurrentCell, 6) {
  const int64_t width = Extent(c, 70);
  const Value state = c.Input({c.Pick(1, 3), width});
  const Value gates = Dense(c, Concat(c, {c.Input(state.shape), state}, 1), 4 * width);
  const auto gate = [&](const char* op, int64_t place) {
    return Map(c, op, {Slice(c, gates, 1, place * width, width)});
  };
  const Value kept = Map(c, "Mul", {gate("Sigmoid", 0), c.Input(state.shape)});
  const Value cell = Map(c, "Add", {kept, Map(c, "Mul", {gate("Sigmoid", 1), gate("Tanh", 2)})});
  c.Output(cell);
  c.Output(Map(c, "Mul", {gate("Sigmoid", 3), Map(c, "Tanh", {cell})}));
}

// Grows a graph of images in which any value may be read any number of times.
class RandomGraph {
 public:
  explicit RandomGraph(Case& c) : c_(c), values_({c.Input(ImageShape(c, Extent(c, 24), 9))}) {}

  void Grow() {
    const int64_t last = std::ssize(values_) - 1;
    const Value x = Take(c_.OneIn(3) ? c_.Pick(0, last) : last);
    values_.push_back(c_.OneIn(3) ? Join(x) : c_.OneIn(3) ? Move(x) : Compute(x));
  }

  void Finish() {
    for (size_t i = 0; i < values_.size(); ++i) {
      if (!read_.contains(i) || c_.OneIn(8)) c_.Output(values_[i]);
    }
  }

 private:
  Value Take(size_t index) {
    read_.insert(index);
    return values_[index];
  }

  // A value whose first so many extents are those of `x`.
  Value Partner(const Value& x, int axes) {
    std::vector<size_t> fitting;
    for (size_t i = 0; i < values_.size(); ++i) {
      if (std::equal(x.shape.begin(), x.shape.begin() + axes, values_[i].shape.begin())) {
        fitting.push_back(i);
      }
    }
    return Take(fitting[c_.Pick(0, std::ssize(fitting) - 1)]);
  }

  Value Join(const Value& x) {
    if (x.channels() < 64 && c_.OneIn(3)) return Concat(c_, {Partner(x, 3), x}, 3);
    const Value other = Partner(x, 4);
    if (c_.OneIn(4)) return Map(c_, "Mul", {x, Map(c_, "Sigmoid", {other})});
    const Value joined = Map(c_, c_.OneOf({"Add", "Add", "Sub", "Max"}), {other, x});
    return other.id == x.id || c_.OneIn(2) ? Map(c_, "Mul", {joined, c_.Scalar(0.5)}) : joined;
  }

  Value Move(const Value& x) {
    const Shape& s = x.shape;
    switch (c_.Pick(0, Product(s) < 4000 ? 5 : 3)) {
      case 0:
        return Transpose(c_, x, c_.OneOf<Shape>({{0, 2, 1, 3}, {0, 3, 1, 2}, {0, 2, 3, 1}}));
      case 1:
        return Reshape(c_, x,
                       c_.OneOf<Shape>({{s[0], s[2], s[1], s[3]}, {s[0], s[1], s[3], s[2]}}));
      case 2:
      case 3: {
        const int axis = c_.OneOf({1, 2, 3, 3});
        const int64_t start = c_.Pick(0, s[axis] / 2);
        return Slice(c_, x, axis, start, c_.Pick(1, s[axis] - start));
      }
      case 4:
        return Pad(c_, x, {0, c_.Pick(0, 1), 1, 0, 0, 1, c_.Pick(0, 2), 0}, c_.OneOf({0, 0, 1}));
      default:
        return Upsample(c_, x, 2);
    }
  }

  Value Compute(const Value& x) {
    const Window window = c_.OneIn(4) ? Window::Any(c_, x.shape) : Window::Same(3);
    const int64_t channels = c_.OneIn(2) ? x.channels() : Extent(c_, 24);
    switch (c_.Pick(0, 11)) {
      case 0:
        return Conv(c_, x, channels, window);
      case 1:
        return Pointwise(c_, x, channels);
      case 2:
        return Dense(c_, x, channels);
      case 3:
        return Depthwise(c_, x, window);
      case 4:
        return c_.OneIn(2) ? MaxPool(c_, x, window) : AveragePool(c_, x, window, c_.OneIn(2));
      case 5:
        return c_.OneIn(2) ? LayerNorm(c_, x) : Over(c_, QUERN_OP_SOFTMAX, x, 3, 4);
      case 6:
        return Map(c_, "Sub", {x, Over(c_, QUERN_OP_REDUCE_MEAN, x, 1, 3)});
      case 7:
        return Map(c_, "Mul", {x, c_.Constant(Thinned(c_, x.shape))});
      case 8:
        return Bias(c_, x);
      default:
        return Activation(c_, x);
    }
  }

  Case& c_;
  std::vector<Value> values_;
  std::set<size_t> read_;
};

QUERN_CASES(Graph, Random, 100) {
  RandomGraph graph(c);
  for (int64_t left = c.Pick(3, 16); left > 0; --left) graph.Grow();
  graph.Finish();
}

}  // namespace
}  // namespace quern::conformance
