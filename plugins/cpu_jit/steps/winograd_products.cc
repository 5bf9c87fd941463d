#include "plugins/cpu_jit/steps/winograd_products.h"

#include <algorithm>

#include "plugins/common/winograd.h"
#include "plugins/cpu_jit/steps/winograd_tiles.h"

namespace quern::cpu_jit {
namespace {

constexpr Splitting kThreeParts = {3, true};

// One panel, from [column][channel][plane][3][3] to [position][plane][channel][column].
// `channels` counts those of all planes.
void TransformWeights(const float* weights, const WinogradWeights& transform, int64_t channels,
                      int64_t planes, const Panel& panel, float* positions) {
  constexpr int64_t kChannelsAtOnce = 8;  // Their taps fill a few cache lines of each column.
  const int64_t width = panel.width;
  std::vector<float> taps(kChannelsAtOnce * 9 * width);
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (channel % kChannelsAtOnce == 0) {
      PackPanel(panel, weights + 9 * channel, {1, 9 * channels},
                9 * std::min(kChannelsAtOnce, channels - channel), taps.data());
    }
    const int64_t row = channel % planes * (channels / planes) + channel / planes;
    transform.ToPositions(&taps[channel % kChannelsAtOnce * 9 * width], width,
                          positions + row * width, channels * width);
  }
}

}  // namespace

// Tiles with outliers are computed in vectors, of which only the widest hold one of AMX's panels.
std::optional<Splitting> PositionProducts::SplittingBeside(const Planner& planner,
                                                           std::optional<Splitting> direct) {
  if (!direct || !direct->on_amx || planner.lanes() < kTileSide) return std::nullopt;
  return kThreeParts;
}

PositionProducts::PositionProducts(Planner& planner, const Group& group, const Window& window,
                                   int64_t size, bool on_amx)
    : positions_(WinogradPositions(size)),
      planes_(window.depth.kernel),
      channels_(PatchChannels(window)),
      columns_(window.output_channels),
      panels_(SplitIntoPanels(planner.machine().isa, columns_, planner.lanes())),
      column_bytes_(4 * channels_),
      patch_stride_(PaddedStride(channels_ - window.input_channels +
                                 RoundUp(window.input_channels, planner.lanes()))) {
  if (on_amx) {
    on_amx_.emplace(planner, kThreeParts, channels_);
    panels_ = on_amx_->PanelsFor(columns_);
    column_bytes_ = on_amx_->Bytes(channels_);
    patch_stride_ = std::max(patch_stride_, PaddedStride(column_bytes_ / 4));
    floats_at_ = planner.BookPerThread(4 * positions_ *
                                       std::max(patch_stride_, channels_ * panels_[0].width));
  }
  weights_ = planner.Packed<std::byte>(
      group.inputs[1].value,
      absl::StrCat("winograd ", size, " ", planes_, " ", channels_, " ", on_amx), bytes(),
      [&](const void* plain, void* packed) {
        Pack(static_cast<const float*>(plain), size, static_cast<std::byte*>(packed));
      });
}

void PositionProducts::Pack(const float* plain, int64_t size, std::byte* packed) const {
  const WinogradWeights transform(size);
  std::vector<float> floats(on_amx_ ? positions_ * channels_ * panels_[0].width : 0);
  for (const Panel& panel : panels_) {
    float* to = on_amx_ ? floats.data() : reinterpret_cast<float*>(packed + OffsetOf(panel, 0));
    TransformWeights(plain, transform, channels_, planes_, panel, to);
    for (int64_t position = 0; on_amx_ && position < positions_; ++position) {
      on_amx_->Pack({0, panel.width, panel.width}, to + position * channels_ * panel.width,
                    {panel.width, 1}, channels_, packed + OffsetOf(panel, position));
    }
  }
}

void PositionProducts::Generate(Planner& planner, const RowCounts& rows, bool prefetch,
                                int64_t output_stride) {
  const Gemm::Problem problem = {
      .rows = rows, .columns = columns_, .depth = channels_, .prefetch_b = prefetch};
  const EpilogueSpec epilogue = {.output_stride = output_stride};
  if (on_amx_) return on_amx_->Generate(planner, problem, epilogue);
  in_vectors_.emplace(planner, problem, epilogue);
}

void PositionProducts::WritePatch(float* patch, std::byte* workspace,
                                  absl::FunctionRef<void(float* positions)> transform) const {
  if (!on_amx_) return transform(patch);
  auto* floats = reinterpret_cast<float*>(workspace + floats_at_);
  transform(floats);
  on_amx_->SplitRows(reinterpret_cast<std::byte*>(patch), 4 * patch_stride_, floats,
                     {patch_stride_, 1}, positions_, channels_);
}

void PositionProducts::Run(const Panel& panel, int64_t position, const Gemm::Rows& rows,
                           float* products) const {
  const std::byte* weights = weights_ + OffsetOf(panel, position);
  if (on_amx_) return on_amx_->Run(panel, rows, weights, {products, {}});
  in_vectors_->Run(panel, rows, weights, {products, {}});
}

const float* PositionProducts::WeightsOf(const Panel& panel, std::byte* workspace) const {
  if (!on_amx_) return reinterpret_cast<const float*>(weights_ + OffsetOf(panel, 0));
  auto* floats = reinterpret_cast<float*>(workspace + floats_at_);
  for (int64_t position = 0; position < positions_; ++position) {
    on_amx_->Unpack(panel, weights_ + OffsetOf(panel, position),
                    floats + position * channels_ * panel.width);
  }
  return floats;
}

}  // namespace quern::cpu_jit
