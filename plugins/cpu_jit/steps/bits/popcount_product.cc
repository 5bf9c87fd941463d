// A sum of products of +1 and -1 is their number, less twice that of the bits that differ.
//
// Padding is multiplied as zero bits, whatever its value. What that changes depends only on the
// weights and on which taps are padding, so each such border has its own terms to start from.

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/steps/bits/bit_product.h"

namespace quern::cpu_jit {
namespace {

// Numbers the ways in which the first and the last taps along an axis can be padding.
class Borders {
 public:
  explicit Borders(const VaryingWindowAxis& axis)
      : kernel_(axis.kernel),
        before_(MostTaps(axis, axis.pad_begin) + 1),
        after_(MostTaps(axis, axis.pad_end) + 1) {}

  int64_t count() const { return before_ * after_; }

  int64_t At(const WindowAxis& axis, int64_t position) const {
    const auto taps = [&](int64_t beyond) {
      return beyond <= 0 ? 0 : std::min(DivideUp(beyond, axis.dilation), kernel_);
    };
    return taps(-axis.Source(position, 0)) * after_ +
           taps(axis.Source(position, kernel_ - 1) - axis.input + 1);
  }

  bool IsPadding(int64_t border, int64_t tap) const {
    return tap < border / after_ || tap >= kernel_ - border % after_;
  }

 private:
  static int64_t MostTaps(const VaryingWindowAxis& axis, Extent pad) {
    if (pad.varies()) return axis.kernel;
    return std::min(DivideUp(std::max<int64_t>(pad.hint(), 0), axis.dilation), axis.kernel);
  }

  int64_t kernel_, before_, after_;
};

// As many as a 7x7 window has. Their terms take about the memory of its weights.
constexpr int64_t kMostBorders = 256;

// Results may go to bits a panel at a time, so each starts at a multiple of 16.
std::vector<Panel> PanelsFor(Isa isa, int64_t columns) {
  constexpr int64_t kUnit = 16;
  if (Lanes(isa) == kUnit) return SplitIntoPanels(isa, columns, kUnit);
  std::vector<Panel> panels;
  for (int64_t first = 0; first < columns; first += kUnit) {
    const int64_t some = std::min(kUnit, columns - first);
    panels.push_back({first, some, RoundUp(some, Lanes(isa))});
  }
  return panels;
}

class PopcountProduct : public BitProduct {
 public:
  PopcountProduct(Planner& planner, const Group& group, const VaryingWindow& window)
      : down_(window.height),
        across_(window.width),
        channels_(window.input_channels),
        bytes_(DivideUp(channels_, 8)),
        words_(DivideUp(channels_, 32)),
        taps_(window.taps()),
        width_(RoundUp(window.output_channels, planner.lanes())),
        panels_(PanelsFor(planner.machine().isa, window.output_channels)) {
    const ValueId weights = group.inputs[1].value;
    weights_ = planner.Packed<uint32_t>(
        weights, absl::StrCat("words ", taps_, " ", channels_), width_ * taps_ * words_,
        [&](const void* plain, void* packed) {
          Pack(static_cast<const uint8_t*>(plain), static_cast<uint32_t*>(packed));
        });
    if (weights_ == nullptr) return;

    const int64_t pad_value = group.anchor->attributes.Int("pad_value");
    terms_.resize(down_.count() * across_.count() * width_);
    for (const Panel& panel : panels_) FindTerms(panel, window.width.kernel, pad_value);
  }

  int64_t pixel_bytes() const override { return 4 * words_; }
  const std::vector<Panel>& panels() const override { return panels_; }

  void Generate(Planner& planner, const RowCounts& rows, int64_t taps,
                const EpilogueSpec& epilogue) override {
    for (const Panel& panel : panels_) {
      const Tiler tiler(rows,
                        TallestPopcountTile(planner.machine().isa, panel.width / planner.lanes()));
      kernels_.emplace_back(tiler, TileKernels<PopcountGemmSpec>())
          .second.Make(planner, tiler, {0, panel.columns, taps, taps_ * words_ / taps}, epilogue);
    }
  }

  void Copy(std::byte* to, const uint8_t* x, const uint8_t* /*x2*/, int64_t pixels) const override {
    if (channels_ % 32 == 0) {
      std::memcpy(to, x, pixels * bytes_);
      return;
    }
    auto* words = reinterpret_cast<uint32_t*>(to);
    for (int64_t pixel = 0; pixel < pixels; ++pixel, x += bytes_) {
      for (int64_t i = 0; i < words_; ++i) *words++ = WordOf(x, i);
    }
  }

