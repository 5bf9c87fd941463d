#include "plugins/opencl/steps/narrow_weights.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>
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

StatusOr<std::vector<float>> FloatsOf(const Tensor& tensor) {
  const ConstantPtr& constant = tensor.constant;
  const Type type = tensor.type;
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

// It makes signed levels unsigned.
uint8_t FlipOf(const Tensor& levels) { return levels.type == Type::kInt8 ? 128 : 0; }

struct LevelRange {
  uint8_t least = 0, most = UINT8_MAX;
};

// Of unsigned levels. An error in reading them is reported when they are packed.
LevelRange RangeOf(const Tensor& levels) {
  const StatusOr<std::vector<uint8_t>> bytes = levels.constant->ReadAs<uint8_t>();
  if (!bytes.ok()) return {};
  const uint8_t flip = FlipOf(levels);
  LevelRange range = {UINT8_MAX, 0};
  for (const uint8_t byte : *bytes) {
    range.least = std::min<uint8_t>(range.least, byte ^ flip);
    range.most = std::max<uint8_t>(range.most, byte ^ flip);
  }
  return range;
}

// The keys of a layer's weights, scales and zeros.
std::string KeyOf(const Tensor& levels, const Tensor& scales, const Tensor& zeros) {
  std::string key;
  for (const Tensor* part : {&levels, &scales, &zeros}) {
    absl::StrAppend(&key, " ", part->storage ? part->storage->key : "", TypeName(part->type));
  }
  return key;
}

class Widened final : public Constant {
 public:
  Widened(const Layer& layer, const std::string& key)
      : Constant(HashedConstantId(std::as_bytes(std::span(key))),
                 Product(Shape(layer.inputs[kLevels].shape)) * sizeof(float)),
        levels_(layer.inputs[kLevels]),
        scales_(InputOf(layer, kScales)),
        zeros_(InputOf(layer, kZeros)),
        zero_(static_cast<float>(layer.anchor->attributes.Int("zero"))) {}

  Status Read(void* destination) const override {
    QUERN_ASSIGN(const std::vector<float> levels, FloatsOf(levels_));
    QUERN_ASSIGN(const std::vector<float> scales, FloatsOf(scales_));
    QUERN_ASSIGN(const std::vector<float> zeros, FloatsOf(zeros_));
    const int64_t rows = levels_.shape[0], depth = std::ssize(levels) / rows;
    for (int64_t row = 0; row < rows; ++row) {
      const float zero = zeros.empty() ? zero_ : zero_ + zeros[row];
      const float scale = scales.empty() ? 1 : scales[row];
      for (int64_t i = row * depth; i < (row + 1) * depth; ++i) {
        static_cast<float*>(destination)[i] = (levels[i] - zero) * scale;
      }
    }
    return OkStatus();
  }

 private:
  Tensor levels_, scales_, zeros_;
  float zero_;
};

}  // namespace

struct NarrowWeights::Packer {
  // For a product or a gather.
  Packer(const Layer& layer, const Tensor& matrix, int64_t row_count, int64_t row_length)
      : levels(matrix),
        scales(InputOf(layer, kScales)),
        zeros(InputOf(layer, kZeros)),
        rows(row_count),
        depth(row_length),
        flip(FlipOf(matrix)) {
    const Attributes& attributes = layer.anchor->attributes;
    const auto element_bits = static_cast<int64_t>(8 * ElementSize(levels.type));
    const int64_t line_bits = levels.columns() * element_bits;
    const bool transposed = attributes.Int("transposed") != 0;
    block = std::min(attributes.Int("block_size", depth), depth);
    bits = attributes.Int("bits", element_bits);
    row_step = transposed ? bits : line_bits;
    column_step = transposed ? line_bits : bits;
    zero = static_cast<float>(attributes.Int("zero") + flip);
  }

  // The composite has a byte for each level, however few bits the file has. Their range tells.
  Packer(const Layer& layer, const Tensor& filters)
      : Packer(layer, filters, filters.shape[1], filters.columns()) {
    groups = filters.shape[0];
    if (bits != 8) return;
    const LevelRange range = RangeOf(layer.inputs[kLevels]);
    if (range.most - range.least >= 16) return;
    bits = range.most - range.least >= 4 ? 4 : 2;
    least = range.least;
    zero -= static_cast<float>(least);
  }

  int64_t blocks() const { return DivideUp(depth, block); }
  int64_t group_bands() const { return DivideUp(rows, kBandRows); }
  int64_t levels_at() const {
    return blocks() * (int{scales.constant != nullptr} + int{zeros.constant != nullptr});
  }
  int64_t pitch() const {
    return levels_at() + DivideUp(kBandRows * RoundUp(depth, 4) * bits, 8 * kChunkBytes);
  }

