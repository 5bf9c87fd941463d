#include "plugins/common/winograd.h"

#include <algorithm>
#include <span>

namespace quern {
namespace {

constexpr int64_t kFiltersAtOnce =
    64;  // For which a half-transformed row stays in the first cache.

// The loop's bound tells the compiler that it needs no scalar tail.
void Combine(const std::array<float, 3>& factors, const float* __restrict from, int64_t stride,
             int64_t count, float* __restrict to) {
  const auto [a, b, c] = factors;
  for (int64_t i = 0; i < count / 4 * 4; ++i) {
    to[i] = a * from[i] + b * from[stride + i] + c * from[2 * stride + i];
  }
}

void AddScaled(float factor, const float* __restrict from, int64_t count, float* __restrict to) {
  for (int64_t i = 0; i < count / 4 * 4; ++i) to[i] += factor * from[i];
}

}  // namespace

// A position is the taps' polynomial at its point, over the product of that point's distances from
// the other finite ones.
WinogradWeights::WinogradWeights(int64_t size) {
  using Points = std::span<const float>;
  std::vector<double> points = {0};
  for (const float point : size == 2 ? Points(kWinograd2Points) : Points(kWinograd4Points)) {
    points.insert(points.end(), {point, -point});
  }
  for (const double point : points) {
    double scale = 1;
    for (const double other : points) scale /= other == point ? 1 : point - other;
    matrix_.push_back({static_cast<float>(scale), static_cast<float>(scale * point),
                       static_cast<float>(scale * point * point)});
  }
  matrix_.push_back({0, 0, 1});
}

void WinogradWeights::ToPositions(const float* taps, int64_t count, float* positions,
                                  int64_t stride) const {
  std::array<float, 3 * kFiltersAtOnce> line;
  for (int64_t first = 0; first < count; first += kFiltersAtOnce) {
    const int64_t filters = std::min(kFiltersAtOnce, count - first);
    float* to = positions + first;
    for (const auto& row : matrix_) {
      for (int64_t x = 0; x < 3; ++x) {
        Combine(row, taps + x * count + first, 3 * count, filters, &line[x * filters]);
      }
      for (const auto& column : matrix_) {
        Combine(column, line.data(), filters, filters, to);
        to += stride;
      }
    }
  }
}

// Along an axis, the first tap is alone at the point 0 and the last at infinity. The middle one is
// the odd part of the polynomial, and so the difference between +a and -a.
void WinogradWeights::ToTaps(const float* positions, int64_t stride, int64_t count,
                             float* taps) const {
  struct Entry {
    int64_t tap, position;
    float factor;
  };
  const int64_t side = std::ssize(matrix_);
  const float odd = 1 / (2 * matrix_[1][1]);
  const Entry inverse[] = {{0, 0, 1 / matrix_[0][0]}, {1, 1, odd}, {1, 2, -odd}, {2, side - 1, 1}};
  std::fill_n(taps, 9 * count, 0);
  for (const Entry& y : inverse) {
    for (const Entry& x : inverse) {
      AddScaled(y.factor * x.factor, positions + (y.position * side + x.position) * stride, count,
                taps + (3 * y.tap + x.tap) * count);
    }
  }
}

}  // namespace quern
