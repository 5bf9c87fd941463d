#include "plugins/cpu_jit/steps/products/narrow_filter.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

namespace quern::cpu_jit {
namespace {

// Exchanges the bits of `mask` with those that are `distance` higher.
uint32_t SwapBits(uint32_t word, uint32_t mask, int distance) {
  const uint32_t differences = (word ^ word >> distance) & mask;
  return word ^ differences ^ differences << distance;
}

// From a file's order, in which each byte is filled before the next, to planes. That transposes a
// matrix of 2 x 4 fields, or of 4 x 4.
void ArrangeInPlanes(std::span<uint32_t> cells, int bits) {
  if (bits == 4) {
    for (uint32_t& cell : cells) cell = SwapBits(SwapBits(cell, 0x0000'FF00, 8), 0x00F0'00F0, 4);
  } else if (bits == 2) {
    for (uint32_t& cell : cells) cell = SwapBits(SwapBits(cell, 0x00CC'00CC, 6), 0x0000'F0F0, 12);
  }
}

// A part is within one block, and within one pass of a product of floats.
int64_t PartFor(const NarrowOperands& operands) {
  return std::gcd(operands.blocks > 1 ? operands.block_size : 0, Gemm::kLeastPassDepth);
}

StatusOr<std::vector<std::byte>> BytesOf(const NarrowOperands::Tensor& tensor) {
  return tensor.constant != nullptr ? tensor.constant->ReadAs<std::byte>()
                                    : std::vector<std::byte>();
}

uint64_t IdOf(const NarrowOperands::Tensor& tensor) {
  return tensor.constant != nullptr ? tensor.constant->id() : 0;
}

}  // namespace

struct NarrowFilter::Plain {
  std::vector<std::byte> weights, scales, zeros;
};

NarrowFilter::NarrowFilter(const Planner& planner, const WeightProduct::Layer& layer,
                           bool multiplies_bytes)
    : operands_(planner.graph, *layer.group.anchor),
      groups_(layer.window.groups),
      taps_(layer.window.taps()),
      channels_(layer.window.input_channels / groups_),
      columns_(layer.window.output_channels / groups_),
      panels_(SplitIntoPanels(planner.machine().isa, columns_, planner.lanes())),
      width_(RoundUp(columns_, planner.lanes())),
      format_{.weights = operands_.weights.type,
              .scales = operands_.scales.type,
              .zeros = operands_.zeros.type,
              .bits = operands_.bits,
              .zero = operands_.zero,
              .cell_bytes = multiplies_bytes ? 4 : operands_.weights.element_bytes(),
              .part = PartFor(operands_),
              .depth = channels_,
              .width = 0} {}

NarrowFormat NarrowFilter::FormatOf(const Panel& panel) const {
  NarrowFormat format = format_;
  format.width = panel.width;
  return format;
}

void NarrowFilter::Pack(Planner& planner, int64_t depth) {
  format_.depth = depth;
  starts_ = {0};
  for (const Panel& panel : panels_) {
    starts_.push_back(starts_.back() + taps_ * channels_ / depth * FormatOf(panel).tap_bytes());
  }
  const std::string name = absl::StrCat(
      "narrow panels ", IdOf(operands_.scales), " ", IdOf(operands_.zeros), " ",
      ShapeText(Shape{operands_.transposed, operands_.bits, operands_.block_size, operands_.blocks,
                      operands_.scales.element_bytes(), operands_.zeros.element_bytes(),
                      format_.cell_bytes, groups_, taps_, channels_, columns_, depth}));
  const int64_t size = groups_ * starts_.back();
  packed_ = planner.GetOrPack(operands_.weights.value, name, size, [&](std::byte* packed) {
    Plain plain;
    QUERN_ASSIGN(plain.weights, BytesOf(operands_.weights));
    QUERN_ASSIGN(plain.scales, BytesOf(operands_.scales));
    QUERN_ASSIGN(plain.zeros, BytesOf(operands_.zeros));
    std::memset(packed, 0, size);
    for (int64_t group = 0; group < groups_; ++group) {
      for (const Panel& panel : panels_)
        PackPanel(plain, group, panel, packed + Offset(group, panel));
    }
    return OkStatus();
  });
}

void NarrowFilter::PackPanel(const Plain& plain, int64_t group, const Panel& panel,
                             std::byte* to) const {
  const NarrowFormat format = FormatOf(panel);
  const int64_t first = group * columns_ + panel.first, cell_bytes = format.cell_bytes;

  // From one of a column's cells to the next, and from column to column.
  MatrixStrides strides = {1, operands_.row_bytes / cell_bytes};
  if (operands_.transposed) std::swap(strides.row, strides.column);
  const std::byte* cells = plain.weights.data() + first * strides.column * cell_bytes;

  // A sum goes by tap and then by channel, and a file the other way round.
  std::vector<std::byte> by_tap(taps_ > 1 ? panel.columns * operands_.row_bytes : 0);
  for (size_t at = 0; at < by_tap.size(); at += operands_.row_bytes) {
    CopyMatrix(&by_tap[at], {channels_, 1}, cells + at, {1, taps_}, taps_, channels_, cell_bytes);
  }
  if (taps_ > 1) cells = by_tap.data();

  const auto copy_parameters = [&](std::byte* place, const std::vector<std::byte>& all,
                                   int64_t size, int64_t block) {
    if (all.empty()) return;
    CopyMatrix(place, {0, 1}, &all[(first * operands_.blocks + block) * size],
               {0, operands_.blocks}, 1, panel.columns, size);
  };
  for (int64_t k = 0; k < taps_ * channels_;) {
    const int64_t count = std::min(format.part, format.depth - k % format.depth);
    const int64_t block = operands_.BlockOf(k), rows = format.Cells(count);
    copy_parameters(to, plain.scales, operands_.scales.element_bytes(), block);
    copy_parameters(to + format.zeros_at(), plain.zeros, operands_.zeros.element_bytes(), block);
    to += format.cells_at();
    CopyMatrix(to, {panel.width, 1}, cells + format.Cells(k) * strides.row * cell_bytes, strides,
               rows, panel.columns, cell_bytes);
    if (cell_bytes == 4) {
      ArrangeInPlanes(std::span(reinterpret_cast<uint32_t*>(to), rows * panel.width), format.bits);
    }
    to += rows * format.row_bytes();
    k += count;
  }
}

NarrowGemm::NarrowGemm(Planner& planner, const NarrowFilter& filter,
                       const WeightProduct::Work& work, const EpilogueSpec& epilogue) {
  for (const Panel& panel : filter.panels()) {
    if (std::ranges::count(kernels_, panel.columns, &Kernels::columns) != 0) continue;
    const NarrowFormat format = filter.FormatOf(panel);
    Kernels made = {panel.columns,
                    Tiler(work.rows, TallestNarrowTile(planner.machine().isa, format))};
    made.tiles.Make(planner, made.tiler, {0, panel.columns, work.taps, format, work.prefetch_pages},
                    epilogue);
    kernels_.push_back(made);
  }
}

void NarrowGemm::Run(const NarrowFilter& filter, const WeightProduct::Task& task) const {
  for (const Panel& panel : task.panels) {
    if (task.context.cancelled()) return;
    const Kernels& kernels = *std::ranges::find(kernels_, panel.columns, &Kernels::columns);
    GemmSpec::Arguments arguments = {
        .pointers = task.epilogue.Offset(task.pointers, 0, panel.first),
        .a = task.rows.start,
        .rows = task.rows.offsets,
        .taps = task.rows.taps,
        .b = filter.At(task.group, panel),
        .prefetch = nullptr};
    kernels.tiles.Run(kernels.tiler.For(task.rows.count), arguments);
  }
}

}  // namespace quern::cpu_jit
