// DFT and STFT against their definition, at lengths that take each way through the decomposition.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <string>

#include "runtime/tests/harness.h"

namespace quern::test {
namespace {

using Complex = std::complex<double>;

// No tensor may be larger, which rules out a matrix of a long transform.
const Engine& SmallEngine() {
  static const Engine& engine = *new Engine(Options{{"memory_limit", "33554432"}});
  return engine;
}

// `x` has `length` numbers of so many parts, `stride` elements apart, and then zeros up to n.
template <typename T>
Complex Bin(const T* x, int64_t length, int64_t stride, int64_t parts, int64_t n, int64_t bin,
            int sign) {
  Complex sum;
  for (int64_t j = 0; j < std::min(length, n); ++j) {
    sum += Complex(x[j * stride], parts == 2 ? x[j * stride + 1] : 0) *
           std::polar(1.0, sign * 2 * std::numbers::pi * (j * bin % n) / n);
  }
  return sum;
}

// Some spread over all of them, with the first and the last.
Ints SampledBins(int64_t bins) { return {0, 1 % bins, bins / 7, bins / 2, bins * 5 / 6, bins - 1}; }

struct Transform {
  int64_t n, parts;
  bool inverse, onesided;
};

// Along the first axis of [length, 2, parts], which dft_length pads or cuts. Errors are relative to
// the bins' root mean square.
template <typename T>
void ExpectDefinition(const Transform& t, int64_t length, int32_t type, double tolerance) {
  SCOPED_TRACE(testing::Message() << t.n << " of " << length << " points, " << t.parts << " parts");
  const Ints shape = {length, 2, t.parts};
  const int64_t axis = 0;
  Builder b;
  b.Output("y", b.Op("DFT",
                     {b.Input("x", type, shape), b.Constant({QUERN_INT64, {}, &t.n}),
                      b.Constant({QUERN_INT64, {}, &axis})},
                     "inverse=" + std::to_string(t.inverse) +
                         " onesided=" + std::to_string(t.onesided)));
  Instance instance(SmallEngine(), b);
  const Floats random = Random(shape);
  const std::vector<T> x(random.begin(), random.end());
  instance.SetInput("x", {type, shape, x.data()});
  instance.Run();

  const int64_t bins = t.onesided ? t.n / 2 + 1 : t.n;
  ASSERT_EQ(ShapeOf(instance.Output()), (Ints{bins, 2, 2}));
  const auto* y = static_cast<const T*>(instance.Output().get().data);
  const double scale = t.inverse ? 1.0 / t.n : 1;
  for (const int64_t bin : SampledBins(bins)) {
    const Complex expected =
        scale * Bin(&x[t.parts], length, 2 * t.parts, t.parts, t.n, bin, t.inverse ? 1 : -1);
    EXPECT_LE(std::abs(Complex(y[4 * bin + 2], y[4 * bin + 3]) - expected),
              tolerance * scale * std::sqrt(t.n * t.parts / 3.0))
        << "bin " << bin;
  }
}

TEST(Fourier, HasFloat32sAccuracyAtAnyLength) {
  // One product; two, three and four stages; large radices; primes, and a multiple of one.
  for (const int64_t n : {1, 2, 37, 400, 600, 1024, 4096, 44100, 5 * 65536, 2 * 251, 127 * 131, 521,
                          1153, 16001, 6 * 1031}) {
    for (const Transform& t : {Transform{n, 1, false, true},
                               {n, 2, false, false},
                               {n, 2, true, false},
                               {n, 1, true, false}}) {
      ExpectDefinition<float>(t, t.inverse ? n + 3 : n - n / 8, QUERN_FLOAT32, 3e-6);
    }
  }
}

TEST(Fourier, HasFloat64sAccuracyAtAnyLength) {
  for (const int64_t n : {100, 1500, 4099}) {
    ExpectDefinition<double>({n, 2, false, false}, n, QUERN_FLOAT64, 1e-13);
  }
}

TEST(Fourier, ARealSignalComesBackFromHalfOfItsSpectrum) {
  for (const int64_t n : {9, 2000, 16001}) {
    Builder b;
    const int32_t half = b.Op("DFT", {b.Input("x", QUERN_FLOAT32, {1, n, 1})}, "onesided=1");
    b.Output("y", b.Op("DFT", {half, b.Constant({QUERN_INT64, {}, &n})}, "onesided=1 inverse=1"));
    Instance instance(SmallEngine(), b);
    const Floats x = Random({n});
    EXPECT_TRUE(Near(Apply(instance, x, {1, n, 1}), x)) << n;
  }
}

TEST(Fourier, FramesMayBeLongAndPrime) {
  const int64_t n = 4099, step = 1000, frames = 3, length = n + step * (frames - 1);
  Builder b;
  b.Output("y", b.Op("STFT", {b.Input("x", QUERN_FLOAT32, {1, length, 1}),
                              b.Constant({QUERN_INT64, {}, &step}), QUERN_NO_VALUE,
                              b.Constant({QUERN_INT64, {}, &n})}));
  Instance instance(SmallEngine(), b);
  const Floats x = Random({length}), y = Apply(instance, x, {1, length, 1});
  const int64_t bins = n / 2 + 1;
  ASSERT_EQ(ShapeOf(instance.Output()), (Ints{1, frames, bins, 2}));
  for (int64_t frame = 0; frame < frames; ++frame) {
    for (const int64_t bin : SampledBins(bins)) {
      const float* actual = &y[2 * (frame * bins + bin)];
      EXPECT_LE(
          std::abs(Complex(actual[0], actual[1]) - Bin(&x[frame * step], n, 1, 1, n, bin, -1)),
          3e-6 * std::sqrt(n / 3.0));
    }
  }
}

}  // namespace
}  // namespace quern::test
