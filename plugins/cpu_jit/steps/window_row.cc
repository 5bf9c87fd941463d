#include "plugins/cpu_jit/steps/window_row.h"

#include <algorithm>
#include <span>

#include "base/ir/polynomial.h"

namespace quern::cpu_jit {
namespace {

// Enough independent sums to hide most of their latency.
constexpr int64_t kShortRun = 4;

}  // namespace

WindowRow::WindowRow(Planner& planner, WindowSpec spec, const SizedWindow& window,
                     const EpilogueSpec& epilogue)
    : kind_(spec.kind),
      pixel_bytes_(spec.pixel_stride * static_cast<int64_t>(ElementSize(spec.input()))),
      tap_stride_(RoundUp(window.input_channels, planner.lanes())),
      long_run_(LongestWindowRun(planner.machine().isa)),
      list_size_(window.depth.kernel * window.height.kernel) {
  const VaryingWindowAxis& width = window.extents.width;
  if (!Extents{width.input, width.output, width.pad_begin, width.pad_end}.varies()) {
    whole_ = planner.KernelFor(spec, epilogue);
    return;
  }
  const auto part = [&](WindowAxis axis) {
    axis.input = axis.Span();
    spec.width = axis;
    spec.is_part = 1;
    return planner.KernelFor(spec, epilogue);
  };
  long_runs_ = part({0, long_run_, width.kernel, width.stride, width.dilation});
  short_runs_ = part({0, kShortRun, width.kernel, width.stride, width.dilation});
  pixel_ = part({});
  list_size_ += window.taps();
}

void WindowRow::Run(const WindowAxis& width, const Epilogue& epilogue, WindowSpec::Arguments row,
                    WindowSpec::Row* spare) const {
  if (whole_) return (*whole_)(row);
  const auto from = [&](int64_t x, int64_t repeats) {
    WindowSpec::Arguments part = row;
    part.pointers = epilogue.Offset(row.pointers, x, 0);
    part.input_offset = width.Source(x, 0) * pixel_bytes_;
    part.repeats = repeats;
    return part;
  };

  // The pixels whose windows are inside.
  const int64_t begin = std::min(DivideUp(width.pad_begin, width.stride), width.output);
  const int64_t room = width.input - 1 - width.Source(0, width.kernel - 1);
  const int64_t end = std::clamp(DivideDown(room, width.stride) + 1, begin, width.output);

  int64_t x = 0;
  for (; x < begin; ++x) RunPixel(width, x, from(x, 1), spare);
  if (const int64_t runs = (end - x) / long_run_; runs > 0) {
    long_runs_(from(x, runs));
    x += runs * long_run_;
  }
  if (end - begin >= kShortRun) {
    if (const int64_t runs = (end - x) / kShortRun; runs > 0) short_runs_(from(x, runs));
    // The last run does a few pixels again.
    if ((end - x) % kShortRun > 0) short_runs_(from(end - kShortRun, 1));
    x = end;
  }
  for (; x < width.output; ++x) RunPixel(width, x, from(x, 1), spare);
}

void WindowRow::RunPixel(const WindowAxis& width, int64_t x, WindowSpec::Arguments pixel,
                         WindowSpec::Row* taps) const {
  WindowSpec::Row* next = taps;
  for (int64_t tap = 0; tap < width.kernel; ++tap) {
    const int64_t source = width.Source(x, tap);
    if (!width.Inside(source)) continue;
    for (const auto& [input, weights] : std::span(pixel.rows, pixel.row_count)) {
      *next++ = {input + source * pixel_bytes_,
                 weights != nullptr ? weights + tap * tap_stride_ : nullptr};
    }
  }
  if (kind_ >= WindowSpec::kAverage) {
    pixel.scale /= static_cast<float>(TapsInAverage(width, x, kind_ != WindowSpec::kAverage));
  }
  pixel.rows = taps;
  pixel.row_count = next - taps;
  pixel.input_offset = 0;
  pixel_(pixel);
}

}  // namespace quern::cpu_jit
