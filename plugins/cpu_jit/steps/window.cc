// Depthwise convolution and pooling, a row of pixels at a time. Pointwise convolutions before and
// after can go along with it: the wide tensors between them then exist only as a few rows in cache.

#include <algorithm>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/steps/bands.h"
#include "plugins/cpu_jit/steps/epilogue.h"
#include "plugins/cpu_jit/steps/filter.h"
#include "plugins/cpu_jit/steps/gemm.h"
#include "plugins/cpu_jit/steps/steps.h"
#include "plugins/cpu_jit/steps/window_row.h"
#include "quern/ops.h"

namespace quern::cpu_jit {
namespace {

// A pointwise convolution of one row of an image.
class PointwiseRow {
 public:
  PointwiseRow(Planner& planner, const Group& group, int64_t input_stride,
               std::optional<int64_t> local_stride)
      : window_(WindowOf(planner.graph, *group.anchor)),
        filter_(planner, group, window_),
        epilogue_(planner, group, AsMatrix(group.shape), local_stride),
        input_stride_(input_stride),
        varies_(window_.extents.width.output.varies()),
        pixels_(EvenRows(varies_ ? kMostVaryingPixels : window_.width.output, input_stride)),
        gemm_(planner,
              {.rows = {.usual = window_.width.output, .varies = varies_},
               .columns = window_.output_channels,
               .depth = window_.input_channels,
               .prefetch_output = !local_stride},
              epilogue_.spec()) {}

  void Resize(Sizing& sizing) { sizing.Resize(window_, epilogue_); }

  int64_t multiply_adds() const { return window_.output_pixels() * filter_.bytes() / 4; }

  // `row` counts the rows of all images. The result goes to `local`, if that is not null.
  void Run(RunContext& context, int64_t row, const float* input, float* local) const {
    EpiloguePointers pointers = epilogue_.At(context, 0, row * window_.width.output);
    if (local != nullptr) pointers.output = local;
    for (const Panel& panel : filter_.panels()) {
      const float* weights = filter_.Prepare(context) + filter_.Offset(0, panel);
      for (int64_t x = 0; x < window_.width.output; x += std::ssize(pixels_)) {
        const int64_t count = std::min(std::ssize(pixels_), window_.width.output - x);
        gemm_.Run(panel, {input + x * input_stride_, pixels_.data(), count}, weights,
                  epilogue_.Offset(pointers, x, panel.first));
      }
    }
  }

 private:
  static constexpr int64_t kMostVaryingPixels = 192;  // At a time. Whole tiles, of any height.

  SizedWindow window_;
  Filter filter_;
  Epilogue epilogue_;
  int64_t input_stride_;
  bool varies_;
  std::vector<int64_t> pixels_;
  Gemm gemm_;
};

WindowSpec::Kind KindOf(const Node& node) {
  if (node.op == QUERN_OP_CONV) return WindowSpec::kConvolve;
  if (node.op == QUERN_OP_MAX_POOL) return WindowSpec::kMax;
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
        epilogue_(planner, group, AsMatrix(group.shape),
                  after != nullptr ? std::optional(local_stride_) : std::nullopt),
        kernels_(planner, kind_, window_, before != nullptr ? local_stride_ : InputPixelStride(),
                 epilogue_.spec()),
        ring_rows_((window_.height.kernel - 1) * window_.height.dilation + 1) {
    if (kind_ == WindowSpec::kConvolve) PackWeights(planner, group.inputs[1].value);
    planner.BookPerThread(kernels_.list_size() * sizeof(WindowSpec::Row));
    if (before != nullptr) before_.emplace(planner, *before, InputPixelStride(), local_stride_);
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

  void PackWeights(Planner& planner, ValueId weights) {
    const int64_t taps = window_.taps();
    weights_ = planner.Packed<float>(weights, absl::StrCat("depthwise ", taps),
                                     taps * local_stride_, [&](const void* plain, void* packed) {
                                       CopyMatrix(packed, {local_stride_, 1}, plain, {1, taps},
                                                  taps, window_.input_channels);
                                     });
  }

  float* InRing(std::byte* workspace, int64_t y) const {
    return reinterpret_cast<float*>(workspace + ring_at_) +
           y % ring_rows_ * window_.width.input * local_stride_;
  }

  // Computes the input rows that an output row needs, from `next` on, which counts through all
  // images.
  void FillRing(RunContext& context, int64_t row, std::byte* workspace, int64_t& next) const {
    const WindowAxis& height = window_.height;
    const int64_t image = row / height.output;
    const int64_t top = height.Source(row % height.output, 0);
    for (int64_t y = std::max({top, next - image * height.input, int64_t{0}});
         y < std::min(top + ring_rows_, height.input); ++y) {
      const float* input = context.At<float>(input_) + image * strides_[0] + y * strides_[2];
      before_->Run(context, image * height.input + y, input, InRing(workspace, y));
      next = image * height.input + y + 1;
    }
  }

  void RunRow(RunContext& context, int64_t row, std::byte* workspace) const {
    const WindowAxis& depth = window_.depth;
    const WindowAxis& height = window_.height;
    const int64_t y = row % height.output;
    const int64_t z = row / height.output % depth.output;
    const float* image =
        context.At<float>(input_) + row / height.output / depth.output * strides_[0];

    auto* rows = reinterpret_cast<WindowSpec::Row*>(workspace);
    WindowSpec::Arguments arguments = {epilogue_.At(context, 0, row * window_.width.output), rows,
                                       0, 0};
    for (int64_t i = 0; i < depth.kernel; ++i) {
      for (int64_t j = 0; j < height.kernel; ++j) {
        const int64_t from_z = depth.Source(z, i);
        const int64_t from_y = height.Source(y, j);
        if (!depth.Inside(from_z) || !height.Inside(from_y)) continue;
        const int64_t first_tap = (i * height.kernel + j) * window_.width.kernel;
        rows[arguments.row_count++] = {
            before_ ? InRing(workspace, from_y)
                    : image + from_z * strides_[1] + from_y * strides_[2],
            weights_ != nullptr ? weights_ + first_tap * local_stride_ : nullptr};
      }
    }
    if (kind_ >= WindowSpec::kAverage) {
      const bool padding = kind_ == WindowSpec::kAverageWithPadding;
      arguments.scale = 1 / static_cast<float>(TapsInAverage(depth, z, padding) *
                                               TapsInAverage(height, y, padding));
    }

    auto* result = reinterpret_cast<float*>(workspace + result_at_);
    if (after_) arguments.pointers.output = result;
    kernels_.Run(window_.width, epilogue_, arguments, rows + arguments.row_count);
    if (after_) after_->Run(context, row, result, nullptr);
  }

  SizedWindow window_;
  WindowSpec::Kind kind_;
  int64_t local_stride_;  // Of pixels in the workspace, and of taps in the weights.
  Ref input_;
  SizedShape input_strides_;
  PixelStrides strides_ = {};
  Epilogue epilogue_;
  WindowRow kernels_;
  const float* weights_ = nullptr;
  std::optional<PointwiseRow> before_, after_;
  int64_t ring_rows_, ring_at_ = 0, result_at_ = 0;
  int64_t tasks_ = 1;
};

}  // namespace

StepPtr MakeWindow(Planner& planner, const Group* before, const Group& group, const Group* after) {
  planner.requirements.implementation =
      absl::StrCat(before != nullptr ? "gemm+" : "", "window", after != nullptr ? "+gemm" : "");
  return std::make_unique<WindowStep>(planner, before, group, after);
}

}  // namespace quern::cpu_jit
