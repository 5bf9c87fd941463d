// Dense and grouped convolution as a matrix product over bands of pixels.

#include <algorithm>
#include <memory>
#include <span>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/products/table.h"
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
        product_(MakeProduct(planner, {group, window_})),
        layout_(product_->layout()),
        epilogue_(planner, group, AsMatrix(group.shape)),
        bands_(window,
               {.strides = strides,
                .element_bytes = layout_.element_bytes,
                .pixel_bytes = window.groups * layout_.group_bytes,
                .must_copy = layout_.must_copy || channel_stride_.extent() != 1,
                .may_join_taps = layout_.may_join_taps && window.groups == 1},
               PixelsInBand(planner.machine())) {
    Sizing example = planner.Example();
    DirectConvolution::Resize(example);
    const int64_t cache = planner.machine().l2_bytes;
    // So few rows read the weights once, in order and without a pause. The processor's own
    // prefetching then keeps up best: on Zen 4, explicit prefetches cost 7 to 25%.
    const bool streams = !example.varies() && window_.output_pixels() <= 4;
    const int64_t output_bytes =
        epilogue_.spec().LayoutOf(0).size() * window_.output_pixels() * window.output_channels;
    const WeightProduct::Work work = {
        .rows = {bands_.sizes()[0], bands_.sizes()[1], example.varies()},
        .most_rows = bands_.most_pixels(),
        .taps = std::ssize(bands_.taps()),
        .depth =
            window.input_channels / window.groups * (bands_.joins_taps() ? window.width.kernel : 1),
        .prefetch_weights = !streams && (product_->bytes() > cache / 4 || bands_.count() < 4),
        .prefetch_output = output_bytes > cache / 4};
    product_->Generate(planner, work, epilogue_.spec());
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, pixel_stride_, channel_stride_, epilogue_);
    const int64_t pixels = window_.output_pixels();
    const int64_t threads =
        sizing.ThreadsFor(std::max<int64_t>(pixels, 4) * product_->multiply_adds());

    // Threads share out whichever is larger, the weights or the input, and each reads all of the
    // other. Unless each slice would copy the input again, slices are single panels, so that a
    // thread that is ahead can take some of another's.
    const bool by_weights = threads > 1 && product_->bytes() > pixels * InputBytesPerPixel();
    slices_ = !by_weights ? 1 : bands_.copies() ? std::min(threads, panel_count()) : panel_count();
    bands_.Resize(sizing, window_, DivideUp(threads, slices_));
    copy_at_ = sizing.workspace.BookPerThread(bands_.copy_bytes() + layout_.slack_bytes);
  }

  Status Run(RunContext& context) const override {
    product_->Prepare(context);
    context.Parallel(slices_ * bands_.count(), [&](int64_t task, std::byte* workspace) {
      RunBand(context, bands_[task % bands_.count()], task / bands_.count(), workspace);
    });
    return OkStatus();
  }

 private:
  int64_t panel_count() const { return window_.groups * std::ssize(product_->panels()); }
  int64_t InputBytesPerPixel() const {
    const auto read = [](const WindowAxis& axis) { return std::min(axis.stride, axis.kernel); };
    return std::max<int64_t>(window_.groups * layout_.group_bytes, 1) * read(window_.depth) *
           read(window_.height) * read(window_.width);
  }

  // A band's input stays in cache while the panels go by.
  int64_t PixelsInBand(const Machine& machine) const {
    const int64_t most = window_.taps() > 1 ? 1024 : 192;
    return std::clamp<int64_t>(machine.l2_bytes / 3 / InputBytesPerPixel(), 48, most);
  }

  void RunBand(const RunContext& context, const Bands::Band& band, int64_t slice,
               std::byte* workspace) const {
    const std::byte* input = bands_.Fetch(
        band, context.At(input_), workspace + copy_at_,
        [&](std::byte* to, const std::byte* from, int64_t pixels) {
          product_->Copy(to, from, {pixel_stride_, channel_stride_}, pixels);
        },
        [&](std::byte* to, int64_t pixels) { product_->Pad(context, to, pixels); });

    const EpiloguePointers pointers = epilogue_.At(context, 0, band.first_pixel);
    const std::span<const Panel> panels = product_->panels();
    const int64_t end = panel_count() * (slice + 1) / slices_;
    for (int64_t i = panel_count() * slice / slices_; i < end;) {
      const int64_t group = i / std::ssize(panels), first = i % std::ssize(panels);
      const int64_t count = std::min(std::ssize(panels) - first, end - i);
      const Gemm::Rows rows = {input + group * layout_.group_bytes, bands_.rows(), band.pixels,
                               bands_.taps().data()};
      const int64_t column = group * (window_.output_channels / window_.groups);
      product_->Run({context, workspace, rows, group, panels.subspan(first, count), epilogue_,
                     epilogue_.Offset(pointers, 0, column)});
      i += count;
    }
  }

  SizedWindow window_;
  Ref input_;
  Size pixel_stride_, channel_stride_;
  std::shared_ptr<WeightProduct> product_;
  WeightProduct::Layout layout_;
  Epilogue epilogue_;
  Bands bands_;
  int64_t slices_ = 1;  // Of the panels.
  int64_t copy_at_ = 0;
};

}  // namespace

StepPtr MakeDirectConvolution(Planner& planner, const Group& group, const VaryingWindow& window,
                              const Extents& strides) {
  return std::make_unique<DirectConvolution>(planner, group, window, strides);
}

}  // namespace quern::cpu_jit