  void Pad(std::byte* to, int64_t pixels) const override {
    std::memset(to, 0, pixels * pixel_bytes());
  }

  void FindRowTerms(const Window& window, int64_t first_pixel, int64_t pixels,
                    int32_t* terms) const override {
    const int64_t width = window.width.output;
    for (int64_t row = first_pixel / width, x = first_pixel % width; pixels > 0; ++row, x = 0) {
      const int64_t first = down_.At(window.height, row % window.height.output) * across_.count();
      for (; x < width && pixels > 0; ++x, --pixels) {
        *terms++ = static_cast<int32_t>(4 * width_ * (first + across_.At(window.width, x)));
      }
    }
  }

  void Run(size_t panel, const Gemm::Rows& rows, const EpiloguePointers& pointers) const override {
    const int64_t first = panels_[panel].first;
    PopcountGemmSpec::Arguments arguments = {.pointers = pointers,
                                             .a = rows.start,
                                             .rows = rows.offsets,
                                             .taps = rows.taps,
                                             .b = weights_ + first * taps_ * words_,
                                             .prefetch = nullptr,
                                             .column_terms = &terms_[first],
                                             .row_terms = rows.row_terms};
    const auto& [tiler, kernels] = kernels_[panel];
    kernels.Run(tiler.For(rows.count), arguments);
  }

 private:
  // Bits past the channels are 0.
  uint32_t WordOf(const uint8_t* pixel, int64_t index) const {
    const int64_t bits = channels_ - 32 * index;
    uint32_t word = 0;
    if (bits >= 32) {
      std::memcpy(&word, pixel + 4 * index, 4);
      return word;
    }
    for (int64_t i = 0; 8 * i < bits; ++i) word |= uint32_t{pixel[4 * index + i]} << 8 * i;
    return word & ((1U << bits) - 1);
  }

  void Pack(const uint8_t* plain, uint32_t* packed) const {
    for (const Panel& panel : panels_) {
      for (int64_t column = 0; column < panel.columns; ++column) {
        uint32_t* to = packed + panel.first * taps_ * words_ + column;
        for (int64_t tap = 0; tap < taps_; ++tap, plain += bytes_) {
          for (int64_t i = 0; i < words_; ++i, to += panel.width) *to = WordOf(plain, i);
        }
      }
    }
  }

  void FindTerms(const Panel& panel, int64_t kernel_width, int64_t pad_value) {
    const uint32_t* weights = weights_ + panel.first * taps_ * words_;
    std::vector<int64_t> ones(panel.width);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      std::ranges::fill(ones, 0);
      for (int64_t i = 0; i < words_; ++i) {
        for (int64_t& count : ones) count += std::popcount(*weights++);
      }
      for (int64_t border = 0; border < down_.count() * across_.count(); ++border) {
        const bool is_padding = down_.IsPadding(border / across_.count(), tap / kernel_width) ||
                                across_.IsPadding(border % across_.count(), tap % kernel_width);
        int32_t* term = &terms_[border * width_ + panel.first];
        for (const int64_t count : ones) {
          *term++ += is_padding ? 2 * count + pad_value * (2 * count - channels_) : channels_;
        }
      }
    }
  }

  Borders down_, across_;
  int64_t channels_, bytes_, words_;  // Of a pixel.
  int64_t taps_, width_;
  std::vector<Panel> panels_;
  const uint32_t* weights_ = nullptr;
  std::vector<int32_t> terms_;                                            // [border][column]
  std::vector<std::pair<Tiler, TileKernels<PopcountGemmSpec>>> kernels_;  // By panel.
};

}  // namespace

std::unique_ptr<BitProduct> MakePopcountProduct(Planner& planner, const Group& group,
                                                const VaryingWindow& window) {
  if (!planner.machine().isa.Has(Isa::kPopcount) || group.anchor->input(2) != kNoValue ||
      Borders(window.height).count() * Borders(window.width).count() > kMostBorders) {
    return nullptr;
  }
  planner.requirements.implementation = "popcount_gemm";
  return std::make_unique<PopcountProduct>(planner, group, window);
}

}  // namespace quern::cpu_jit
