#include "plugins/cpu_jit/steps/winograd_outliers.h"

#include <algorithm>
#include <cmath>

namespace quern::cpu_jit {
namespace {

// How much larger than its smallest window a patch's positions may be. The error that they leave
// there is then about 1e-5 of that window's outputs. Even data has a ratio of up to 17.
constexpr float kMaxRatio = 256;

}  // namespace

bool HasOutlier(int64_t size, std::span<const WinogradInputSpec::Energies> planes) {
  WinogradInputSpec::Energies energies = planes[0];
  for (const auto& [whole, centres] : planes.subspan(1)) {
    energies.whole += whole;
    for (size_t i = 0; i < centres.size(); ++i) energies.centres[i] += centres[i];
  }

  // In F(2, 3) no output is computed from a pixel outside of its window. But within it, the
  // transforms would overflow, or turn an infinity into NaN.
  if (size == 2) return !std::isfinite(energies.whole);

  // Zeros have no scale to keep, and are common beside ordinary values. They count as 1.
  float least = INFINITY;
  for (const float energy : energies.centres) {
    least = std::min(least, energy == 0 ? 1 : energy);
  }
  return !(energies.whole < kMaxRatio * kMaxRatio * least);  // True of NaN too.
}

// The three taps of a row adjoin, and so are one.
DirectTiles::DirectTiles(Planner& planner, const SizedWindow& window, int64_t size,
                         const std::vector<Panel>& panels, const EpilogueSpec& epilogue)
    : side_(size + 2),
      plane_channels_(window.input_channels),
      channels_(PatchChannels(window)),
      transform_(size),
      pixels_(EvenRows(size, channels_)),
      patch_rows_(EvenRows(3, side_ * channels_)),
      gemm_(planner,
            {.rows = window.extents.width.output.varies()
                         ? RowCounts{size, 1}
                         : RowCounts{std::min(size, window.width.output),
                                     (window.width.output - 1) % size + 1},
             .columns = window.output_channels,
             .depth = 3 * channels_,
             .taps = 3,
             .panels = panels},
            epilogue) {
  taps_at_ = planner.BookPerThread(4 * 9 * channels_ * panels[0].width);
}

void DirectTiles::ClearPatch(float* patch) const {
  std::fill_n(patch, side_ * side_ * channels_, 0);
}

void DirectTiles::CopyPlane(const float* first_pixel, const PixelStrides& strides,
                            const TileBounds& down, const TileBounds& across, float* patch) const {
  for (int64_t row = down.first; row < down.end; ++row) {
    CopyMatrix(patch + (row * side_ + across.first) * channels_, {channels_, 1},
               first_pixel + (row - down.first) * strides[2], {strides[3], 1},
               across.end - across.first, plane_channels_);
  }
}

void DirectTiles::RecoverTaps(const Panel& panel, const float* weights,
                              std::byte* workspace) const {
  const int64_t filters = channels_ * panel.width;
  transform_.ToTaps(weights, filters, filters, reinterpret_cast<float*>(workspace + taps_at_));
}

void DirectTiles::Run(const Panel& panel, const float* patch, int64_t row, int64_t outputs,
                      const std::byte* workspace, const EpiloguePointers& pointers) const {
  gemm_.Run(panel, {patch + row * side_ * channels_, pixels_.data(), outputs, patch_rows_.data()},
            reinterpret_cast<const float*>(workspace + taps_at_), pointers);
}

}  // namespace quern::cpu_jit
