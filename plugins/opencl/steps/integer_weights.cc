#include "plugins/opencl/steps/integer_weights.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"

namespace quern::opencl {
namespace {

enum Input { kWeights = 1, kZero, kWeightZero, kBias };

// As in kernels/gemm_zero_points.cl.
struct Reach {
  explicit Reach(const VaryingWindowAxis& axis)
      : input(axis.input),
        stride(axis.stride),
        pad_begin(axis.pad_begin),
        taps(axis.kernel),
        dilation(axis.dilation) {}

  Int input, stride, pad_begin, taps;
  Divisor dilation;
};
struct Table {
  Reach depth, height, width;
  Int pitch, rows_in_batch;
};
enum Row { kBiasRow, kWeightZeroRow, kFirstSumsRow };

// A layer's constants. Those that it lacks are zeros.
struct Constants {
  std::vector<int8_t> weights, zeros;
  std::vector<int32_t> bias;
};

// Null if the input is left out.
ConstantPtr ConstantAt(const Layer& layer, Input input) {
  return input < std::ssize(layer.inputs) ? layer.inputs[input].constant : nullptr;
}

// A dense constant of four-byte elements, which `fill` makes of the layer's, starting from zeros.
Tensor Derived(const Layer& layer, std::string_view format, Type type, const Shape& shape,
               std::function<void(const Constants&, std::byte*)> fill) {
  const TensorType result = {type, shape};
  const std::array sources = {ConstantAt(layer, kWeights), ConstantAt(layer, kWeightZero),
                              ConstantAt(layer, kBias)};
  std::string key = absl::StrCat(format, " ", layer.anchor->op, " ", result.Text(), " of ",
                                 layer.inputs[kWeights].shape.Text());
  for (const ConstantPtr& source : sources) absl::StrAppend(&key, " ", source ? source->id() : 0);

  const int64_t outputs = layer.epilogue.output.columns();
  const auto read_and_fill = [sources, outputs, fill = std::move(fill)](std::span<std::byte> to) {
    Constants constants = {{}, std::vector<int8_t>(outputs), std::vector<int32_t>(outputs)};
    QUERN_ASSIGN(constants.weights, sources[0]->ReadAs<int8_t>());
    if (sources[1]) QUERN_TRY(sources[1]->Read(constants.zeros.data()));
    if (sources[2]) QUERN_TRY(sources[2]->Read(constants.bias.data()));
    fill(constants, to.data());
    return OkStatus();
  };
  return Tensor::Dense(ConstantStorage(key, result.bytes(), read_and_fill), type, shape);
}

// Turns each entry of [outer][extent][inner] into the sum of those up to it along the middle axis.
void Accumulate(uint32_t* entries, int64_t outer, int64_t extent, int64_t inner) {
  for (int64_t block = 0; block < outer; ++block, entries += extent * inner) {
    for (int64_t i = inner; i < extent * inner; ++i) entries[i] += entries[i - inner];
  }
}

bool MayBePadded(const VaryingWindow& window) {
  const auto pads = [](const VaryingWindowAxis& axis) {
    return axis.pad_begin.varies() || axis.pad_end.varies() || axis.pad_begin != 0 ||
           axis.pad_end != 0;
  };
  return pads(window.depth) || pads(window.height) || pads(window.width);
}

}  // namespace

std::optional<float> ConstantZeroPoint(const Layer& layer) {
  const ConstantPtr constant = ConstantAt(layer, kZero);
  float zero = 0;
  if (constant == nullptr || constant->size() != sizeof zero || !constant->Read(&zero).ok()) {
    return std::nullopt;
  }
  return zero;
}

bool HasWeightZeroPoints(const Layer& layer) { return ConstantAt(layer, kWeightZero) != nullptr; }

ZeroPoints ZeroPointsOf(const Layer& layer, const VaryingWindow& window, Padding padding) {
  constexpr int64_t kWidestVector = 8;
  const int64_t groups = window.groups, taps = window.taps();
  const int64_t outputs = window.output_channels, in_group = outputs / groups;
  const int64_t channels = window.input_channels / groups;
  const int64_t deep = window.depth.kernel, down = window.height.kernel;
  const int64_t across = window.width.kernel;
  const int64_t pitch = RoundUp(in_group, kWidestVector);
  const int64_t rows = kFirstSumsRow + (deep + 1) * (down + 1) * (across + 1);
  const bool is_matrix = layer.anchor->op == QUERN_OP_INTEGER_MAT_MUL;
  const std::optional<float> x_zero = ConstantZeroPoint(layer);
  const bool in_bias =
      x_zero && (*x_zero == 0 || padding == Padding::kZeroPoint || !MayBePadded(window));
  const auto bias_zero = static_cast<uint32_t>(in_bias ? *x_zero : 0);

  const auto fill = [=](const Constants& constants, std::byte* result) {
    // By output and tap. A matrix is [channel][output], and a filter [output][channel][tap].
    std::vector<uint32_t> sums(outputs * taps);
    const int64_t run = is_matrix ? outputs : taps;
    for (int64_t at = 0; at < std::ssize(constants.weights); at += run) {
      uint32_t* to = sums.data() + (is_matrix ? 0 : at / (channels * taps) * taps);
      for (int64_t i = 0; i < run; ++i) to[i] += static_cast<uint32_t>(constants.weights[at + i]);
    }

    auto* const entries = reinterpret_cast<uint32_t*>(result);
    for (int64_t output = 0; output < outputs; ++output) {
      uint32_t* column = entries + output / in_group * rows * pitch + output % in_group;
      const auto zero = static_cast<uint32_t>(int32_t{constants.zeros[output]});
      column[kBiasRow * pitch] = constants.bias[output];
      column[kWeightZeroRow * pitch] = zero;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t z = tap / across / down + 1, y = tap / across % down + 1;
        const int64_t row = kFirstSumsRow + (z * (down + 1) + y) * (across + 1) + tap % across + 1;
        column[row * pitch] = sums[output * taps + tap] - zero * static_cast<uint32_t>(channels);
        column[kBiasRow * pitch] -= bias_zero * column[row * pitch];
      }
    }
    for (int64_t group = 0; group < groups; ++group) {
      uint32_t* box = entries + (group * rows + kFirstSumsRow) * pitch;
      Accumulate(box, (deep + 1) * (down + 1), across + 1, pitch);
      Accumulate(box, deep + 1, down + 1, (across + 1) * pitch);
      Accumulate(box, 1, deep + 1, (down + 1) * (across + 1) * pitch);
    }
  };
  return {.x_zero = in_bias ? std::nullopt : layer.inputs[kZero].Reshaped({1}),
          .weights_have_one = HasWeightZeroPoints(layer),
          .entries = Derived(layer, absl::StrCat("zero points ", bias_zero), Type::kInt32,
                             {groups, rows, pitch}, fill),
          .table = Bytes(Table{Reach(window.depth), Reach(window.height), Reach(window.width),
                               pitch, groups > 1 ? rows : 0})};
}

Tensor CenteredWeights(const Layer& layer, const VaryingWindow& window) {
  const int64_t outputs = window.output_channels, taps = window.taps();
  return Derived(layer, "centered", Type::kFloat32, {taps, outputs},
                 [=](const Constants& constants, std::byte* result) {
                   for (int64_t i = 0; i < outputs * taps; ++i) {
                     reinterpret_cast<float*>(result)[i % taps * outputs + i / taps] =
                         static_cast<float>(constants.weights[i] - constants.zeros[i / taps]);
                   }
                 });
}

Tensor SplitBias(const Layer& layer, const VaryingWindow& window) {
  const int64_t outputs = window.output_channels;
  return Derived(layer, "split bias", Type::kFloat32, {2, outputs},
                 [=](const Constants& constants, std::byte* result) {
                   auto* const rows = reinterpret_cast<float*>(result);
                   for (int64_t i = 0; i < outputs; ++i) {
                     rows[i] = static_cast<float>(constants.bias[i] & ~0xFFFF);
                     rows[outputs + i] = static_cast<float>(constants.bias[i] & 0xFFFF);
                   }
                 });
}

}  // namespace quern::opencl
