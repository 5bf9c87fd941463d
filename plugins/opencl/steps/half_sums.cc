#include "plugins/opencl/steps/half_sums.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/ir/float16.h"

namespace quern::opencl {
namespace {

// What brings a row's largest finite weight to between 16 and 32. Eight products then overflow only
// with activations of over 255. Larger weights stay as they are, lest their row's small ones lose
// bits.
float GainOf(std::span<const Float16> row) {
  float largest = 0;
  for (const Float16 weight : row) {
    const float magnitude = std::abs(static_cast<float>(weight));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return largest == 0 ? 1 : std::ldexp(1.0f, std::max(4 - std::ilogb(largest), 0));
}

// In the storage, which a broadcast tensor repeats.
int64_t StoredRows(const Tensor& packed) {
  return int64_t{packed.storage->bytes} / (int64_t{packed.columns()} * int64_t{sizeof(Float16)});
}

// Calls `visit` with the number and the weights of each stored row.
template <typename Visit>
Status ForEachRow(const Tensor& packed, Visit visit) {
  const int64_t rows = StoredRows(packed), length = packed.columns();
  std::vector<Float16> weights(rows * length);
  QUERN_TRY(packed.storage->fill(std::as_writable_bytes(std::span(weights))));
  for (int64_t row = 0; row < rows; ++row) {
    visit(row, std::span(weights).subspan(row * length, length));
  }
  return OkStatus();
}

}  // namespace

// A block is a chunk of each of four rows. It holds the four weights of one term after another.
Tensor ScaledHalves(const Tensor& packed) {
  const size_t batch_axes = packed.shape.size() - 2;
  const int64_t n = packed.shape[batch_axes], padded = RoundUp(n, 4), length = packed.columns();
  const auto fill = [=](std::span<std::byte> bytes) {
    return ForEachRow(packed, [&](int64_t row, std::span<const Float16> weights) {
      const int64_t place = row / n * padded + row % n;
      Float16* const band = reinterpret_cast<Float16*>(bytes.data()) + place / 4 * 4 * length;
      const float gain = GainOf(weights);
      for (int64_t k = 0; k < length; ++k) {
        band[k % 8 / 2 * length + k / 8 * 8 + k % 2 * 4 + place % 4] =
            Float16(gain * static_cast<float>(weights[k]));
      }
    });
  };
  Tensor scaled = packed;
  scaled.storage =
      ConstantStorage(absl::StrCat(packed.storage->key, " scaled ", n, "x", length),
                      StoredRows(packed) / n * padded * length * sizeof(Float16), fill);
  for (size_t axis = 0; axis < batch_axes; ++axis) {
    scaled.strides[axis] = packed.strides[axis] / n * padded;
  }
  return scaled;
}

Tensor ScalesOfHalves(const Tensor& packed) {
  const auto fill = [packed](std::span<std::byte> bytes) {
    return ForEachRow(packed, [&](int64_t row, std::span<const Float16> weights) {
      reinterpret_cast<float*>(bytes.data())[row] = 1 / GainOf(weights);
    });
  };
  const int64_t length = packed.columns();
  Tensor scales = {ConstantStorage(absl::StrCat(packed.storage->key, " scales of ", length),
                                   StoredRows(packed) * sizeof(float), fill)};
  for (size_t axis = 0; axis + 1 < packed.shape.size(); ++axis) {
    scales.shape.push_back(packed.shape[axis]);
    scales.strides.push_back(packed.strides[axis] / length);
  }
  return scales;
}

}  // namespace quern::opencl
