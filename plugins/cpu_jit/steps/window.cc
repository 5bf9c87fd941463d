// Depthwise convolution and pooling, a row of pixels at a time. Pointwise convolutions before and
// after can go along with it: the wide tensors between them then exist only as a few rows in cache.

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/depthwise_filter.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/products/table.h"
#include "plugins/cpu_jit/steps/steps.h"
#include "plugins/cpu_jit/steps/window_row.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// A pointwise convolution of one row of an image.
class PointwiseRow {
 public:
  PointwiseRow(Planner& planner, const Group& group, int64_t input_stride,
               std::optional<Epilogue::Local> local)
      : window_(WindowOf(planner.graph, *group.anchor)),
        product_(MakeProduct(planner, {group, window_})),
        epilogue_(planner, group, AsMatrix(group.shape), local),
        input_stride_(input_stride),
        layout_(product_->layout()) {
    const int64_t pixel_bytes =
        layout_.must_copy ? layout_.group_bytes : input_stride * layout_.element_bytes;
    const bool varies = window_.extents.width.output.varies();
    for (int64_t x = 0; x < (varies ? kMostVaryingPixels : window_.width.output); ++x) {
      pixels_.push_back(x * pixel_bytes);
    }
    if (layout_.must_copy) {
      copy_at_ = planner.BookPerThread(std::ssize(pixels_) * pixel_bytes + layout_.slack_bytes);
    }
    product_->Generate(planner,
                       {.rows = {.usual = window_.width.output, .varies = varies},
                        .most_rows = std::ssize(pixels_),
                        .depth = window_.input_channels,
                        .prefetch_output = !local},
                       epilogue_.spec());
  }

  void Resize(Sizing& sizing) { sizing.Resize(window_, epilogue_); }
  void Prepare(RunContext& context) const { product_->Prepare(context); }

  int64_t multiply_adds() const { return window_.output_pixels() * product_->multiply_adds(); }

  // `row` counts the rows of all images. The result goes to `local`, if that is not null.
  void Run(const RunContext& context, int64_t row, const std::byte* input, std::byte* local,
           std::byte* workspace) const {
    EpiloguePointers pointers = epilogue_.At(context, 0, row * window_.width.output);
    if (local != nullptr) pointers.output = local;
    for (int64_t x = 0; x < window_.width.output; x += std::ssize(pixels_)) {
      const int64_t count = std::min(std::ssize(pixels_), window_.width.output - x);
      const std::byte* first = input + x * input_stride_ * layout_.element_bytes;
      if (layout_.must_copy) {
        product_->Copy(workspace + copy_at_, first, {input_stride_, 1}, count);
        first = workspace + copy_at_;
      }
      product_->Run({context,
                     workspace,
                     {first, pixels_.data(), count},
                     0,
                     product_->panels(),
                     epilogue_,
                     epilogue_.Offset(pointers, x, 0)});
    }
  }

 private:
  static constexpr int64_t kMostVaryingPixels = 192;  // At a time. Whole tiles, of any height.

  SizedWindow window_;
  std::shared_ptr<WeightProduct> product_;
  Epilogue epilogue_;
  int64_t input_stride_;
  WeightProduct::Layout layout_;
  std::vector<int64_t> pixels_;
  int64_t copy_at_ = 0;
};

WindowSpec::Kind KindOf(const Node& node) {
  if (node.op == QUERN_OP_MAX_POOL) return WindowSpec::kMax;
  if (node.op != QUERN_OP_AVERAGE_POOL) return WindowSpec::kConvolve;
  return node.attributes.Int("count_include_pad") != 0 ? WindowSpec::kAverageWithPadding
                                                       : WindowSpec::kAverage;
}

class WindowStep : public StepOf<WindowStep> {
 public:
  WindowStep(Planner& planner, const Group* before, const Group& group, const Group* after)
      : window_(WindowOf(planner.graph, *group.anchor)),
        kind_(KindOf(*group.anchor)),
        local_stride_(RoundUp(window_.input_channels, planner.lanes())),
        input_(planner.Refer((before != nullptr ? *before : group).inputs[0])),
        input_strides_((before != nullptr ? *before : group).inputs[0].strides),
        input_type_(
            planner.graph.type((before != nullptr ? *before : group).inputs[0].value).element),
        input_size_(static_cast<int64_t>(ElementSize(input_type_))),
        filter_(kind_ == WindowSpec::kConvolve
                    ? std::optional(DepthwiseFilter(planner, group, window_, local_stride_))
                    : std::nullopt),
        epilogue_(planner, group, AsMatrix(group.shape),
                  after != nullptr
                      ? std::optional<Epilogue::Local>(
                            {local_stride_, planner.graph.type(group.destination.value).element})
                      : std::nullopt),
        kernels_(planner, SpecOfRow(/*reads_ring=*/before != nullptr), window_, epilogue_.spec()),
        ring_rows_((window_.height.kernel - 1) * window_.height.dilation + 1),
        list_at_(planner.BookPerThread(kernels_.list_size() * sizeof(WindowSpec::Row))) {
    // The ring holds floats even where the graph has bytes, since each is read several times.
    if (before != nullptr)
      before_.emplace(planner, *before, InputPixelStride(), Epilogue::Local{local_stride_});
    if (after != nullptr) after_.emplace(planner, *after, local_stride_, std::nullopt);
  }

