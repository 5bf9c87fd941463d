#include "plugins/cpu_jit/steps/product_cost.h"

#include <algorithm>

namespace quern::cpu_jit {
namespace {

constexpr double kBytesPerCycle = 6;

// The next three are from a prototype on Sapphire Rapids, with its operands in the second cache,
// and not from these kernels: a product of two tiles; a vector of sums on its way through the
// stack; and one of several parts of 32 floats.
constexpr double kTileProductCycles = 24, kTileSumCycles = 3, kPartCycles = 9;

// Of rounding 32 floats, which the second cache delivers.
constexpr double kRoundingCycles = 4;

// What a tap holds, in each group.
struct Operands {
  int64_t words;  // Of each part.
  int64_t parts = 1;
};

// The slots of tiles that the rows take up. Gaps between rows of the image are slots too.
double Slots(const Window& window) {
  const WindowAxis& width = window.width;
  const int64_t lines = window.output_pixels() / width.output;
  const int64_t line = std::min(RoundUp(width.output, kTileSide),
                                window.height.stride * DivideUp(width.Span(), width.stride));
  return static_cast<double>(RoundUp(lines * line, kTileSide));
}

double Cost(const Window& window, Operands operands, bool on_amx, int lanes) {
  const int64_t columns = window.output_channels / window.groups;
  const auto rows = static_cast<double>(window.output_pixels());
  const auto vectors = static_cast<double>(window.groups * DivideUp(columns, lanes));
  const auto words = static_cast<double>(window.taps() * operands.words);
  double arithmetic = rows * words * vectors / 2;
  if (on_amx) {
    const double tiles = Slots(window) / kTileSide * window.groups * DivideUp(columns, kTileSide);
    const double steps = words / static_cast<double>(AmxStepWords(operands.words));
    arithmetic = tiles * steps * AmxSpec::ProductsOf(operands.parts) * kTileProductCycles +
                 rows * vectors * kTileSumCycles;
  }
  const double memory = 4 * operands.parts * words * vectors * lanes / kBytesPerCycle;
  return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 4;
}

}  // namespace

double CostOfFloats(const Window& window, std::optional<Splitting> splitting, int lanes) {
  const int64_t channels = window.input_channels / window.groups;
  if (!splitting) return Cost(window, {channels}, false, lanes);
  const double pixels = static_cast<double>(window.batch) * window.depth.input *
                        window.height.input * window.width.input;
  const int64_t parts = splitting->parts;
  return Cost(window, {splitting->Words(channels), parts}, splitting->on_amx, lanes) +
         pixels * window.groups * DivideUp(channels, 32) *
             (parts == 1 ? kRoundingCycles : parts * kPartCycles);
}

double CostOfBytes(const Window& window, bool on_amx, int lanes) {
  // A row of the window is one tap, as it is in all but dilated and grouped convolutions.
  Window joined = window;
  const int64_t taps = window.groups == 1 && window.width.dilation == 1 ? window.width.kernel : 1;
  joined.width.kernel /= taps;
  return Cost(joined, {DivideUp(taps * window.input_channels / window.groups, 4)}, on_amx, lanes);
}

}  // namespace quern::cpu_jit
