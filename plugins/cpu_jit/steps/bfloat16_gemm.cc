#include "plugins/cpu_jit/steps/bfloat16_gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace quern::cpu_jit {
namespace {

// Floats that have to be gathered wait on the stack, in 8 KB.
constexpr int64_t kGathered = 2048;

// Puts the words of each two rows side by side, column by column.
void PairRows(std::byte* words, int64_t rows, int64_t width) {
  std::array<uint32_t, kGathered / kTileSide> two;
  for (int64_t row = 0; row < rows; row += 2, words += 8 * width) {
    std::memcpy(two.data(), words, 8 * width);
    CopyMatrix(words, {2, 1}, two.data(), {1, width}, width, 2);
  }
}

}  // namespace

std::optional<Splitting> SplittingFor(const Planner& planner) {
  const Isa isa = planner.machine().isa;
  const Precision precision = planner.precision();
  if (planner.requirements.keeps_denormals) return std::nullopt;
  if (isa.Has(Isa::kAmx)) {
    return Splitting{precision == Precision::kBf16   ? 1
                     : precision == Precision::kTf32 ? 2
                                                     : 3,
                     true};
  }
  if (isa.Has(Isa::kFastBf16) && precision == Precision::kBf16) {
    return Splitting{1, false, GemmSpec::Grouping(isa, GemmSpec::kBfloat16)};
  }
  return std::nullopt;
}

std::optional<Splitting> SplittingFor(const Planner& planner, const Group& group,
                                      const Window& window) {
  // AMX's kernels carry their sums after every 64 steps of three parts, and 48 carries add an error
  // of 1e-6. Only Gemm goes further.
  constexpr int64_t kMostSteps = 48 * 64;
  const std::optional<Splitting> splitting = SplittingFor(planner);
  if (!splitting || !planner.graph.constant(group.inputs[1].value) || window.input_channels == 0 ||
      (group.anchor->attributes.Int("exact") != 0 && splitting->parts < 3)) {
    return std::nullopt;
  }
  const int64_t words = splitting->Words(window.input_channels / window.groups);
  if (splitting->on_amx && window.taps() * DivideUp(words, kTileSide) > kMostSteps) {
    return std::nullopt;
  }
  return splitting;
}

Bfloat16Gemm::Bfloat16Gemm(Planner& planner, Splitting splitting, int64_t depth)
    : splitting_(splitting),
      isa_(planner.machine().isa),
      depth_(depth),
      split_rows_(planner.KernelFor(
          SplitRowsSpec{splitting.parts, depth, depth == kGiven ? kGiven : Words(depth)})),
      split_columns_(planner.KernelFor(SplitColumnsSpec{splitting.parts})) {}

std::vector<Panel> Bfloat16Gemm::PanelsFor(int64_t columns) const {
  return splitting_.on_amx ? SplitIntoAmxPanels(columns, Lanes(isa_))
                           : SplitIntoPanels(isa_, columns, Lanes(isa_));
}

int64_t Bfloat16Gemm::RowBytes(int64_t depth) const {
  return splitting_.on_amx && Bytes(depth) > 64 ? 4 * PaddedStride(Bytes(depth) / 4) : Bytes(depth);
}

void Bfloat16Gemm::SplitRows(std::byte* to, int64_t to_row_bytes, const float* from,
                             MatrixStrides strides, int64_t rows, int64_t depth) const {
  const int64_t words = Words(depth);
  if (strides.column != 1) {
    std::array<float, kGathered> gathered;
    for (int64_t row = 0, most = kGathered / depth; row < rows; row += most) {
      const int64_t some = std::min(most, rows - row);
      CopyMatrix(gathered.data(), {depth, 1}, from + row * strides.row, strides, some, depth);
      split_rows_(
          {gathered.data(), to + row * to_row_bytes, some, 4 * depth, to_row_bytes, 4 * words});
    }
    return;
  }
  split_rows_({from, to, rows, 4 * strides.row, to_row_bytes, 4 * words, words / Lanes(isa_)});
  if (depth_ != kGiven || depth == 2 * words) return;
  for (int64_t row = 0; row < rows; ++row) {
    std::memset(to + row * to_row_bytes + 2 * depth, 0, 4 * words - 2 * depth);
  }
}

void Bfloat16Gemm::Pack(const Panel& panel, const float* matrix, MatrixStrides strides,
                        int64_t depth, std::byte* packed) const {
  const int64_t words = Words(depth), row_bytes = 4 * panel.width;
  alignas(64) std::array<float, kGathered> gathered;
  for (int64_t word = 0; word < words; word += kTileSide) {
    const int64_t pairs = std::min<int64_t>(kTileSide, words - word);
    const int64_t rows = std::min(2 * pairs, depth - 2 * word);
    PackPanel(panel, matrix + 2 * word * strides.row, strides, rows, gathered.data());
    std::fill_n(gathered.data() + rows * panel.width, (2 * pairs - rows) * panel.width, 0);
    split_columns_(
        {gathered.data(), packed + word * row_bytes, pairs, row_bytes, words * row_bytes});
    if (splitting_.grouping == 2) PairRows(packed + word * row_bytes, pairs, panel.width);
  }
}

void Bfloat16Gemm::Unpack(const Panel& panel, const std::byte* packed, float* floats) const {
  const auto* words = reinterpret_cast<const uint32_t*>(packed);
  std::fill_n(floats, depth_ * panel.width, 0);
  for (int64_t part = 0; part < splitting_.parts; ++part, words += Words(depth_) * panel.width) {
    for (int64_t k = 0; k < depth_; ++k) {
      for (int64_t column = 0; column < panel.width; ++column) {
        const uint32_t word = words[k / 2 * panel.width + column];
        floats[k * panel.width + column] += std::bit_cast<float>(word >> k % 2 * 16 << 16);
      }
    }
  }
}

void Bfloat16Gemm::Generate(Planner& planner, Gemm::Problem problem, const EpilogueSpec& epilogue) {
  if (depth_ != kGiven) problem.depth = problem.depth / depth_ * Words(depth_);
  if (problem.columns != kGiven) problem.panels = PanelsFor(problem.columns);
  problem.arithmetic = GemmSpec::kBfloat16;
  if (splitting_.on_amx) {
    on_amx_.emplace(planner, problem, epilogue, splitting_.parts);
  } else {
    in_vectors_.emplace(planner, problem, epilogue);
  }
}

void Bfloat16Gemm::Run(const Panel& panel, Gemm::Rows a, const void* b,
                       const EpiloguePointers& pointers) const {
  a.depth = on_amx_ ? Words(a.depth) : splitting_.Words(a.depth);
  on_amx_ ? on_amx_->Run(panel, a, b, pointers) : in_vectors_->Run(panel, a, b, pointers);
}

}  // namespace quern::cpu_jit
