// The decomposition of QUERN_OP_FOURIER, which takes O(n log n) time and O(n) memory.
//
// A short transform is one product with the matrix of its roots of unity. A longer one is split by
// Cooley and Tukey's rule into a few short ones, each a product, with a multiplication by twiddle
// factors between them. A length with a large prime factor cannot be split, and becomes a
// convolution by Bluestein's rule, which two transforms of a convenient length compute.
//
// On the way, complex signals are planar: [signals, 2, n], with the real parts first. A product
// then reads both parts as rows of one matrix, and the twiddles work on whole vectors.

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "quern/composites.h"
#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

using Complex = std::complex<double>;

// One product is used up to so many elements in its matrix, which a real frame of 512 just has. It
// does more arithmetic than the stages would, but at a processor's peak and in one GPU kernel.
constexpr int64_t kMostDirectElements = 512 * 514;

// The same in place of Bluestein's rule, which does about five times the work of the stages.
constexpr int64_t kMostDirectPrimeElements = 5 * kMostDirectElements;

// A stage takes four multiplications for each point and unit of its radix. Up to this radix they
// cost less than another stage's passes through memory would.
constexpr int64_t kUsualRadix = 64;

// A prime factor beyond this takes more multiplications as a radix than Bluestein's rule does.
constexpr int64_t kLargestRadix = 256;

// exp(sign * 2 pi i * k / n), as the product of entries in two tables of about sqrt(n).
class RootsOfUnity {
 public:
  RootsOfUnity(int64_t n, int sign)
      : n_(n), sign_(sign), shift_(std::bit_width(static_cast<uint64_t>(n)) / 2) {
    const double unit = sign * std::numbers::pi / 2 / static_cast<double>(n);
    for (int64_t i = 0; i >> shift_ == 0; ++i) fine_.push_back(std::polar(1.0, unit * i));
    for (int64_t i = 0; i < n; i += std::ssize(fine_)) coarse_.push_back(std::polar(1.0, unit * i));
  }

  // Whole quarter turns are exact, so that what should cancel does.
  Complex operator()(int64_t k) const {
    const int64_t quarters = 4 * k / n_, rest = 4 * k % n_;
    const Complex z = coarse_[rest >> shift_] * fine_[rest & (std::ssize(fine_) - 1)];
    const Complex turned = quarters % 2 == 0 ? z : Complex(-sign_ * z.imag(), sign_ * z.real());
    return quarters % 4 < 2 ? turned : -turned;
  }

  std::vector<Complex> Circle() const {
    std::vector<Complex> all(n_);
    for (int64_t k = 0; k < n_; ++k) all[k] = (*this)(k);
    return all;
  }

 private:
  int64_t n_;
  int sign_, shift_;
  std::vector<Complex> coarse_, fine_;
};

// Transforms a constant, by halving its length until that is odd. `x` has n points, `stride` apart,
// and `circle` has the roots for n * stride.
void TransformOnHost(const Complex* x, int64_t n, int64_t stride, const Complex* circle,
                     Complex* y) {
  if (n % 2 != 0) {
    for (int64_t k = 0; k < n; ++k) {
      y[k] = x[0];
      for (int64_t j = 1; j < n; ++j) y[k] += x[j * stride] * circle[j * k % n * stride];
    }
    return;
  }
  const int64_t half = n / 2;
  TransformOnHost(x, half, 2 * stride, circle, y);
  TransformOnHost(x + stride, half, 2 * stride, circle, y + half);
  for (int64_t k = 0; k < half; ++k) {
    const Complex odd = y[half + k] * circle[k * stride];
    y[half + k] = y[k] - odd;
    y[k] += odd;
  }
}

Tensor ConstantLike(Tensor like, const Shape& shape, const std::vector<double>& elements) {
  return Reshape(Reals(like.emitter(), like.element(), elements), shape);
}

// Where the elements of a transform's matrix lie: the strides of an input's index and part, and of
// an output's.
struct MatrixLayout {
  int64_t point, input_part, bin, output_part;
};

// The real matrix that takes n points of so many parts to their first bins.
std::vector<double> MatrixOf(int64_t n, int64_t parts, int64_t bins, int sign,
                             const MatrixLayout& at) {
  const std::vector<Complex> circle = RootsOfUnity(n, sign).Circle();
  std::vector<double> matrix(n * parts * bins * 2);
  for (int64_t point = 0; point < n; ++point) {
    for (int64_t bin = 0, k = 0; bin < bins; ++bin, k += point - (k + point < n ? 0 : n)) {
      double* const cell = &matrix[point * at.point + bin * at.bin];
      cell[0] = circle[k].real();
      cell[at.output_part] = circle[k].imag();
      if (parts == 1) continue;
      cell[at.input_part] = -circle[k].imag();
      cell[at.input_part + at.output_part] = circle[k].real();
    }
  }
  return matrix;
}

