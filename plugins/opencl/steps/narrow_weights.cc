#include "plugins/opencl/steps/narrow_weights.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/ir/float16.h"
#include "plugins/opencl/kernels/bfloat.h"

namespace quern::opencl {
namespace {

enum Input { kLevels = 1, kScales, kZeros };

constexpr int64_t kBandRows = 4, kChunkBytes = 16;

// As in kernels/narrow.cl.
struct Narrow {
  Divisor block;
  Int pitch, levels_at;
  Float zero;
};

// Without a constant if it is left out.
Tensor InputOf(const Layer& layer, Input input) {
  return input < std::ssize(layer.inputs) ? layer.inputs[input] : Tensor();
}

StatusOr<std::vector<float>> FloatsOf(const ConstantPtr& constant, Type type) {
  if (constant == nullptr) return std::vector<float>();
  if (type == Type::kFloat32) return constant->ReadAs<float>();
  QUERN_ASSIGN(const std::vector<uint8_t> bytes, constant->ReadAs<uint8_t>());
  std::vector<float> floats(bytes.size() / ElementSize(type));
  for (size_t i = 0; i < floats.size(); ++i) {
    if (IsByte(type)) {
      floats[i] =
          static_cast<float>(type == Type::kInt8 ? static_cast<int8_t>(bytes[i]) : bytes[i]);
      continue;
    }
    const auto word = static_cast<uint16_t>(bytes[2 * i] | bytes[2 * i + 1] << 8);
    floats[i] = type == Type::kFloat16 ? static_cast<float>(std::bit_cast<Float16>(word))
                                       : static_cast<float>(std::bit_cast<Bfloat16>(word));
  }
  return floats;
}

struct Packer {
  Status operator()(std::span<std::byte> bytes) const {
    auto* const packed = reinterpret_cast<uint8_t*>(bytes.data());
    QUERN_ASSIGN(const std::vector<uint8_t> numbers, levels->ReadAs<uint8_t>());
    for (int64_t row = 0; row < rows; ++row) {
      PackRow(numbers.data(), row, packed + (row / kBandRows * pitch + levels_at) * kChunkBytes);
    }
    QUERN_ASSIGN(const std::vector<float> scale_floats, FloatsOf(scales, scale_type));
    QUERN_ASSIGN(const std::vector<float> zero_floats, FloatsOf(zeros, zero_type));
    for (int64_t row = 0; row < rows; ++row) {
      float* to = reinterpret_cast<float*>(packed + row / kBandRows * pitch * kChunkBytes) +
                  row % kBandRows;
      for (int64_t i = row * blocks; i < (row + 1) * blocks; ++i) {
        if (scales) *std::exchange(to, to + kBandRows) = scale_floats[i];
        if (zeros) *std::exchange(to, to + kBandRows) = zero + zero_floats[i];
      }
    }
    return OkStatus();
  }

  // Places are counted in bits.
  void PackRow(const uint8_t* from, int64_t row, uint8_t* to) const {
    int64_t source = row * row_step, target = row % kBandRows * bits;
    for (int64_t k = 0; k < depth; ++k, source += column_step, target += kBandRows * bits) {
      if (bits == 16) {
        std::memcpy(to + target / 8, from + source / 8, 2);
      } else {
        to[target / 8] |= ((from[source / 8] ^ flip) >> source % 8 & ((1 << bits) - 1))
                          << target % 8;
      }
    }
  }

  ConstantPtr levels, scales, zeros;
  Type scale_type, zero_type;
  int64_t rows, depth, blocks, bits;
  int64_t row_step, column_step;  // Of the levels, in bits.
  uint8_t flip;                   // Makes signed levels unsigned.
  float zero;
  int64_t pitch = 0, levels_at = 0;
};

}  // namespace

NarrowWeights::NarrowWeights(const Layer& layer, int64_t rows, int64_t depth) {
  const Attributes& attributes = layer.anchor->attributes;
  const Tensor levels = InputOf(layer, kLevels);
  const Tensor scales = InputOf(layer, kScales), zeros = InputOf(layer, kZeros);
  const auto element_bits = static_cast<int64_t>(8 * ElementSize(levels.type));
  const int64_t block = std::min(attributes.Int("block_size", depth), depth);
  const int64_t line_bits = levels.columns() * element_bits;
  const bool transposed = attributes.Int("transposed") != 0;
  const uint8_t flip = levels.type == Type::kInt8 ? 128 : 0;
  bits = static_cast<int>(attributes.Int("bits", element_bits));
  bfloats = levels.type == Type::kBfloat16;
  has_scales = scales.constant != nullptr;
  has_zeros = zeros.constant != nullptr;

  Packer packer = {.levels = levels.constant,
                   .scales = scales.constant,
                   .zeros = zeros.constant,
                   .scale_type = scales.type,
                   .zero_type = zeros.type,
                   .rows = rows,
                   .depth = depth,
                   .blocks = DivideUp(depth, block),
                   .bits = bits,
                   .row_step = transposed ? bits : line_bits,
                   .column_step = transposed ? line_bits : bits,
                   .flip = flip,
                   .zero = static_cast<float>(attributes.Int("zero") + flip)};
  packer.levels_at = packer.blocks * (int{has_scales} + int{has_zeros});
  packer.pitch = packer.levels_at + DivideUp(kBandRows * RoundUp(depth, 4) * bits, 8 * kChunkBytes);

  std::string key = absl::StrCat("narrow ", rows, "x", depth, " ", bits, " ", block, " ",
                                 transposed, " ", packer.zero);
  for (const Tensor* part : {&levels, &scales, &zeros}) {
    absl::StrAppend(&key, " ", part->constant ? part->constant->id() : 0, TypeName(part->type));
  }
  storage = ConstantStorage(key, DivideUp(rows, kBandRows) * packer.pitch * kChunkBytes, packer);
  layout = Bytes(Narrow{Divisor(block), packer.pitch, packer.levels_at, packer.zero});
}

void NarrowWeights::Define(KernelBuilder& kernel) const {
  kernel.Define("NARROW", bits);
  kernel.Define("BFLOAT_WEIGHTS", bfloats);
  kernel.Define("SCALES", has_scales);
  kernel.Define("ZEROS", has_zeros);
}

}  // namespace quern::opencl
