// Numbers as integer keys, of which the larger is the better. Comparing those is exact for -0, NaN
// and denormals, serves both directions, and vectorises.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_KEYS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_KEYS_H_

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace quern::cpu_jit {

template <typename T>
using KeyType = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

class Order {
 public:
  constexpr Order(bool largest_first, bool nan_first)
      : flip_(largest_first ? 0 : -1),
        nan_(nan_first ? std::numeric_limits<int32_t>::max()
                       : std::numeric_limits<int32_t>::min()) {}

  template <std::integral T>
  T KeyOf(T x) const {
    return x ^ flip_;
  }

  int32_t KeyOf(float x) const {
    constexpr int32_t kInfinity = 0x7F80'0000;
    const auto bits = std::bit_cast<int32_t>(x);
    const int32_t magnitude = bits & 0x7FFF'FFFF, sign = bits >> 31;
    return magnitude > kInfinity ? nan_ : ((magnitude ^ sign) - sign) ^ flip_;
  }

 private:
  int32_t flip_, nan_;
};

template <typename T>
void MakeKeys(const T* x, int64_t count, Order order, KeyType<T>* __restrict keys) {
  for (int64_t i = 0; i < count; ++i) keys[i] = order.KeyOf(x[i]);
}

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_PORTABLE_KEYS_H_
