// Convolution on packed bits.
//
// Kernels take an activation's bit as 0 or 1, and padding as 0, which is all that AND and
// zero-filled loads offer. A sign is twice its bit less 1, or the sum of two planes' bits less 1.
// What the -1s and the padding add depends only on the weights and on which taps are padding, and
// is looked up.

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/ir/window.h"
#include "plugins/opencl/steps/gemm.h"
#include "plugins/opencl/steps/layer.h"
#include "plugins/opencl/steps/movement.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// Along one axis, the windows that touch no padding share a class. Each other has its own.
struct Border {
  explicit Border(const VaryingWindowAxis& axis) : taps(axis.kernel) {
    const Extent room = axis.input - 1 - axis.Source(0, taps - 1);
    first_interior = std::min(DivideUp(axis.pad_begin, axis.stride), axis.output - 1);
    last_interior = std::clamp(room / axis.stride, first_interior, axis.output - 1);
    classes = axis.output - (last_interior - first_interior);
    for (int64_t i = 0; i < classes; ++i) {
      const Extent position = i > first_interior ? i + last_interior - first_interior : Extent(i);
      for (int64_t tap = 0; tap < taps; ++tap)
        pattern += axis.Inside(axis.Source(position, tap)) ? 'x' : '.';
    }
  }

  bool Inside(int64_t of_class, int64_t tap) const { return pattern[of_class * taps + tap] == 'x'; }
  // Says which taps are padding in each class, and nothing else.
  std::string Key() const { return absl::StrCat(taps, pattern); }

  int64_t taps, classes;
  Extent first_interior, last_interior;
  std::string pattern;  // [class][tap]
};

BitCorrection Correction(const VaryingWindow& window, const Tensor& weights, int64_t pad_value,
                         int64_t planes) {
  const Border down(window.height), across(window.width);
  const int64_t channels = window.input_channels, outputs = window.output_channels;
  const int64_t classes = down.classes * across.classes;
  const auto fill = [=](const std::byte* bits, std::byte* result) {
    auto* table = reinterpret_cast<float*>(result);
    for (int64_t i = 0; i < outputs * window.taps(); ++i) {
      int64_t sum = -channels;
      for (int64_t left = channels; left > 0; left -= 8) {
        sum +=
            2 * std::popcount(static_cast<unsigned>(*bits++) & (left < 8 ? (1 << left) - 1 : 255));
      }
      const int64_t output = i / window.taps(), tap = i % window.taps();
      for (int64_t c = 0; c < classes; ++c) {
        const bool inside = down.Inside(c / across.classes, tap / window.width.kernel) &&
                            across.Inside(c % across.classes, tap % window.width.kernel);
        table[c * outputs + output] += static_cast<float>(inside ? -sum : pad_value * sum);
      }
    }
  };
  const std::string format =
      absl::StrCat("border ", channels, " ", pad_value, " ", down.Key(), " ", across.Key());
  return {.weight = planes == 1 ? 2.0f : 1.0f,
          .border = DerivedConstant(weights, format, Type::kFloat32, {classes, outputs}, fill),
          .interior = {down.first_interior, down.last_interior, across.first_interior,
                       across.last_interior}};
}

// Each tap's bits once for each plane, in whole chunks.
Tensor PackBits(const VaryingWindow& window, const Tensor& weights, int64_t planes,
                int64_t length) {
  const int64_t bytes = DivideUp(window.input_channels, 8);
  const int64_t rows = window.output_channels * window.taps() * planes;
  return DerivedConstant(weights, absl::StrCat(planes, " planes of ", bytes), Type::kUint8,
                         {1, window.output_channels, window.taps() * planes * length},
                         [=](const std::byte* source, std::byte* result) {
                           for (int64_t row = 0; row < rows; ++row) {
                             std::memcpy(result + row * length, source + row / planes * bytes,
                                         bytes);
                           }
                         });
}

// After compute capability 9.0, the matrix instruction for bits seems to be emulated. So the tuner
// also gets the variants that a device without it has.
std::vector<Variant> BinaryVariants(const Target& target, const Gemm& gemm) {
  std::vector<Variant> variants = GemmVariants(target, gemm);
  const int architecture = target.capabilities.ptx_architecture;
  const bool native = architecture > 0 && architecture <= 90;
  if (!target.capabilities.matrix_instructions || native) return variants;
  const auto plain = std::make_shared<Target>(target);
  plain->capabilities.matrix_instructions = false;
  for (const Variant& variant : GemmVariants(*plain, gemm)) {
    // Its launches refer to the target.
    variants.push_back({"popcount/" + variant.name,
                        [plain, launches = variant.launches] { return launches(); },
                        variant.microseconds});
  }
  return variants;
}

}  // namespace

Lowering LowerBinaryConv(const Layer& layer) {
  const VaryingWindow window = WindowOf(layer.graph, *layer.anchor);
  const int64_t planes = layer.anchor->input(2) == kNoValue ? 1 : 2;
  Tensor x = layer.inputs[0].BitsAsBytes();
  const Extent pixels = x.rows();
  const int64_t length = RoundUp(x.columns(), ChunkLength(Type::kUint8));

  Launches before;
  if (planes == 1) {
    x = InChunks(layer.target, x, Type::kUint8, before);
  } else {
    x = Tensor::Temporary(Type::kUint8, {pixels, planes, length});
    for (const int plane : {0, 1}) {
      before.push_back(Unfold(layer.target, layer.inputs[2 * plane].BitsAsBytes(), WindowAxis(),
                              x.Slice(1, plane, 1)));
    }
  }

  const Tensor& weights = layer.inputs[1];
  const Gemm gemm = {
      .a = *x.Reshaped({1, pixels, planes * length}),
      .b = PackBits(window, weights, planes, length),
      .window = window,
      .epilogue = layer.epilogue,
      .bits = Correction(window, weights, layer.anchor->attributes.Int("pad_value"), planes)};
  return {"binary_conv", Between(before, BinaryVariants(layer.target, gemm))};
}

}  // namespace quern::opencl
