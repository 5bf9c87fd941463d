// Activations become, four at a time, the offset of a table of their products with every nibble of
// weights. Zeros, of padding or of a third value, are just more tables.

#include <array>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/bits/bit_product.h"

namespace quern::cpu_jit {
namespace {

// Table number x + 16 * x2 is for the mean of the nibbles x and x2.
alignas(64) constexpr auto kTables = [] {
  std::array<uint8_t, 256 * 16> tables = {};
  for (int entry = 0; entry < std::ssize(tables); ++entry) {
    int sum = 4;
    for (int bit = 0; bit < 4; ++bit) {
      const int activation = (entry >> (4 + bit) & 1) + (entry >> (8 + bit) & 1) - 1;
      sum += (entry >> bit & 1) != 0 ? activation : -activation;
    }
    tables[entry] = static_cast<uint8_t>(sum);
  }
  return tables;
}();

// Writes the table offsets for pixels of `channels` bits, from two planes of them.
class Expander {
 public:
  explicit Expander(int64_t channels)
      : nibbles(DivideUp(channels, 4)),
        bytes(DivideUp(channels, 8)),
        spare_((0xF << ((channels - 1) % 4 + 1)) & 0xF) {}

  void Expand(const uint8_t* __restrict x, const uint8_t* __restrict x2, int64_t pixels,
              uint16_t* __restrict offsets) const {
    // Pixels that fill their bytes are one long pixel, which vectorises better.
    const bool joined = spare_ == 0 && nibbles % 2 == 0;
    const int64_t count = joined ? nibbles * std::exchange(pixels, 1) : nibbles;
    for (; pixels > 0; --pixels, x += bytes, x2 += bytes, offsets += count) {
      for (int64_t i = 0; i < count / 2; ++i) {
        offsets[2 * i] = (x[i] & 0x0F) << 4 | (x2[i] & 0x0F) << 8;
        offsets[2 * i + 1] = (x[i] & 0xF0) | (x2[i] & 0xF0) << 4;
      }
      if (count % 2 != 0)
        offsets[count - 1] = (x[count / 2] & 0x0F) << 4 | (x2[count / 2] & 0x0F) << 8;
      offsets[count - 1] = (offsets[count - 1] & ~(spare_ << 4)) | spare_ << 8;
    }
  }

  const int64_t nibbles, bytes;  // Of a pixel.

 private:
  int spare_;  // The last nibble's bits past the channels. Its planes differ there, which gives 0.
};

class LookUpProduct : public BitProduct {
 public:
  LookUpProduct(Planner& planner, const Group& group, const Window& window)
      : expander_(window.input_channels),
        panels_(
            SplitIntoPanels(planner.machine().isa, window.output_channels, 4 * planner.lanes())),
        depth_(window.taps() * expander_.nibbles),
        padding_(expander_.nibbles) {
    const int64_t pad_value = group.anchor->attributes.Int("pad_value");
    const std::vector<uint8_t> x(expander_.bytes, pad_value > 0 ? 0xFF : 0);
    const std::vector<uint8_t> x2(expander_.bytes, pad_value >= 0 ? 0xFF : 0);
    expander_.Expand(x.data(), x2.data(), 1, padding_.data());

    weights_ = planner.Packed<uint8_t>(
        group.inputs[1].value, absl::StrCat("nibbles ", window.taps(), " ", expander_.nibbles),
        RoundUp(window.output_channels, 4 * planner.lanes()) * depth_,
        [&](const void* plain, void* packed) {
          Pack(static_cast<const uint8_t*>(plain), planner.lanes(), static_cast<uint8_t*>(packed));
        });
  }

  int64_t pixel_bytes() const override { return 2 * expander_.nibbles; }
  const std::vector<Panel>& panels() const override { return panels_; }

  void Generate(Planner& planner, const RowCounts& rows, int64_t taps,
                const EpilogueSpec& epilogue) override {
    for (const Panel& panel : panels_) {
      const int64_t vectors = panel.width / (4 * planner.lanes());
      const Tiler tiler(rows, (VectorRegisters(planner.machine().isa) - vectors - 2) / vectors);
      kernels_.emplace_back(tiler, TileKernels<BinaryGemmSpec>())
          .second.Make(planner, tiler, {0, panel.columns, taps, depth_ / taps}, epilogue);
    }
  }

  void Copy(std::byte* to, const uint8_t* x, const uint8_t* x2, int64_t pixels) const override {
    expander_.Expand(x, x2, pixels, reinterpret_cast<uint16_t*>(to));
  }

  void Pad(std::byte* to, int64_t pixels) const override {
    CopyMatrix(to, {expander_.nibbles, 1}, padding_.data(), {0, 1}, pixels, expander_.nibbles, 2);
  }

  void Run(size_t panel, const Gemm::Rows& rows, const EpiloguePointers& pointers) const override {
    BinaryGemmSpec::Arguments arguments = {.pointers = pointers,
                                           .a = rows.start,
                                           .rows = rows.offsets,
                                           .taps = rows.taps,
                                           .b = weights_ + panels_[panel].first * depth_,
                                           .prefetch = kTables.data()};
    const auto& [tiler, kernels] = kernels_[panel];
    kernels.Run(tiler.For(rows.count), arguments);
  }

 private:
  void Pack(const uint8_t* plain, int64_t lanes, uint8_t* packed) const {
    const int64_t taps = depth_ / expander_.nibbles;
    for (const Panel& panel : panels_) {
      for (int64_t column = 0; column < panel.columns; ++column) {
        const int64_t place =
            column / (4 * lanes) * 4 * lanes + column % lanes * 4 + column / lanes % 4;
        uint8_t* to = packed + panel.first * depth_ + place;
        for (int64_t tap = 0; tap < taps; ++tap, plain += expander_.bytes) {
          for (int64_t i = 0; i < expander_.nibbles; ++i, to += panel.width) {
            *to = plain[i / 2] >> (i % 2 * 4) & 0xF;
          }
        }
      }
    }
  }

  Expander expander_;
  std::vector<Panel> panels_;
  int64_t depth_;                  // In nibbles.
  std::vector<uint16_t> padding_;  // One pixel of it.
  const uint8_t* weights_ = nullptr;
  std::vector<std::pair<Tiler, TileKernels<BinaryGemmSpec>>> kernels_;  // By panel.
};

}  // namespace

std::unique_ptr<BitProduct> MakeLookUpProduct(Planner& planner, const Group& group,
                                              const VaryingWindow& window) {
  planner.requirements.implementation = "binary_gemm";
  return std::make_unique<LookUpProduct>(planner, group, HintOf(window));
}

}  // namespace quern::cpu_jit
