// Convolution and pooling, alone and with what follows them.

#include "absl/strings/str_cat.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

Value Image(Case& c, int64_t most_channels, int64_t most_side = 14, const Fill& fill = {}) {
  return c.Input(ImageShape(c, Extent(c, most_channels), most_side), fill);
}

Value Volume(Case& c) {
  return c.Input({c.Pick(1, 2), c.Pick(1, 6), c.Pick(1, 6), c.Pick(1, 9), Extent(c, 20)});
}

QUERN_CASES(Conv, AnyWindow, 40) {
  const Value x = Image(c, 40);
  const Window window = Window::Any(c, x.shape);
  c.Output(Epilogue(c, Conv(c, x, Extent(c, 70), window)));
}

QUERN_CASES(Conv, Pointwise, 30) {
  const Value x = Image(c, 130);
  const Window window = Window::Same(1, c.OneOf({1, 1, 2}));
  c.Output(Epilogue(c, Conv(c, x, Extent(c, 130), window)));
}

QUERN_CASES(Conv, ThreeByThree, 30) {
  const Value x = Image(c, 66, 18);
  Window window = Window::Same(3, c.OneOf({1, 1, 1, 2}));
  if (c.OneIn(3) && x.shape[1] > 2 && x.shape[2] > 2) {
    for (int64_t& pad : window.pads) pad = c.Pick(0, 2);
  }
  c.Output(Epilogue(c, Conv(c, x, Extent(c, 66), window)));
}

QUERN_CASES(Conv, FirstLayer, 16) {
  const Shape shape = {c.Pick(1, 2), c.OneOf({1, 3, 3, 4}), c.Pick(7, 40), c.Pick(7, 40)};
  const Value x = Transpose(c, c.Input(shape), {0, 2, 3, 1});
  const int64_t side = c.OneOf({3, 3, 5, 7});
  const Window window = Window::Same(side, c.OneOf({1, 2, 2, 4}));
  c.Output(Epilogue(c, Conv(c, x, Extent(c, 64), window)));
}

QUERN_CASES(Conv, Patches, 6) {
  const int64_t side = c.OneOf({2, 4, 16});
  const Value x = c.Input({1, side * c.Pick(1, 4), side * c.Pick(1, 4), c.OneOf({3, 8})});
  c.Output(Bias(c, Conv(c, x, Extent(c, 70), {{side, side}, {side, side}, {1, 1}, {0, 0, 0, 0}})));
}

QUERN_CASES(Conv, Grouped, 20) {
  const int64_t groups = c.OneOf({2, 3, 4, 8});
  const Value x = c.Input(ImageShape(c, groups * Extent(c, 17), 10));
  const Window window = c.OneIn(2) ? Window::Same(3) : Window::Any(c, x.shape);
  c.Output(Epilogue(c, Conv(c, x, groups * Extent(c, 20), window, groups)));
}

QUERN_CASES(Conv, Depthwise, 40, 2) {
  const Value x = Image(c, 100, 20);
  const int64_t side = c.OneOf({3, 3, 5, 7});
  const Window window =
      c.index() % 2 == 0 ? Window::Same(side, c.Pick(1, 2)) : Window::Any(c, x.shape);
  c.Output(Epilogue(c, Depthwise(c, x, window)));
}

QUERN_CASES(Conv, DepthwiseWithMultiplier, 6) {
  const Value x = Image(c, 20);
  const Window window = Window::Any(c, x.shape);
  c.Output(Epilogue(c, Conv(c, x, x.channels() * c.Pick(2, 3), window, x.channels())));
}

QUERN_CASES(Conv, OneDimension, 10) {
  const Value x = c.Input({c.Pick(1, 2), 1, c.Pick(70, 300), Extent(c, 33)});
  const int64_t taps = c.OneOf({3, 7, 11, 64});
  const int64_t dilation = taps == 64 ? 1 : c.OneOf({1, 3, 5});
  const int64_t pad = c.Pick(0, (taps - 1) * dilation);
  const Window window = {{1, taps}, {1, c.OneOf({1, 2, 16})}, {1, dilation}, {0, pad, 0, 0}};
  c.Output(Epilogue(c, Conv(c, x, Extent(c, 40), window)));
}

