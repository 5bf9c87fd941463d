// Divides a convolution's output into bands of consecutive pixels, and lays out each band's input
// so that every tap of every pixel is at rows()[pixel] + taps()[tap]. Input that needs padding or
// converting is copied, a band at a time and so within the cache; other input is read where it
// lies.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_BANDS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_BANDS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/ir/window.h"
#include "plugins/cpu_jit/steps/sizing.h"

namespace quern::cpu_jit {

// Of an image's batch, depth, height and width.
using PixelStrides = std::array<int64_t, 4>;
PixelStrides PixelStridesOf(const Shape& image_strides);

class Bands {
 public:
  struct Layout {
    Extents strides;  // Of the input, in its elements.
    int64_t element_bytes;
    int64_t pixel_bytes;  // In a copy.
    bool must_copy;
    bool may_join_taps;
  };
  struct Band {
    int64_t first_pixel, pixels;
    std::array<int64_t, 4> origin;
  };

  // Bands have about `pixels` pixels.
  Bands(const VaryingWindow& window, const Layout& layout, int64_t pixels);

  // Where that can be, their count is a multiple of `unit`.
  void Resize(Sizing& sizing, const Window& window, int64_t unit);

  int64_t count() const { return count_; }
  Band operator[](int64_t index) const;

  // Each band has as many pixels as the first or as the last.
  std::array<int64_t, 2> sizes() const { return {(*this)[0].pixels, (*this)[count_ - 1].pixels}; }

  // At any size.
  int64_t most_pixels() const { return std::ssize(rows_); }

  // In bytes. If taps are joined, as they then are at all sizes, each is a whole row of the window.
  const int64_t* rows() const { return rows_.data(); }
  const std::vector<int64_t>& taps() const { return taps_; }
  bool joins_taps() const { return joins_taps_; }

  bool copies() const { return copies_; }
  int64_t copy_bytes() const { return copies_ ? extents_[0] * pitches_[0] : 0; }

  // Returns where the band's input is: in `input` or in `copy`. convert(to, from, pixels) copies
  // pixels of one row, and pad(to, pixels) makes padding.
  const std::byte* Fetch(
      const Band& band, const std::byte* input, std::byte* copy,
      absl::FunctionRef<void(std::byte* to, const std::byte* from, int64_t pixels)> convert,
      absl::FunctionRef<void(std::byte* to, int64_t pixels)> pad) const;

 private:
  // How far from a band's first source lies the copy's element `index` on an axis.
  int64_t SourceOf(int axis, int64_t index) const;

  // Chooses the bands, which have about `pixels` pixels.
  void Divide(int64_t pixels, int64_t unit);

  SizedShape input_strides_;
  int64_t element_bytes_, pixel_bytes_, pixels_;
  bool copies_, joins_taps_;

  std::array<WindowAxis, 4> axes_;
  PixelStrides strides_ = {};  // In bytes, as are the pitches.
  int split_axis_ = 3;  // Bands have one position on the axes before it, and all on those after.
  int64_t band_extent_ = 1, pieces_ = 1, inner_pixels_ = 1, count_ = 1;

  // What kernels read. A copy leaves out the gaps between widely dilated taps.
  std::array<int64_t, 4> extents_ = {}, pitches_ = {}, tap_distances_ = {};
  std::vector<int64_t> rows_, taps_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_BANDS_H_
