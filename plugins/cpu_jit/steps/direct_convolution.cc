// Dense and grouped convolution as a matrix product over bands of pixels.

#include <algorithm>
#include <memory>
#include <span>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/division.h"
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
    // So few rows read the weights once, in order and without a pause. Prefetching them in that
    // order gains nothing on the processor's own, and on Zen 4 costs 7 to 25%.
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
        .prefetch_pages =
            streams && planner.machine().prefetches_by_page && planner.weights_exceed_cache,
        .prefetch_output = output_bytes > cache / 4};
    product_->Generate(planner, work, epilogue_.spec());
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, pixel_stride_, channel_stride_, epilogue_);
    division_ = Division(sizing, {.rows = window_.output_pixels(),
                                  .panels = panel_count(),
                                  .multiply_adds = product_->multiply_adds(),
                                  .row_bytes = InputBytesPerPixel(),
                                  .weight_bytes = product_->bytes(),
                                  .prepares_rows = bands_.copies(),
                                  .most_sum_parts = product_->most_sum_parts()});
    bands_.Resize(sizing, window_, division_.row_parts());
    copy_at_ = sizing.workspace.BookPerThread(bands_.copy_bytes() + layout_.slack_bytes);
    if (division_.sum_parts() > 1) {
      part_floats_ = RoundUp((window_.output_pixels() - 1) * row_floats() + columns(), 16);
      parts_at_ = sizing.workspace.BookShared(4 * division_.sum_parts() * part_floats_);
    }
  }

  Status Run(RunContext& context) const override {
    product_->Prepare(context);
    const int64_t tasks = division_.slices() * bands_.count(), parts = division_.sum_parts();
    if (parts > 1) {
      context.Parallel(parts * tasks, [&](int64_t task, std::byte* workspace) {
        RunTask(context, task / parts, {task % parts, parts}, workspace);
      });
    }
    context.Parallel(tasks, [&](int64_t task, std::byte* workspace) {
      RunTask(context, task, {parts, parts}, workspace);
    });
    return OkStatus();
  }

 private:
  int64_t panel_count() const { return window_.groups * std::ssize(product_->panels()); }
  int64_t columns() const { return window_.output_channels; }
  int64_t row_floats() const { return epilogue_.row_bytes()[0] / 4; }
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

  void RunTask(const RunContext& context, int64_t task, Gemm::SumPart part,
               std::byte* workspace) const {
    const Bands::Band band = bands_[task % bands_.count()];
    const std::byte* input = bands_.Fetch(
        band, context.At(input_), workspace + copy_at_,
        [&](std::byte* to, const std::byte* from, int64_t pixels) {
          product_->Copy(to, from, {pixel_stride_, channel_stride_}, pixels);
        },
        [&](std::byte* to, int64_t pixels) { product_->Pad(context, to, pixels); });

    EpiloguePointers pointers = epilogue_.At(context, 0, band.first_pixel);
    if (part.index < part.count) pointers.output = PartOfSums(context, band, part.index);
    const std::span<const Panel> all = product_->panels();
    for (auto [i, end] = division_.PanelsOf(task / bands_.count()); i < end;) {
      const int64_t group = i / std::ssize(all), first = i % std::ssize(all);
      const std::span panels = all.subspan(first, std::min(std::ssize(all) - first, end - i));
      const int64_t column = group * (columns() / window_.groups);
      if (part.count > 1) {
        StartSums(context, band, part, column + panels[0].first,
                  column + panels.back().first + panels.back().columns, pointers);
      }
      const Gemm::Rows rows = {.start = input + group * layout_.group_bytes,
                               .offsets = bands_.rows(),
                               .count = band.pixels,
                               .taps = bands_.taps().data(),
                               .part = part};
      product_->Run({context, workspace, rows, group, panels, epilogue_,
                     epilogue_.Offset(pointers, 0, column)});
      i += std::ssize(panels);
    }
  }

  float* PartOfSums(const RunContext& context, const Bands::Band& band, int64_t part) const {
    return context.At<float>({.offset = parts_at_}) + part * part_floats_ +
           band.first_pixel * row_floats();
  }

  // Gives some columns of a band's output what Gemm::SumPart says that they hold.
  void StartSums(const RunContext& context, const Bands::Band& band, Gemm::SumPart part,
                 int64_t first, int64_t end, const EpiloguePointers& pointers) const {
    for (int64_t row = 0; row < band.pixels; ++row) {
      float* sums = static_cast<float*>(pointers.output) + row * row_floats();
      std::fill(sums + first, sums + end, 0);
      for (int64_t other = 0; part.index == part.count && other < part.count; ++other) {
        const float* terms = PartOfSums(context, band, other) + row * row_floats();
        for (int64_t column = first; column < end; ++column) sums[column] += terms[column];
      }
    }
  }

  SizedWindow window_;
  Ref input_;
  Size pixel_stride_, channel_stride_;
  std::shared_ptr<WeightProduct> product_;
  WeightProduct::Layout layout_;
  Epilogue epilogue_;
  Bands bands_;
  Division division_;
  int64_t copy_at_ = 0;
  int64_t parts_at_ = 0, part_floats_ = 0;  // Each part of the sums is laid out as the output is.
};

}  // namespace

StepPtr MakeDirectConvolution(Planner& planner, const Group& group, const VaryingWindow& window,
                              const Extents& strides) {
  return std::make_unique<DirectConvolution>(planner, group, window, strides);
}

}  // namespace quern::cpu_jit