QUERN_CASES(Conv, PaddingWiderThanTheKernel, 8) {
  const Value x = Image(c, 20, 6);
  Window window = Window::Same(c.OneOf({1, 3}));
  for (int64_t& pad : window.pads) pad = c.Pick(1, 5);
  c.Output(Bias(c, c.OneIn(2) ? Depthwise(c, x, window) : Conv(c, x, Extent(c, 20), window)));
}

QUERN_CASES(Conv, ThreeDimensions, 8) {
  const Value x = Volume(c);
  const Window window = Window::Any(c, x.shape);
  c.Output(Epilogue(c, c.OneIn(4) ? Depthwise(c, x, window) : Conv(c, x, Extent(c, 20), window)));
}

// Each plane of the window is 3x3, and so may go through Winograd's algorithm.
QUERN_CASES(Conv, PlanesOfThreeByThree, 16) {
  const int64_t planes = c.OneOf({1, 2, 3, 3}), channels = 8 + Extent(c, 30);
  const Window window = {{planes, 3, 3},
                         {c.Pick(1, 2), 1, 1},
                         {c.OneOf({1, 1, 2}), 1, 1},
                         {c.Pick(0, planes), 1, c.Pick(0, 2), c.Pick(0, 1), 1, 1}};
  const auto part = [&](int64_t rows, const Fill& fill) {
    return c.Input({2, 5, rows, 9, channels}, fill);
  };
  Value x = part(c.Pick(3, 12), {});
  if (c.OneIn(3)) x = Concat(c, {x, part(1, {.specials = {kNan}}), part(5, {})}, 2);
  c.Output(Epilogue(c, Conv(c, x, 12 + Extent(c, 60), window)));
}

QUERN_CASES(Conv, WeightsAsInput, 6) {
  const Value x = Image(c, 20);
  const Window window = Window::Any(c, x.shape);
  const Value weights = c.Input({Extent(c, 20), x.channels(), window.kernel[0], window.kernel[1]},
                                WeightFill(x.channels() * Product(window.kernel)));
  c.Output(Conv(c, x, weights, window));
}

QUERN_CASES(Conv, KeepsNanToItsPixel, 6) {
  const int64_t channels = Extent(c, 40);
  const Value clean = c.Input({1, 3, 5, channels});
  const Value dirty = c.Input({1, 1, 5, channels}, {.specials = {kNan, kInfinity}});
  const Value x = Concat(c, {clean, dirty, clean}, 1);
  c.Output(Map(c, "Relu", {Bias(c, Pointwise(c, x, Extent(c, 40)))}));
}

QUERN_CASES(Conv, Transposed, 10) {
  const Shape shape = {c.Pick(1, 2), Extent(c, 20), c.Pick(2, 9), c.Pick(2, 9)};
  const int64_t side = c.Pick(2, 4);
  const int64_t pad = c.Pick(0, side / 2);
  const int64_t terms = shape[1] * side * side;
  const Value weights = c.Constant({shape[1], Extent(c, 20), side, side}, WeightFill(terms));
  c.AddSum(terms);
  c.Output(c.Op("ConvTranspose", {c.Input(shape), weights, c.Constant({weights.shape[1]})},
                {shape[0], weights.shape[1], 2 * (shape[2] - 1 - pad) + side,
                 2 * (shape[3] - 1 - pad) + side},
                "strides=[2,2] pads=" + ListText(Shape(4, pad))));
}

