// Dense and grouped convolution as a matrix product over bands of pixels.

#include <algorithm>
#include <cstring>
#include <optional>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/filter.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"

namespace quern::cpu_jit {
namespace {

class DirectConvolution : public StepOf<DirectConvolution> {
 public:
  DirectConvolution(Planner& planner, const Group& group, const VaryingWindow& window,
                    const Extents& strides)
      : window_(window),
        input_(planner.Refer(group.inputs[0])),
        pixel_stride_(strides[strides.size() - 2]),
        channel_stride_(window.input_channels > 1 ? strides.back() : Extent(1)),
        filter_(planner, group, window_),
        epilogue_(planner, group, AsMatrix(group.shape)),
        bands_(window,
               {.strides = strides,
                .element_bytes = 4,
                .pixel_bytes = 4 * window.input_channels,
                .must_copy = channel_stride_.extent() != 1,
                .may_join_taps = window.groups == 1},
               PixelsInBand(planner.machine())) {
    Sizing example = planner.Example();
    DirectConvolution::Resize(example);
    const int64_t cache = planner.machine().l2_bytes;
    // So few rows read the weights once, in order and without a pause. The processor's own
    // prefetching then keeps up best: on Zen 4, explicit prefetches cost 7 to 25%.
    const bool streams = !example.varies() && window_.output_pixels() <= 4;
    const Gemm::Problem problem = {
        .rows = {bands_.sizes()[0], bands_.sizes()[1], example.varies()},
        .columns = window.output_channels / window.groups,
        .depth =
            window.input_channels / window.groups * (bands_.joins_taps() ? window.width.kernel : 1),
        .taps = std::ssize(bands_.taps()),
        .prefetch_b = !streams && (filter_.bytes() > cache / 4 || bands_.count() < 4),
        .prefetch_output = 4 * window_.output_pixels() * window.output_channels > cache / 4};
    gemm_.emplace(planner, problem, epilogue_.spec());
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, pixel_stride_, channel_stride_, epilogue_);
    const int64_t pixels = window_.output_pixels();
    const int64_t threads = sizing.ThreadsFor(std::max<int64_t>(pixels, 4) * filter_.bytes() / 4);

    // Threads share out whichever is larger, the weights or the input, and each reads all of the
    // other. Unless each slice would copy the input again, slices are single panels, so that a
    // thread that is ahead can take some of another's.
    const bool by_weights = threads > 1 && filter_.bytes() > pixels * InputBytesPerPixel();
    slices_ = !by_weights ? 1 : bands_.copies() ? std::min(threads, panel_count()) : panel_count();
    bands_.Resize(sizing, window_, DivideUp(threads, slices_));
    sizing.workspace.BookPerThread(bands_.copy_bytes());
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
          CopyMatrix(to, {channels, 1}, from, {pixel_stride_, channel_stride_}, pixels, channels);
        },
        [&](std::byte* to, int64_t pixels) { std::memset(to, 0, 4 * pixels * channels); });

    const EpiloguePointers pointers = epilogue_.At(context, 0, band.first_pixel);
    const int64_t panels = std::ssize(filter_.panels());
    for (int64_t i = panel_count() * slice / slices_; i < panel_count() * (slice + 1) / slices_;
         ++i) {
      if (context.cancelled()) return;
      const int64_t group = i / panels;
      const Panel& panel = filter_.panels()[i % panels];
      const int64_t column = group * (window_.output_channels / window_.groups) + panel.first;
      const Gemm::Rows rows = {input + 4 * group * (channels / window_.groups), bands_.rows(),
                               band.pixels, bands_.taps().data()};
      gemm_->Run(panel, rows, weights + filter_.Offset(group, panel),
                 epilogue_.Offset(pointers, 0, column));
    }
  }

  SizedWindow window_;
  Ref input_;
  Size pixel_stride_, channel_stride_;
  Filter filter_;
  Epilogue epilogue_;
  Bands bands_;
  int64_t slices_ = 1;  // Of the panels.
  std::optional<Gemm> gemm_;
};

}  // namespace

StepPtr MakeDirectConvolution(Planner& planner, const Group& group, const VaryingWindow& window,
                              const Extents& strides) {
  planner.requirements.implementation = "gemm";
  return std::make_unique<DirectConvolution>(planner, group, window, strides);
}

}  // namespace quern::cpu_jit
