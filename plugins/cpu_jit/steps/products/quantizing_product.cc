// Floats times weights in blocks, where the model lets the floats be quantised too. Each part of a
// row becomes int8, with the scale that takes its largest magnitude to 127.

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "plugins/cpu_jit/steps/products/narrow_filter.h"
#include "plugins/cpu_jit/steps/products/table.h"

namespace quern::cpu_jit {
namespace {

using QuantizedPart = NarrowGemmSpec::QuantizedPart;

// Gives the scale, and the sum of the levels as the correction. The loops are simple enough for a
// compiler to vectorise.
QuantizedPart Quantize(const float* __restrict x, int64_t count, int8_t* __restrict levels) {
  // As integers, magnitudes are in order, and NaN is the largest. It and infinity so reach the
  // scale, and through that each result. The least keeps the reciprocal finite.
  auto largest = std::bit_cast<int32_t>(0x1p-100F);
  for (int64_t k = 0; k < count; ++k) {
    largest = std::max(largest, std::bit_cast<int32_t>(x[k]) & 0x7fff'ffff);
  }
  const float factor = 127 / std::bit_cast<float>(largest);

  // Adding this rounds to a whole number, which is then in the lowest bits.
  constexpr float kRounder = 0x1.8p23F;
  uint32_t sum = 0;
  for (int64_t k = 0; k < count; ++k) {
    const uint32_t level =
        std::bit_cast<uint32_t>(x[k] * factor + kRounder) - std::bit_cast<uint32_t>(kRounder);
    levels[k] = static_cast<int8_t>(level);
    sum += level;
  }
  return {std::bit_cast<float>(largest) / 127, static_cast<int16_t>(sum)};
}

class QuantizingProduct : public WeightProduct {
 public:
  QuantizingProduct(Planner& planner, const Layer& layer)
      : filter_(planner, layer, /*multiplies_bytes=*/true),
        format_(filter_.FormatOf(panels()[0])),
        zero_(format_.zero - LevelOffset(planner.machine().isa, format_)) {}

  Layout layout() const override {
    const int64_t parts = DivideUp(format_.depth, format_.part);
    return {.element_bytes = 4,
            .group_bytes = Padded(format_.depth) + parts * int64_t{sizeof(QuantizedPart)},
            .must_copy = true};
  }
  const std::vector<Panel>& panels() const override { return filter_.panels(); }
  int64_t bytes() const override { return filter_.bytes(); }
  int64_t multiply_adds() const override { return filter_.count() / 2; }

  void Generate(Planner& planner, const Work& work, const EpilogueSpec& epilogue) override {
    filter_.Pack(planner, work.depth);
    gemm_.emplace(planner, filter_, work, epilogue);
  }

  void Prepare(RunContext& /*context*/) const override {}

  void Copy(std::byte* to, const std::byte* from, MatrixStrides strides,
            int64_t pixels) const override {
    const int64_t padding = Padded(format_.depth) - format_.depth;
    for (int64_t row = 0; row < pixels; ++row) {
      const float* x = reinterpret_cast<const float*>(from) + row * strides.row;
      for (int64_t k = 0; k < format_.depth; k += format_.part) {
        const int64_t count = std::min(format_.part, format_.depth - k);
        QuantizedPart part = Quantize(x + k, count, reinterpret_cast<int8_t*>(to));
        to += count;
        if (count < format_.part) to = std::fill_n(to, padding, std::byte{0});
        part.correction = format_.zeros != Type::kUnknown
                              ? std::bit_cast<int32_t>(static_cast<float>(-part.correction))
                              : static_cast<int32_t>(-zero_ * part.correction);
        std::memcpy(to, &part, sizeof(part));
        to += sizeof(part);
      }
    }
  }

  // A matrix product has no padding.
  void Pad(const RunContext& /*context*/, std::byte* /*to*/, int64_t /*pixels*/) const override {}

  void Run(const Task& task) const override { gemm_->Run(filter_, task); }

 private:
  int64_t Padded(int64_t count) const { return RoundUp(count, format_.numbers_in_cell()); }

  NarrowFilter filter_;
  NarrowFormat format_;
  int64_t zero_;  // Of the weights as they are multiplied.
  std::optional<NarrowGemm> gemm_;
};

}  // namespace

std::unique_ptr<WeightProduct> MakeQuantizingProduct(Planner& planner,
                                                     const WeightProduct::Layer& layer) {
  const NarrowOperands operands(planner.graph, *layer.group.anchor);
  const bool has_whole_cells = !operands.transposed && operands.row_bytes % 4 == 0;
  // On x86 without VNNI, exact products of whole bytes are no faster than those of floats.
  const Isa isa = planner.machine().isa;
  const bool pays = operands.bits < 8 || isa.Has(Isa::kVnni) || isa.Has(Isa::kNeon);
  const bool has_one_zero = operands.zero == 0 || operands.zeros.value == kNoValue;
  if (!operands.may_quantize || !has_whole_cells || !has_one_zero || !pays) return nullptr;
  return std::make_unique<QuantizingProduct>(planner, layer);
}

}  // namespace quern::cpu_jit
