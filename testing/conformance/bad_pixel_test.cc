// A NaN, an infinity or a no-data value spoils only the outputs whose window holds it.

#include <iterator>
#include <limits>

#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

constexpr double kBadValues[] = {
    kNan, kInfinity, std::numeric_limits<float>::lowest(), -9999, -kInfinity, 1e20, 65535, 1e9};

// 1 at the bad pixels of an image, and 0 elsewhere. They are scattered, or fill a rectangle.
Value BadPixels(Case& c, const Shape& image) {
  if (c.varies() || c.OneIn(2)) {
    const Value chance = c.Input({image[0], image[1], image[2], 1}, {0, 63, 1});
    return Cast(c, Map(c, "Less", {chance, c.Scalar(1)}), QUERN_FLOAT32);
  }
  const int64_t height = c.Pick(1, (image[1] + 1) / 2), width = c.Pick(1, (image[2] + 1) / 2);
  const int64_t top = c.Pick(0, image[1] - height), left = c.Pick(0, image[2] - width);
  return Pad(c, c.Input({image[0], height, width, 1}, {1, 1}),
             {0, top, left, 0, 0, image[1] - height - top, image[2] - width - left, 0}, 0);
}

// The case's bad value in those pixels: in all channels, or in one.
Value Spoiled(Case& c, const Value& x, Value bad) {
  if (c.OneIn(2)) {
    const int64_t channel = c.Pick(0, x.channels() - 1);
    bad = Pad(c, bad, {0, 0, 0, channel, 0, 0, 0, x.channels() - 1 - channel}, 0);
  }
  const double value = kBadValues[c.index() % std::size(kBadValues)];
  return Map(c, "Where", {Cast(c, bad, QUERN_BOOL), c.Scalar(value), x});
}

// Outputs the results whose window has no bad pixel. The others must be NaN if the bad value is.
void OutputUnspoiled(Case& c, const Value& y, const Value& bad, const Window& window) {
  const Value spoiled = Cast(c, MaxPool(c, bad, window), QUERN_BOOL);
  const bool is_nan = c.index() % std::size(kBadValues) == 0;
  c.Output(is_nan ? y : Map(c, "Where", {spoiled, c.Scalar(0), y}));
}

void ThreeByThree(Case& c, const Shape& image, int64_t channels) {
  Window window = Window::Same(3);
  if (c.OneIn(3)) {
    for (int64_t& pad : window.pads) pad = c.Pick(0, 2);
  }
  const Fill fill = c.OneIn(5) ? Fill{0, 0} : Fill{};
  const Value bad = BadPixels(c, image);
  const Value y = Conv(c, Spoiled(c, c.Input(image, fill), bad), channels, window);
  OutputUnspoiled(c, Epilogue(c, y), bad, window);
}

QUERN_CASES(BadPixel, ThreeByThree, 32, 4) {
  ThreeByThree(c, {c.Pick(1, 2), c.Pick(3, 22), c.Pick(3, 22), Extent(c, 40)}, Extent(c, 40));
}

QUERN_CASES(BadPixel, VaryingThreeByThree, 8) {
  c.AllowGuards();
  ThreeByThree(c, {1, c.Free(8, 22), c.Free(8, 22), 16 + Extent(c, 8)}, 16 + Extent(c, 20));
}

// Enough for a GPU to choose Winograd's algorithm.
QUERN_CASES(BadPixel, LargeThreeByThree, 8, 4) {
  ThreeByThree(c, {1, c.Pick(40, 60), c.Pick(40, 60), 4 * c.Pick(8, 24)}, c.Pick(32, 80));
}

QUERN_CASES(BadPixel, AnyWindow, 32, 4) {
  const Shape image = ImageShape(c, 2 * Extent(c, 12), 16);
  const Window window = Window::Any(c, image);
  const Value bad = BadPixels(c, image);
  const Value x = Spoiled(c, c.Input(image), bad);
  const int64_t kind = c.Pick(0, 3);
  const Value y = kind == 0   ? Conv(c, x, 2 * Extent(c, 12), window, c.Pick(1, 2))
                  : kind == 1 ? Depthwise(c, x, window)
                  : kind == 2 ? AveragePool(c, x, window, c.OneIn(2))
                              : MaxPool(c, x, window);
  OutputUnspoiled(c, y, bad, window);
}

}  // namespace
}  // namespace quern::conformance