  Status operator()(std::span<std::byte> bytes) const {
    std::vector<uint8_t> numbers(int64_t{levels.storage->bytes});
    QUERN_TRY(levels.storage->fill(std::as_writable_bytes(std::span(numbers))));
    QUERN_ASSIGN(const std::vector<float> scale_floats, FloatsOf(scales));
    QUERN_ASSIGN(const std::vector<float> zero_floats, FloatsOf(zeros));
    for (int64_t row = 0; row < groups * rows; ++row) {
      const int64_t band = row / rows * group_bands() + row % rows / kBandRows;
      const int64_t lane = row % rows % kBandRows;
      uint8_t* const start =
          reinterpret_cast<uint8_t*>(bytes.data()) + band * pitch() * kChunkBytes;
      PackRow(numbers.data(), row, lane, start + levels_at() * kChunkBytes);
      float* to = reinterpret_cast<float*>(start) + lane;
      for (int64_t i = row * blocks(), end = i + blocks(); i < end; ++i) {
        if (scales.constant) *std::exchange(to, to + kBandRows) = scale_floats[i];
        if (zeros.constant) *std::exchange(to, to + kBandRows) = zero + zero_floats[i];
      }
    }
    return OkStatus();
  }

  // Places are counted in bits.
  void PackRow(const uint8_t* from, int64_t row, int64_t lane, uint8_t* to) const {
    int64_t source = row * row_step, target = lane * bits;
    for (int64_t k = 0; k < depth; ++k, source += column_step, target += kBandRows * bits) {
      if (bits == 16) {
        std::memcpy(to + target / 8, from + source / 8, 2);
      } else {
        const int level = ((from[source / 8] ^ flip) >> source % 8) - least;
        to[target / 8] |= (level & ((1 << bits) - 1)) << target % 8;
      }
    }
  }

  Tensor levels, scales, zeros;
  int64_t groups = 1, rows, depth;  // The rows are those of one group.
  int64_t block, bits;
  int64_t row_step, column_step;  // Of the levels, in bits.
  uint8_t flip, least = 0;        // The least is taken from each level.
  float zero;
};

NarrowWeights::NarrowWeights(const Layer& layer, int64_t rows, int64_t depth)
    : NarrowWeights(Packer(layer, layer.inputs[kLevels], rows, depth)) {}

NarrowWeights::NarrowWeights(const Layer& layer, const Tensor& filters)
    : NarrowWeights(Packer(layer, filters)) {}

NarrowWeights::NarrowWeights(const Packer& packer)
    : bits(static_cast<int>(packer.bits)),
      bfloats(packer.levels.type == Type::kBfloat16),
      has_scales(packer.scales.constant != nullptr),
      has_zeros(packer.zeros.constant != nullptr),
      has_common_zero(!has_zeros && (bits < 16 || packer.zero != 0)),
      storage(ConstantStorage(
          absl::StrCat("narrow ", packer.groups, "x", packer.rows, "x", packer.depth, " ", bits,
                       " ", packer.block, " ", packer.row_step, " ", packer.zero,
                       KeyOf(packer.levels, packer.scales, packer.zeros)),
          packer.groups * packer.group_bands() * packer.pitch() * kChunkBytes, packer)),
      layout(
          Bytes(Narrow{Divisor(packer.block), packer.pitch(), packer.levels_at(), packer.zero})) {}

void NarrowWeights::Define(KernelBuilder& kernel) const {
  kernel.Define("NARROW", bits);
  kernel.Define("BFLOAT_WEIGHTS", bfloats);
  kernel.Define("SCALES", has_scales);
  kernel.Define("ZEROS", has_zeros);
  kernel.Define("COMMON_ZERO", has_common_zero);
}

Launch NarrowWeights::Widen(const Target& target, const Tensor& matrix, bool in_blocks) const {
  KernelBuilder kernel(target, "narrow_widen.cl", 4);
  Define(kernel);
  kernel.Define("B_BLOCKS", in_blocks);
  kernel.Output(Epilogue::Plain(matrix));
  const Grid grid(matrix.rows() / kBandRows, matrix.columns(), 4);
  return kernel.Finish("widen_weights", {Bytes(grid), layout, Reads{storage}}, grid.items());
}

Tensor WidenedFilters(const Layer& layer) {
  const Tensor& levels = layer.inputs[kLevels];
  const auto constant = std::make_shared<Widened>(
      layer, absl::StrCat("widened ", layer.anchor->attributes.Int("zero"),
                          KeyOf(levels, InputOf(layer, kScales), InputOf(layer, kZeros))));
  return Tensor::OfConstant(constant, Type::kFloat32, levels.shape);
}

}  // namespace quern::opencl
