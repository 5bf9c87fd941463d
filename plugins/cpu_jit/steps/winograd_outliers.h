// Keeps a bad pixel within its own windows under Winograd's algorithm.
//
// The transforms mix a patch's pixels, and count on them to cancel again in the outputs whose
// window does not hold them. NaN and infinity never cancel, and a no-data value such as -9999
// leaves a rounding error as large as its neighbours. So the input transform measures each patch,
// and a tile with such an outlier is computed by direct convolution, at about five times the cost.
// The taps for that are recovered from the transformed weights, which saves keeping both.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_OUTLIERS_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_OUTLIERS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/ir/window.h"
#include "plugins/common/winograd.h"
#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/winograd_tiles.h"

namespace quern::cpu_jit {

// Whether a tile needs direct convolution, by what the transform measured in each of its planes.
bool HasOutlier(int64_t size, std::span<const WinogradInputSpec::Energies> planes);

// Direct convolution of single tiles.
class DirectTiles {
 public:
  // Books some of each thread's workspace.
  DirectTiles(Planner& planner, const SizedWindow& window, int64_t size,
              const std::vector<Panel>& panels, const EpilogueSpec& epilogue);

  // A patch of pixels takes no more room than its positions. What is not copied is padding.
  void ClearPatch(float* patch) const;
  void CopyPlane(const float* first_pixel, const PixelStrides& strides, const TileBounds& down,
                 const TileBounds& across, float* patch) const;

  // Puts a panel's taps into the workspace, given its weights as [position][channel][column].
  void RecoverTaps(const Panel& panel, const float* weights, std::byte* workspace) const;

  // Computes one panel of a row of a tile, from those two. `pointers` are at its first output.
  void Run(const Panel& panel, const float* patch, int64_t row, int64_t outputs,
           const std::byte* workspace, const EpiloguePointers& pointers) const;

 private:
  int64_t side_, plane_channels_, channels_;
  WinogradWeights transform_;
  int64_t taps_at_;
  std::vector<int64_t> pixels_, patch_rows_;  // Their offsets in a patch.
  Gemm gemm_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_WINOGRAD_OUTLIERS_H_