// Constant complex factors for planar numbers [..., rows, 1 or 2, columns].
class Factors {
 public:
  Factors(Tensor like, int64_t rows, int64_t columns,
          absl::FunctionRef<Complex(int64_t row, int64_t column)> factor) {
    like.emitter().Check({like.element(), {rows, 2, columns}});
    std::vector<double> real(rows * columns), imaginary(rows * columns);
    for (int64_t row = 0, i = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column, ++i) {
        const Complex z = factor(row, column);
        real[i] = z.real();
        imaginary[i] = z.imag();
      }
    }
    real_ = ConstantLike(like, {rows, 1, columns}, real);
    imaginary_ = ConstantLike(like, {rows, 1, columns}, imaginary);
  }

  Tensor Times(Tensor x) const {
    if (x.dim(-2) == 1) return Concat({x * real_, x * imaginary_}, -2);
    const Tensor a = Slice(x, -2, 0, 1), b = Slice(x, -2, 1, 1);
    return Concat({a * real_ - b * imaginary_, b * real_ + a * imaginary_}, -2);
  }

  Tensor ConjugateTimes(Tensor x) const {
    const Tensor a = Slice(x, -2, 0, 1), b = Slice(x, -2, 1, 1);
    return Concat({a * real_ + b * imaginary_, b * real_ - a * imaginary_}, -2);
  }

 private:
  Tensor real_, imaginary_;
};

// The prime factors of n in as few and as even groups as will do, the largest last. Empty if a
// factor is too large.
Shape RadicesOf(int64_t n) {
  Shape primes;
  for (int64_t divisor = 2; divisor <= kLargestRadix; ++divisor) {
    for (; n % divisor == 0; n /= divisor) primes.insert(primes.begin(), divisor);
  }
  if (n != 1) return {};
  for (size_t count = 1;; ++count) {
    Shape radices(count, 1);
    bool fits = true;
    for (const int64_t prime : primes) {
      int64_t& least = *std::ranges::min_element(radices);
      fits = fits && (least == 1 || least * prime <= kUsualRadix);
      least *= prime;
    }
    std::ranges::sort(radices);
    if (fits) return radices;
  }
}

// Decimation in frequency. A stage sees a signal of p * q points as a p by q matrix, transforms its
// columns, and multiplies them by twiddles. That leaves p signals of q points for the next stage.
// The bins come out in digit-reversed order: bin k0 + p0 * (k1 + p1 * ...) is at [k0][k1]...
class CooleyTukey {
 public:
  // For signals of the type of `like`, which is planar. At least `bins` are computed.
  CooleyTukey(Tensor like, int64_t bins, int sign) : radices_(RadicesOf(like.dim(2))) {
    int64_t parts = like.dim(1), n = like.dim(2);
    for (const int64_t p : std::span(radices_).first(radices_.size() - 1)) {
      const RootsOfUnity root(n, sign);
      const int64_t depth = parts * p;
      matrices_.push_back(ConstantLike(like, {2 * p, depth},
                                       MatrixOf(p, parts, p, sign, {1, p, 2 * depth, depth})));
      twiddles_.emplace_back(like, p, n / p, [&](int64_t k, int64_t j) { return root(k * j); });
      n /= p;
      parts = 2;
      bins = DivideUp(bins, p);
    }
    // The last stage has one column, so its signals are the rows of one product.
    matrices_.push_back(
        ConstantLike(like, {parts * n, 2 * bins},
                     MatrixOf(n, parts, bins, sign, {2 * bins, 2 * bins * n, 1, bins})));
  }

  // [signals, 1 or 2, n] -> [signals * all radices but the last, 2, last radix], digit-reversed.
  Tensor Forward(Tensor x) const {
    for (size_t stage = 0; stage < twiddles_.size(); ++stage) {
      const int64_t count = x.dim(0), p = radices_[stage], q = x.dim(2) / p;
      const Tensor y = MatMul(matrices_[stage], Reshape(x, {count, x.dim(1) * p, q}));
      x = Reshape(twiddles_[stage].Times(Reshape(y, {count, p, 2, q})), {count * p, 2, q});
    }
    return RowsTimes(x, matrices_.back());
  }

  // The adjoint of a complex Forward of all bins, which is n times its inverse.
  Tensor Backward(Tensor y) const {
    y = RowsTimes(y, Transpose(matrices_.back(), {1, 0}));
    for (size_t stage = twiddles_.size(); stage-- > 0;) {
      const int64_t p = radices_[stage], count = y.dim(0) / p, q = y.dim(2);
      y = twiddles_[stage].ConjugateTimes(Reshape(y, {count, p, 2, q}));
      y = MatMul(Transpose(matrices_[stage], {1, 0}), Reshape(y, {count, 2 * p, q}));
      y = Reshape(y, {count, 2, p * q});
    }
    return y;
  }

  // What Forward gave, as [signals, bins, 2].
  Tensor InOrder(Tensor y) const {
    const Shape early(radices_.begin(), radices_.begin() + std::ssize(twiddles_));
    const int64_t signals = y.dim(0) / Product(early), parts_axis = 1 + std::ssize(early);
    Shape perm = {0, parts_axis + 1};
    for (int64_t axis = parts_axis - 1; axis > 0; --axis) perm.push_back(axis);
    perm.push_back(parts_axis);
    return Reshape(Transpose(Reshape(y, Joined(Joined({signals}, early), {2, y.dim(2)})), perm),
                   {signals, Product(early) * y.dim(2), 2});
  }

