// Winograd's F(size x size, 3 x 3), for a size of 2 or 4. It takes a patch of (size + 2)^2 pixels
// to as many positions, where convolution is a product, and those to a tile of size^2 pixels.
//
// Along each axis, a position is a polynomial's value at a point. The points are in the order 0,
// +a, -a, then +b, -b for size 4, and infinity. All three matrices follow from them: the weights'
// is here, and kernels spell out the input's and the output's in terms of a and b.

#ifndef QUERN_PLUGINS_COMMON_WINOGRAD_H_
#define QUERN_PLUGINS_COMMON_WINOGRAD_H_

#include <array>
#include <cstdint>
#include <vector>

namespace quern {

inline constexpr float kWinograd2Points[] = {1};

// These give a quarter of the error of the usual 1 and 2.
inline constexpr float kWinograd4Points[] = {0.625F, 1.5F};

constexpr int64_t WinogradPositions(int64_t size) { return (size + 2) * (size + 2); }

// The transform of 3x3 filters. Both directions take `count` filters side by side, a multiple of 4:
// taps are [3][3][count], and a position's `count` values start `stride` after the previous one's.
class WinogradWeights {
 public:
  explicit WinogradWeights(int64_t size);

  void ToPositions(const float* taps, int64_t count, float* positions, int64_t stride) const;

  // The inverse, to within a few roundings of a filter's largest tap.
  void ToTaps(const float* positions, int64_t stride, int64_t count, float* taps) const;

 private:
  std::vector<std::array<float, 3>> matrix_;  // A row for each point.
};

}  // namespace quern

#endif  // QUERN_PLUGINS_COMMON_WINOGRAD_H_
