// Dense and grouped convolution as a matrix product over bands of pixels.

#include <algorithm>
#include <cstring>
#include <vector>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/filter.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

class DirectConvolution : public Step {
 public:
  DirectConvolution(Planner& planner, const Group& group, const Window& window,
                    const Shape& strides)
      : window_(window),
        input_(planner.Refer(group.inputs[0])),
        input_strides_{strides[strides.size() - 2], window.input_channels > 1 ? strides.back() : 1},
        filter_(planner, group, window),
        epilogue_(planner, group, AsMatrix(group.shape)),
        threads_(
            planner.ThreadsFor(std::max<int64_t>(window.output_pixels(), 4) * filter_.bytes() / 4)),
        slices_(SlicesFor()),
        bands_(window,
               {.strides = PixelStridesOf(strides),
                .element_bytes = 4,
                .pixel_bytes = 4 * window.input_channels,
                .must_copy = input_strides_.column != 1},
               PixelsInBand(planner.machine()), DivideUp(threads_, slices_)) {
    planner.BookPerThread(bands_.copy_bytes());
    const int64_t cache = planner.machine().l2_bytes;
    const bool joined = window.groups == 1 && bands_.CanJoinTaps();
    for (const int64_t pixels : bands_.sizes()) {
      const Gemm::Problem problem = {
          .rows = pixels,
          .columns = window.output_channels / window.groups,
          .depth = window.input_channels / window.groups * (joined ? window.width.kernel : 1),
          .taps = bands_.Taps(joined),
          .prefetch_b = filter_.bytes() > cache / 4 || bands_.count() < 4,
          .prefetch_output = 4 * window.output_pixels() * window.output_channels > cache / 4};
      gemms_.emplace_back(planner, problem, epilogue_.spec());
    }
  }

  Status Run(RunContext& context) const override {
    const float* weights = filter_.Prepare(context);
    context.Parallel(slices_ * bands_.count(), [&](int64_t task, std::byte* workspace) {
      RunBand(context, weights, bands_[task % bands_.count()], task / bands_.count(), workspace);
    });
    return OkStatus();
  }

 private:
  int64_t panel_count() const { return window_.groups * std::ssize(filter_.panels()); }
  int64_t InputBytesPerPixel() const {
    const auto read = [](const WindowAxis& axis) { return std::min(axis.stride, axis.kernel); };
    return 4 * std::max<int64_t>(window_.input_channels, 1) * read(window_.depth) *
           read(window_.height) * read(window_.width);
  }

  // Threads share out whichever is larger, the weights or the input, and each reads all of the
  // other.
  int64_t SlicesFor() const {
    const bool by_weights = filter_.bytes() > window_.output_pixels() * InputBytesPerPixel();
    return by_weights ? std::min<int64_t>(threads_, panel_count()) : 1;
  }

  // A band's input stays in cache while the panels go by.
  int64_t PixelsInBand(const Machine& machine) const {
    const int64_t most = window_.taps() > 1 ? 1024 : 192;
    return std::clamp<int64_t>(machine.l2_bytes / 3 / InputBytesPerPixel(), 48, most);
  }

  void RunBand(const RunContext& context, const float* weights, const Bands::Band& band,
               int64_t slice, std::byte* workspace) const {
    const int64_t channels = window_.input_channels;
    const std::byte* input = bands_.Fetch(
        band, context.At(input_), workspace,
        [&](std::byte* to, const std::byte* from, int64_t pixels) {
          CopyMatrix(to, {channels, 1}, from, input_strides_, pixels, channels);
        },
        [&](std::byte* to, int64_t pixels) { std::memset(to, 0, 4 * pixels * channels); });

    const Gemm& gemm = gemms_[band.pixels != std::ssize(bands_.rows())];
    const EpiloguePointers pointers = epilogue_.At(context, 0, band.first_pixel);
    const int64_t panels = std::ssize(filter_.panels());
    for (int64_t i = panel_count() * slice / slices_; i < panel_count() * (slice + 1) / slices_;
         ++i) {
      if (context.cancelled()) return;
      const int64_t group = i / panels;
      const Panel& panel = filter_.panels()[i % panels];
      const int64_t column = group * (window_.output_channels / window_.groups) + panel.first;
      gemm.Run(panel, input + 4 * group * (channels / window_.groups), bands_.rows().data(),
               weights + filter_.Offset(group, panel), epilogue_.Offset(pointers, 0, column));
    }
  }

  Window window_;
  Ref input_;
  MatrixStrides input_strides_;  // Of one row's pixels and channels.
  Filter filter_;
  Epilogue epilogue_;
  int64_t threads_;
  int64_t slices_;  // Of the panels.
  Bands bands_;
  std::vector<Gemm> gemms_;  // For each of the bands' sizes.
};

}  // namespace

StepPtr MakeDirectConvolution(Planner& planner, const Group& group, const Window& window,
                              const Shape& strides) {
  planner.requirements.implementation = "gemm";
  return std::make_unique<DirectConvolution>(planner, group, window, strides);
}

}  // namespace quern::cpu_jit