  // Multiplies what Forward gave by a spectrum that is in order.
  Tensor Filtered(Tensor y, const std::vector<Complex>& spectrum) const {
    const int64_t columns = y.dim(2), rows = std::ssize(spectrum) / columns;
    Shape first_bins(rows);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t digits = row;
      for (size_t stage = twiddles_.size(); stage-- > 0; digits /= radices_[stage]) {
        first_bins[row] = first_bins[row] * radices_[stage] + digits % radices_[stage];
      }
    }
    const Factors factors(y, rows, columns, [&](int64_t row, int64_t column) {
      return spectrum[first_bins[row] + column * rows];
    });
    return Reshape(factors.Times(Reshape(y, {y.dim(0) / rows, rows, 2, columns})), y.shape());
  }

 private:
  static Tensor RowsTimes(Tensor x, Tensor matrix) {
    const Tensor y = MatMul(Reshape(x, {x.dim(0), matrix.dim(0)}), matrix);
    return Reshape(y, {x.dim(0), 2, matrix.dim(1) / 2});
  }

  Shape radices_;
  Tensors matrices_;
  std::vector<Factors> twiddles_;
};

// As j * k = (j^2 + k^2 - (k - j)^2) / 2, bin k is chirp[k] times the sum of x[j] * chirp[j] /
// chirp[k - j]. That sum is a convolution: the inverse transform of a product of transforms.
Tensor Bluestein(Tensor x, int64_t bins, int sign) {
  // The lags must not wrap onto one another. The size is 4 to 8 times a power of two.
  const int64_t n = x.dim(2), lags = n + bins - 1;
  const int64_t size = RoundUp(lags, static_cast<int64_t>(std::bit_floor<uint64_t>(lags / 4)));
  x.emitter().Check({Type::kFloat64, {size, 2}});
  const RootsOfUnity root(2 * n, sign);
  std::vector<Complex> chirp(n), filter(size), spectrum(size);
  for (int64_t j = 0; j < n; ++j) chirp[j] = root(j * j);
  for (int64_t lag = 1 - n; lag < bins; ++lag) {
    filter[lag < 0 ? lag + size : lag] =
        std::conj(chirp[std::abs(lag)]) / static_cast<double>(size);
  }
  TransformOnHost(filter.data(), size, 1, RootsOfUnity(size, sign).Circle().data(),
                  spectrum.data());

  const auto chirped = [&](Tensor planar) {
    return Factors(planar, 1, planar.dim(2), [&](int64_t, int64_t j) { return chirp[j]; })
        .Times(planar);
  };
  const Tensor padded = PadAxis(chirped(x), 2, 0, size - n);
  const CooleyTukey stages(padded, size, sign);
  const Tensor sums = stages.Backward(stages.Filtered(stages.Forward(padded), spectrum));
  return chirped(Slice(sums, 2, 0, bins));
}

Composite::Checked Check(const Call& c) {
  const Tensor x = c[0];
  Require(c.inputs.size() == 1 && x.rank() == 3 && IsFloat(x.element()),
          "it takes one tensor of floats with three axes");
  Require(x.dim(2) == 1 || x.dim(2) == 2, "the last axis has ", x.dim(2),
          " elements, but must have 1 or 2");
  const int64_t n = CheckedCount("the signal's length", x.dim(1));
  const int64_t bins = CheckedCount("bins", c.Int("bins", n));
  Require(bins <= n, n, " points do not have ", bins, " bins");
  return {{{"bins", bins}, {"inverse", int64_t{c.Flag("inverse")}}},
          {{x.element(), {x.dim(0), bins, 2}}}};
}

Results Decompose(const Call& c) {
  const Tensor x = c[0];
  const int64_t signals = x.dim(0), n = x.dim(1), parts = x.dim(2), bins = c.Int("bins");
  const int sign = c.Flag("inverse") ? 1 : -1;
  const bool splits = !RadicesOf(n).empty();
  if (n * parts <= (splits ? kMostDirectElements : kMostDirectPrimeElements) / (2 * bins)) {
    const Tensor matrix =
        ConstantLike(x, {n * parts, 2 * bins},
                     MatrixOf(n, parts, bins, sign, {2 * bins * parts, 2 * bins, 2, 1}));
    return Reshape(MatMul(Reshape(x, {signals, n * parts}), matrix), {signals, bins, 2});
  }
  const Tensor planar = Transpose(x, {0, 2, 1});
  if (!splits) return Transpose(Bluestein(planar, bins, sign), {0, 2, 1});
  const CooleyTukey stages(planar, bins, sign);
  return Slice(stages.InOrder(stages.Forward(planar)), 1, 0, bins);
}

constexpr Composite kComposites[] = {{QUERN_OP_FOURIER, Check, Decompose}};

}  // namespace

std::span<const Composite> FourierComposites() { return kComposites; }

}  // namespace quern::ops