// Each of these has enough work for Winograd, several cache blocks or a split sum, in another
// shape.
QUERN_CASES(Conv, LargeThreeByThree, 8) {
  const Shape shapes[] = {{1, 28, 28, 64}, {1, 7, 7, 384}, {1, 90, 70, 24}, {2, 14, 14, 128}};
  Shape shape = shapes[c.index() % 4];
  int64_t channels = shape.back();
  if (c.index() >= 4) {
    for (int axis = 1; axis < 4; ++axis) shape[axis] += c.Pick(-3, 3);
    channels += c.Pick(-9, 9);
  }
  c.Output(Epilogue(c, Conv(c, c.Input(shape), channels, Window::Same(3))));
}

QUERN_CASES(Conv, LargePointwise, 6) {
  const Shape shapes[] = {{1, 7, 7, 2048}, {1, 56, 56, 64}, {2, 14, 14, 512}};
  Shape shape = shapes[c.index() % 3];
  shape.back() += c.index() < 3 ? 0 : c.Pick(-9, 9);
  const Window window = Window::Same(1, c.OneOf({1, 1, 2}));
  c.Output(Epilogue(c, Conv(c, c.Input(shape), 192 + Extent(c, 200), window)));
}

QUERN_CASES(Conv, LargeStrided, 3) {
  const Value x = c.Input({1, c.Pick(27, 30), c.Pick(27, 30), 100 + Extent(c, 100)});
  c.Output(Epilogue(c, Conv(c, x, 100 + Extent(c, 60), Window::Same(3, 2))));
}

QUERN_CASES(Pool, Max, 24, 2) {
  // All below zero, so that padding which counted would win.
  const Value x = Image(c, 70, 16, {.low = -2, .high = -1});
  c.Output(MaxPool(c, x, c.index() % 2 == 0 ? Window::Any(c, x.shape) : Window::Same(3, 2)));
}

QUERN_CASES(Pool, MaxOfInfinities, 4) {
  const Value x = Image(c, 20, 9, {.specials = {-kInfinity, -kInfinity, -kInfinity, kInfinity}});
  c.Output(MaxPool(c, x, Window::Any(c, x.shape)));
}

QUERN_CASES(Pool, MaxKeepsNan, 4) {
  const Value x = Image(c, 20, 9, {.specials = {kNan}});
  c.Output(MaxPool(c, x, Window::Same(3, 2)));
}

QUERN_CASES(Pool, Average, 24, 2) {
  const Value x = Image(c, 70, 16);
  c.Output(Epilogue(c, AveragePool(c, x, Window::Any(c, x.shape), c.index() % 2 == 0)));
}

QUERN_CASES(Pool, AverageOfNothingButPadding, 2) {
  const Value x = Image(c, 20, 9);
  c.Output(AveragePool(c, x, {{2, 1}, {1, 1}, {1, 1}, {0, 1, 0, 1}}, /*count_pads=*/false));
}

QUERN_CASES(Pool, LastWindowReachesPastThePadding, 12, 3) {
  const Value x = c.Input({1, 2 * c.Pick(2, 6), 2 * c.Pick(2, 6), Extent(c, 40)}, {-2, -1});
  const char* const ops[] = {"MaxPool", "AveragePool", "AveragePool"};
  const int kind = c.index() % 3;
  c.AddSum(9);
  c.Output(c.Op(ops[kind], {x}, {1, x.shape[1] / 2 + 1, x.shape[2] / 2, x.channels()},
                absl::StrCat("kernel_shape=[3,3] strides=[2,2] pads=[1,0,1,0] ceil_mode=1",
                             kind == 2 ? " count_include_pad=1" : "", " layout=nhwc")));
}

QUERN_CASES(Pool, ThreeDimensions, 6, 2) {
  const Value x = Volume(c);
  const Window window = Window::Any(c, x.shape);
  c.Output(c.index() % 2 == 0 ? MaxPool(c, x, window) : AveragePool(c, x, window, c.OneIn(2)));
}

}  // namespace
}  // namespace quern::conformance
