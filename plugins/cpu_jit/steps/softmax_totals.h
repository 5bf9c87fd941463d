// Bounds the rounding error of a running softmax over very many keys.
//
// Attention adds one block of keys after another to sums in float32, whose error grows with the
// number of blocks. So after every few blocks those sums move into totals in float64, and start
// again from 0. Like the sums, the totals are relative to the largest score so far.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_SOFTMAX_TOTALS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_SOFTMAX_TOTALS_H_

#include <cmath>
#include <cstdint>
#include <utility>

namespace quern::cpu_jit {

class SoftmaxTotals {
 public:
  // The float32 state of some queries.
  struct Sums {
    int64_t rows, width, stride;
    float* values;         // The weighted values, `width` for each query.
    float* weights;        // The sum of each query's weights.
    const float* largest;  // Its largest score.
  };

  static int64_t Bytes(int64_t rows, int64_t width) { return 8 * rows * (width + 2); }

  explicit SoftmaxTotals(void* memory) : totals_(static_cast<double*>(memory)) {}

  void AfterBlock(const Sums& sums) {
    if (++blocks_ % kSerialBlocks == 0) Absorb(sums);
  }

  // Leaves the whole sums in `sums`.
  void Finish(const Sums& sums) {
    if (is_empty_) return;
    Absorb(sums);
    for (int64_t row = 0; row < sums.rows; ++row) {
      const double* totals = totals_ + row * (sums.width + 2);
      for (int64_t i = 0; i <= sums.width; ++i) At(sums, row, i) = static_cast<float>(totals[i]);
    }
  }

 private:
  // So many additions of equal terms are off by about 2e-6.
  static constexpr int64_t kSerialBlocks = 64;

  // A row of totals has the values, the weight, and then the score that they are relative to.
  static float& At(const Sums& sums, int64_t row, int64_t i) {
    return i < sums.width ? sums.values[row * sums.stride + i] : sums.weights[row];
  }

  void Absorb(const Sums& sums) {
    for (int64_t row = 0; row < sums.rows; ++row) {
      double* totals = totals_ + row * (sums.width + 2);
      double& largest = totals[sums.width + 1];
      const double decay = is_empty_ ? 0 : std::exp(largest - sums.largest[row]);
      for (int64_t i = 0; i <= sums.width; ++i) {
        totals[i] = (is_empty_ ? 0 : decay * totals[i]) + std::exchange(At(sums, row, i), 0);
      }
      largest = sums.largest[row];
    }
    is_empty_ = false;
  }

  double* totals_;
  int64_t blocks_ = 0;
  bool is_empty_ = true;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_SOFTMAX_TOTALS_H_
