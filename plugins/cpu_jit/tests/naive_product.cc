#include "plugins/cpu_jit/tests/naive_product.h"

#include <cmath>

#include "absl/strings/str_cat.h"

namespace quern::cpu_jit {
namespace {

NaiveResult NaiveSum(const Window& window, const Sample& sample, int64_t pixel, int64_t column) {
  const WindowAxis &height = window.height, &width = window.width;
  const int64_t channels = window.input_channels / window.groups;
  const int64_t first_channel = column / (window.output_channels / window.groups) * channels;
  const int64_t image = pixel / width.output / height.output;
  NaiveResult result;
  for (int64_t tap = 0; tap < window.taps(); ++tap) {
    const int64_t y = height.Source(pixel / width.output % height.output, tap / width.kernel);
    const int64_t x = width.Source(pixel % width.output, tap % width.kernel);
    const int64_t first =
        ((image * height.input + y) * width.input + x) * window.input_channels + first_channel;
    for (int64_t channel = 0; channel < channels; ++channel) {
      const double input = height.Inside(y) && width.Inside(x) ? sample.x[first + channel] : 0;
      const double weight = sample.w[(column * channels + channel) * window.taps() + tap];
      result.sum += input * weight;
      result.magnitude += std::abs(input * weight);
      result.is_whole =
          result.is_whole && input == std::floor(input) && weight == std::floor(weight);
    }
  }
  return result;
}

}  // namespace

std::vector<NaiveResult> NaiveProduct(const Geometry& geometry, const Sample& sample) {
  const int64_t columns = geometry.window.output_channels;
  std::vector<NaiveResult> results;
  for (int64_t i = 0; i < geometry.results(); ++i) {
    NaiveResult& result =
        results.emplace_back(NaiveSum(geometry.window, sample, i / columns, i % columns));
    if (sample.addends.empty()) continue;
    result.sum += sample.addends[i];
    result.magnitude += std::abs(sample.addends[i]);
  }
  return results;
}

std::string FirstMismatch(const Sample& sample, std::span<const NaiveResult> expected,
                          const void* results, double error) {
  const bool are_integers = sample.graph.type(sample.graph.outputs[0]).element == Type::kInt32;
  for (size_t i = 0; const auto& [sum, magnitude, is_whole] : expected) {
    const double found = are_integers ? static_cast<const int32_t*>(results)[i]
                                      : double{static_cast<const float*>(results)[i]};
    const bool is_exact = are_integers || (is_whole && magnitude <= 0x1p24) || std::isinf(sum);
    if (std::isnan(sum) ? !std::isnan(found)
        : is_exact      ? found != sum
                        : !(std::abs(found - sum) <= error * magnitude)) {
      return absl::StrCat("result ", i, " is ", found, ", off by ", found - sum, " from ", sum);
    }
    ++i;
  }
  return "";
}

}  // namespace quern::cpu_jit
