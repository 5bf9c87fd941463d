#include "plugins/opencl/steps/weights.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/ir/float16.h"
#include "plugins/opencl/kernels/bfloat.h"

namespace quern::opencl {
namespace {

// It saturates, as kernels do.
Float16 Narrowed(float value) {
  return Float16(std::isinf(value) ? value : std::clamp(value, -65504.0f, 65504.0f));
}

template <typename Source, typename Element, typename Convert>
void Pack(const Tensor& view, const Source* source, int64_t row_length, Element* row,
          Convert convert) {
  const Shape extents = view.shape, strides = view.strides;
  source += int64_t{view.offset};
  for (int64_t a = 0; a < extents[0]; ++a) {
    for (int64_t b = 0; b < extents[1]; ++b, row += row_length) {
      for (int64_t c = 0; c < extents[2]; ++c) {
        const Source* run = source + a * strides[0] + b * strides[1] + c * strides[2];
        for (int64_t d = 0; d < extents[3]; ++d) {
          row[c * extents[3] + d] = convert(run[d * strides[3]]);
        }
      }
    }
  }
}

}  // namespace

Tensor DerivedConstant(const Tensor& source, std::string_view format, Type type, const Shape& shape,
                       std::function<void(const std::byte* source, std::byte* result)> fill) {
  const TensorType result = {type, shape};
  StorageRef storage = ConstantStorage(
      absl::StrCat(source.constant->id(), " ", format, " ", result.Text()), result.bytes(),
      [constant = source.constant, fill = std::move(fill)](std::span<std::byte> bytes) {
        const auto copy = std::make_unique_for_overwrite<std::byte[]>(constant->size());
        if (constant->size() > 0) QUERN_TRY(constant->Read(copy.get()));
        fill(copy.get(), bytes.data());
        return OkStatus();
      });
  Tensor derived = Tensor::Dense(std::move(storage), type, shape);
  derived.packed = true;
  return derived;
}

Tensor PackWeights(const Tensor& weights, int64_t row_length, Type type) {
  const std::string format =
      absl::StrCat("rows of ", ShapeText(Shape(weights.shape)), " from ", int64_t{weights.offset},
                   " by ", absl::StrJoin(Shape(weights.strides), ","));
  return DerivedConstant(weights, format, type, {weights.shape[0], weights.shape[1], row_length},
                         [=](const std::byte* bytes, std::byte* result) {
                           const auto* source = reinterpret_cast<const float*>(bytes);
                           if (IsByte(type)) {
                             Pack(weights, bytes, row_length, result, std::identity());
                           } else if (IsHalf(weights.type)) {
                             Pack(weights, reinterpret_cast<const uint16_t*>(bytes), row_length,
                                  reinterpret_cast<uint16_t*>(result), std::identity());
                           } else if (type == Type::kFloat16) {
                             Pack(weights, source, row_length, reinterpret_cast<Float16*>(result),
                                  [](float value) { return Narrowed(value); });
                           } else if (type == Type::kBfloat16) {
                             Pack(weights, source, row_length, reinterpret_cast<Bfloat16*>(result),
                                  [](float value) { return Bfloat16(value); });
                           } else {
                             Pack(weights, source, row_length, reinterpret_cast<float*>(result),
                                  std::identity());
                           }
                         });
}

Tensor WeightsInBlocks(Tensor packed) {
  const auto fill = [rows = packed.storage->fill,
                     length = int64_t{packed.columns()}](std::span<std::byte> bytes) {
    QUERN_TRY(rows(bytes));
    auto* const numbers = reinterpret_cast<float*>(bytes.data());
    const auto count = static_cast<int64_t>(bytes.size() / sizeof(float));
    for (int64_t band = 0; band < count; band += 4 * length) {
      for (float* block = numbers + band; block < numbers + band + length; block += 4) {
        for (int i = 1; i < 4; ++i) {
          for (int j = 0; j < i; ++j) std::swap(block[i * length + j], block[j * length + i]);
        }
      }
    }
    return OkStatus();
  };
  packed.storage = ConstantStorage(packed.storage->key + " in blocks", packed.storage->bytes, fill);
  return packed;
}

}  // namespace quern::opencl
