#include "plugins/opencl/steps/three_parts.h"

#include <array>
#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "plugins/opencl/kernels/bfloat.h"
#include "plugins/opencl/steps/kernel_builder.h"
#include "plugins/opencl/steps/weights.h"

namespace quern::opencl {
namespace {

// As in kernels/three_parts.cl. kWhole is the high part, or a number that is not finite.
enum Part { kWhole, kHigh, kMiddle, kLow };
using Segments = std::array<int, kPartSegments>;

// The smallest products come first: tensor cores cut each term off at the last bit of the sum.
constexpr Segments kLeftSegments = {kLow, kMiddle, kHigh, kMiddle, kHigh, kWhole};
constexpr Segments kRightSegments = {kHigh, kMiddle, kLow, kHigh, kMiddle, kWhole};

float Truncated(float value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0xffff0000U);
}

std::array<float, 4> PartsOf(float value) {
  if (!std::isfinite(value)) return {value, 0, 0, 0};
  const float high = Truncated(value), middle = Truncated(value - high);
  return {high, high, middle, value - high - middle};
}

Tensor ConstantInParts(const Tensor& tensor, const Shape& shape, const Segments& segments) {
  const Tensor view = *tensor.Reshaped(
      {tensor.rows() / tensor.shape.end()[-2], tensor.shape.end()[-2], tensor.columns()});
  const Shape sides = view.shape, strides = view.strides;
  const int64_t offset = view.offset;
  const auto fill = [=](const std::byte* source, std::byte* result) {
    const float* const numbers = reinterpret_cast<const float*>(source) + offset;
    const int64_t height = sides[1], length = sides[2];
    auto* row = reinterpret_cast<Bfloat16*>(result);
    for (int64_t i = 0; i < sides[0] * height; ++i, row += kPartSegments * length) {
      const float* const first = numbers + i / height * strides[0] + i % height * strides[1];
      for (int64_t k = 0; k < length; ++k) {
        const std::array<float, 4> parts = PartsOf(first[k * strides[2]]);
        for (int64_t s = 0; s < kPartSegments; ++s)
          row[s * length + k] = Bfloat16(parts[segments[s]]);
      }
    }
  };
  const std::string format = absl::StrCat("parts ", absl::StrJoin(segments, ""), " from ", offset,
                                          " by ", absl::StrJoin(strides, ","));
  return DerivedConstant(tensor, format, Type::kBfloat16, shape, fill);
}

}  // namespace

Tensor InParts(const Target& target, const Tensor& tensor, Side side, Launches& launches) {
  const Segments& segments = side == Side::kLeft ? kLeftSegments : kRightSegments;
  Extents shape = tensor.shape;
  shape.back() *= kPartSegments;
  if (tensor.constant && side == Side::kRight) return ConstantInParts(tensor, shape, segments);

  constexpr int kWidth = 8;
  Tensor parts = Tensor::Temporary(Type::kBfloat16, shape);
  parts.narrowed = false;  // Nothing is rounded.
  KernelBuilder kernel(target, "three_parts.cl", kWidth);
  kernel.Define("SEGMENTS", absl::StrJoin(segments, ","));
  kernel.Input("x", tensor);
  kernel.Output(Epilogue::Plain(parts));
  const Grid grid(tensor.rows(), tensor.columns(), kWidth, tensor.column_stride() == 1 ? 0 : 3);
  launches.push_back(kernel.Finish("split_into_parts", {Bytes(grid)}, grid.items()));
  return parts;
}

}  // namespace quern::opencl
