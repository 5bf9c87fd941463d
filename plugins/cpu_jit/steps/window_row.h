// One output row of a depthwise convolution or a pooling.
//
// A row of a known width is one kernel, with its padding left out of the code. One whose width
// varies goes in parts: runs of pixels whose windows are inside, and single pixels at its ends. For
// those, each tap that is inside is listed as a row of its own.

#ifndef QUERN_PLUGINS_CPU_JIT_STEPS_WINDOW_ROW_H_
#define QUERN_PLUGINS_CPU_JIT_STEPS_WINDOW_ROW_H_

#include <cstdint>
#include <optional>

#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/planner.h"

namespace quern::cpu_jit {

class WindowRow {
 public:
  // `spec` is that of a whole row.
  WindowRow(Planner& planner, WindowSpec spec, const SizedWindow& window,
            const EpilogueSpec& epilogue);

  // The room for a list of input rows and, after it, for Run's own.
  int64_t list_size() const { return list_size_; }

  void Run(const WindowAxis& width, const Epilogue& epilogue, WindowSpec::Arguments row,
           WindowSpec::Row* spare) const;

 private:
  void RunPixel(const WindowAxis& width, int64_t x, WindowSpec::Arguments pixel,
                WindowSpec::Row* taps) const;

  WindowSpec::Kind kind_;
  int64_t pixel_bytes_, tap_stride_, long_run_, list_size_;
  std::optional<Kernel<WindowSpec>> whole_;
  Kernel<WindowSpec> long_runs_, short_runs_, pixel_;
};

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_STEPS_WINDOW_ROW_H_
