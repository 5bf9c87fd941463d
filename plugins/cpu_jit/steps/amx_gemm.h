// Drives the AMX kernels over a block of rows, as Gemm does the others.
//
// A tile is loaded from rows at one distance, while a convolution's rows skip a little at the end
// of each row of the image. So tiles are laid over the rows at the distance of the first two. What
// lies in the gaps is multiplied too, and dropped. Nothing before the first row or after the last
// is read: the last tile overlaps the one before it, and few rows get lower tiles.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_AMX_GEMM_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_AMX_GEMM_H_

#include <cstdint>
#include <vector>

#include "plugins/cpu_jit/microkernels/amx.h"
#include "plugins/cpu_jit/steps/gemm.h"

namespace quern::cpu_jit {

// About how many words AMX multiplies in the time of one in vectors.
inline constexpr int64_t kAmxSpeedUp = 5;

std::vector<Panel> SplitIntoAmxPanels(int64_t columns, int64_t lanes);

// All steps have one tile shape, and may not read past a row, whose neighbour could hold NaN. So
// their depth is the greatest that divides the row's.
int64_t AmxStepWords(int64_t words);

class AmxGemm {
 public:
  // The depth counts the words of one part; if it is given, they are a multiple of kTileSide. B is
  // packed, in the problem's panels unless its columns are given.
  AmxGemm(Planner& planner, const Gemm::Problem& problem, const EpilogueSpec& epilogue,
          int64_t parts = AmxSpec::kBytes);

  void Run(const Panel& panel, const Gemm::Rows& a, const void* b,
           const EpiloguePointers& pointers) const;

 private:
  struct PanelKernel {
    AmxSpec spec;
    Kernel<AmxSpec> kernel;
  };

  const PanelKernel* Find(const Panel& panel) const;

  int64_t lanes_;
  std::vector<PanelKernel> kernels_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_AMX_GEMM_H_