  void Resize(Sizing& sizing) override {
    sizing.Resize(window_, input_strides_, epilogue_);
    strides_ = PixelStridesOf(input_strides_);
    int64_t multiply_adds = 2 * window_.output_pixels() * window_.taps() * local_stride_;
    if (before_) {
      sizing.Resize(*before_);
      multiply_adds += before_->multiply_adds();
      ring_at_ =
          sizing.workspace.BookPerThread(4 * ring_rows_ * window_.width.input * local_stride_);
    }
    if (after_) {
      sizing.Resize(*after_);
      multiply_adds += after_->multiply_adds();
      result_at_ = sizing.workspace.BookPerThread(4 * window_.width.output * local_stride_);
    }

    // Each task computes again the rows that it shares with the one above.
    const int64_t threads = sizing.ThreadsFor(multiply_adds);
    const int64_t each = std::clamp<int64_t>(rows() / threads / (before_ ? 24 : 4), 1, 4);
    tasks_ = threads == 1 ? 1 : std::min(rows(), threads * each);
  }

  Status Run(RunContext& context) const override {
    if (before_) before_->Prepare(context);
    if (after_) after_->Prepare(context);
    context.Parallel(tasks_, [&](int64_t task, std::byte* workspace) {
      int64_t next_in_ring = 0;
      for (int64_t row = rows() * task / tasks_; row < rows() * (task + 1) / tasks_; ++row) {
        if (context.cancelled()) return;
        if (before_) FillRing(context, row, workspace, next_in_ring);
        RunRow(context, row, workspace);
      }
    });
    return OkStatus();
  }

 private:
  int64_t rows() const { return window_.output_pixels() / window_.width.output; }

  int64_t InputPixelStride() const { return input_strides_.extents[input_strides_.size() - 2]; }

  WindowSpec SpecOfRow(bool reads_ring) const {
    WindowSpec spec = {
        .kind = kind_,
        .channels = window_.input_channels,
        .pixel_stride = reads_ring ? local_stride_ : InputPixelStride(),
        .width = window_.width,
        .long_sums = kind_ != WindowSpec::kMax && window_.taps() > kMaxSerialTerms,
        .input_type = static_cast<int64_t>(reads_ring ? Type::kFloat32 : input_type_)};
    if (filter_) filter_->Describe(spec);
    return spec;
  }

  const std::byte* InputRow(const RunContext& context, int64_t image, int64_t z, int64_t y) const {
    return context.At(input_) +
           (image * strides_[0] + z * strides_[1] + y * strides_[2]) * input_size_;
  }

  std::byte* InRing(std::byte* workspace, int64_t y) const {
    return workspace + ring_at_ + 4 * (y % ring_rows_) * window_.width.input * local_stride_;
  }

  // Computes the input rows that an output row needs, from `next` on, which counts through all
  // images.
  void FillRing(RunContext& context, int64_t row, std::byte* workspace, int64_t& next) const {
    const WindowAxis& height = window_.height;
    const int64_t image = row / height.output;
    const int64_t top = height.Source(row % height.output, 0);
    for (int64_t y = std::max({top, next - image * height.input, int64_t{0}});
         y < std::min(top + ring_rows_, height.input); ++y) {
      before_->Run(context, image * height.input + y, InputRow(context, image, 0, y),
                   InRing(workspace, y), workspace);
      next = image * height.input + y + 1;
    }
  }

  void RunRow(RunContext& context, int64_t row, std::byte* workspace) const {
    const WindowAxis& depth = window_.depth;
    const WindowAxis& height = window_.height;
    const int64_t y = row % height.output;
    const int64_t z = row / height.output % depth.output;
    const int64_t image = row / height.output / depth.output;

    auto* rows = reinterpret_cast<WindowSpec::Row*>(workspace + list_at_);
    WindowSpec::Arguments arguments = {epilogue_.At(context, 0, row * window_.width.output), rows,
                                       0, 0};
    for (int64_t i = 0; i < depth.kernel; ++i) {
      for (int64_t j = 0; j < height.kernel; ++j) {
        const int64_t from_z = depth.Source(z, i);
        const int64_t from_y = height.Source(y, j);
        if (!depth.Inside(from_z) || !height.Inside(from_y)) continue;
        const int64_t first_tap = (i * height.kernel + j) * window_.width.kernel;
        rows[arguments.row_count++] = {
            before_ ? InRing(workspace, from_y) : InputRow(context, image, from_z, from_y),
            filter_ ? filter_->weights() + first_tap * local_stride_ : nullptr};
      }
    }
    if (filter_) filter_->Bind(context, arguments);
    if (kind_ >= WindowSpec::kAverage) {
      const bool padding = kind_ == WindowSpec::kAverageWithPadding;
      arguments.scale = 1 / static_cast<float>(TapsInAverage(depth, z, padding) *
                                               TapsInAverage(height, y, padding));
    }

    std::byte* result = workspace + result_at_;
    if (after_) arguments.pointers.output = result;
    kernels_.Run(window_.width, epilogue_, arguments, rows + arguments.row_count);
    if (after_) after_->Run(context, row, result, nullptr, workspace);
  }

  SizedWindow window_;
  WindowSpec::Kind kind_;
  int64_t local_stride_;  // Of pixels in the workspace, and of taps in the weights.
  Ref input_;
  SizedShape input_strides_;
  PixelStrides strides_ = {};
  Type input_type_;
  int64_t input_size_;  // In bytes.
  std::optional<DepthwiseFilter> filter_;
  Epilogue epilogue_;
  WindowRow kernels_;
  std::optional<PointwiseRow> before_, after_;
  int64_t ring_rows_, list_at_, ring_at_ = 0, result_at_ = 0;
  int64_t tasks_ = 1;
};

}  // namespace

StepPtr MakeWindow(Planner& planner, const Group* before, const Group& group, const Group* after) {
  StepPtr step = std::make_unique<WindowStep>(planner, before, group, after);
  std::string& name = planner.requirements.implementation;  // That of the products, if any.
  name = absl::StrCat(before != nullptr ? name + "+" : "", "window",
                      after != nullptr ? "+" + name : "");
  return step;
}

}  // namespace quern::cpu_jit
