// The transforms around a Winograd convolution, a vector of channels at a time. Each is a transform
// of a line, applied to the rows and then to the columns.

#include "plugins/common/winograd.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using Line = std::vector<Vec>;

constexpr float kA = kWinograd4Points[0];
constexpr float kB = kWinograd4Points[1];
constexpr Gpr kPositions = G(3), kCounter = G(0);

// Each position's coefficients are those of the product of (x - p) over the other points p.
Line ToPositions(const Line& d) {
  if (d.size() == 4) return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
  const auto end = [&](int i) {
    return Fma(d[i], kA * kA * kB * kB, Fma(d[i + 2], -(kA * kA + kB * kB), d[i + 4]));
  };
  Line line = {end(0)};
  for (const auto& [point, other] : {std::pair(kA, kB), std::pair(kB, kA)}) {
    const Vec even = Fma(d[2], -other * other, d[4]);
    const Vec odd = Fma(d[1], -other * other, d[3]);
    line.push_back(Fma(odd, point, even));
    line.push_back(Fma(odd, -point, even));
  }
  line.push_back(end(1));
  return line;
}

// Pixel i is the sum of each position times its point to the power i.
Line ToPixels(const Line& m) {
  const Vec even_a = m[1] + m[2];
  const Vec odd_a = m[1] - m[2];
  if (m.size() == 4) return {m[0] + even_a, odd_a + m[3]};
  const Vec even_b = m[3] + m[4];
  const Vec odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, Fma(odd_a, kA, odd_b * kB),
          Fma(even_a, kA * kA, even_b * (kB * kB)),
          Fma(odd_a, kA * kA * kA, Fma(odd_b, kB * kB * kB, m[5]))};
}

// Calls take(column, line) for each column of the transformed square.
void TransformSquare(int side, Line (*transform)(const Line&),
                     absl::FunctionRef<Vec(int row, int column)> element,
                     absl::FunctionRef<void(int column, const Line&)> take) {
  std::vector<Line> rows;
  for (int row = 0; row < side; ++row) {
    Line line(side);
    for (int column = 0; column < side; ++column) line[column] = element(row, column);
    rows.push_back(transform(line));
  }
  for (int column = 0; column < std::ssize(rows[0]); ++column) {
    Line line(side);
    for (int row = 0; row < side; ++row) line[row] = rows[row][column];
    take(column, transform(line));
  }
}

// Where a patch's pixels are, a vector of channels at a time.
class Patch {
 public:
  using Arguments = WinogradInputSpec::Arguments;
  using Axis = WinogradInputSpec::Axis;

  // Emits the loading of the pointers.
  Patch(Assembler& assembler, const WinogradInputSpec& spec)
      : a_(assembler),
        spec_(spec),
        is_given_(spec.first_row == kGiven),
        first_row_(is_given_ ? 0 : spec.first_row),
        end_row_(is_given_ ? spec.size + 2 : spec.end_row) {
    const Gpr axis = kCounter;  // No loop has begun.
    a_.Assign(kPositions, a_.Argument(offsetof(Arguments, positions)));
    a_.Assign(axis, a_.Argument(offsetof(Arguments, rows)));
    for (int64_t row = first_row_; row < end_row_; ++row) {
      a_.Assign(RowStart(row), a_.Argument(offsetof(Arguments, first_pixel)));
      a_.Add(RowStart(row), axis + offsetof(Axis, offsets) + 8 * row);
    }
    if (!is_given_) return;
    row_masks_ = CopyMasks(axis);
    a_.Assign(axis, a_.Argument(offsetof(Arguments, columns)));
    column_masks_ = CopyMasks(axis);
    for (int64_t column = 1; column < spec.size + 2; ++column) {
      a_.Assign(ColumnOffset(column), axis + offsetof(Axis, offsets) + 8 * column);
    }
  }

  // Moves the pointers, and that to the positions.
  void Advance(int64_t channels) const {
    for (int64_t row = first_row_; row < end_row_; ++row) a_.Advance(RowStart(row), 4 * channels);
    a_.Advance(kPositions, 4 * channels);
  }

  // For padding, the nearest pixel that is none.
  Address NearestPixel(int64_t row, int64_t column) const {
    if (is_given_)
      return column == 0 ? Address(RowStart(row)) : RowStart(row) + ColumnOffset(column);
    column = std::clamp(column, spec_.first_column, spec_.end_column - 1);
    return RowStart(std::clamp(row, first_row_, end_row_ - 1)) +
           4 * (column - spec_.first_column) * spec_.pixel_stride;
  }

  Vec Load(Block& b, int64_t row, int64_t column, int count) const {
    const Vec x = b.Load(NearestPixel(row, column), count);
    if (is_given_) {
      return x & b.Broadcast(row_masks_ + 4 * row) & b.Broadcast(column_masks_ + 4 * column);
    }
    const bool inside = row >= first_row_ && row < end_row_ && column >= spec_.first_column &&
                        column < spec_.end_column;
    return inside ? x : b.Constant(0);
  }

 private:
  static Gpr RowStart(int64_t row) { return G(4 + static_cast<int>(row)); }

  // The first column's is always 0.
  static Gpr ColumnOffset(int64_t column) {
    return std::array{kScratch, G(2), G(1), G(10), G(11)}[column - 1];
  }

  // To the stack, since no register is left to point at them.
  Address CopyMasks(Gpr axis) const {
    const Address masks = a_.Reserve(sizeof(Axis::masks));
    for (size_t byte = 0; byte < sizeof(Axis::masks); byte += 8) {
      a_.Assign(kScratch, axis + offsetof(Axis, masks) + byte);
      a_.Assign(masks + byte, kScratch);
    }
    return masks;
  }

  Assembler& a_;
  const WinogradInputSpec& spec_;
  bool is_given_;
  int64_t first_row_, end_row_;
  Address row_masks_, column_masks_;
};

// Measures a patch that has just been transformed, with the pointers past its last channel. Along
// an axis, the position at 0 has the even pixels and that at infinity the odd ones, so the four
// corner positions stand for the whole patch. This is a loop of its own, as the transform has no
// register to spare.
void MeasurePatch(Assembler& a, const WinogradInputSpec& spec, const Patch& patch) {
  using Energies = WinogradInputSpec::Energies;
  const int64_t side = spec.size + 2;
  std::vector<Address> sources;  // The corner positions, then the central pixels.
  for (const int64_t position : {int64_t{0}, side - 1, side * (side - 1), side * side - 1}) {
    sources.push_back(kPositions + 4 * position * spec.position_stride);
  }
  for (const int64_t row : {side / 2 - 1, side / 2}) {
    for (const int64_t column : {side / 2 - 1, side / 2}) {
      sources.push_back(patch.NearestPixel(row, column));
    }
  }
  const auto sums = static_cast<int>(sources.size());

  for (int i = 0; i < sums; ++i) a.Clear(i);
  patch.Advance(-spec.channels);
  a.InChunks(kCounter, spec.channels, a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      for (int i = 0; i < sums; ++i) {
        const Vec x = b.Load(sources[i], count);
        b.Keep(i, Fma(x, x, b.Take(i)));
      }
    });
    patch.Advance(count);
  });
  a.Assign(kScratch, a.Argument(offsetof(WinogradInputSpec::Arguments, energies)));
  Block::Emit(a, [&](Block& b) {
    const auto store = [&](size_t field, const Vec& sum) {
      b.Store(kScratch + field, AcrossLanes(sum, operator+), 1);
    };
    store(offsetof(Energies, whole), (b.Take(0) + b.Take(1)) + (b.Take(2) + b.Take(3)));
    for (int i = 0; i < 4; ++i) store(offsetof(Energies, centres) + 4 * i, b.Take(4 + i));
  });
}

}  // namespace

void Generate(Assembler& a, const WinogradInputSpec& spec, const EpilogueSpec& /*unused*/) {
  const int side = static_cast<int>(spec.size) + 2;
  const Patch patch(a, spec);
  a.InChunks(kCounter, spec.channels, a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      const auto pixel = [&](int row, int column) { return patch.Load(b, row, column, count); };
      TransformSquare(side, ToPositions, pixel, [&](int column, const Line& line) {
        for (int row = 0; row < side; ++row) {
          b.Store(kPositions + 4 * (row * side + column) * spec.position_stride, line[row]);
        }
      });
    });
    patch.Advance(count);
  });
  MeasurePatch(a, spec, patch);
}

void Generate(Assembler& a, const WinogradOutputSpec& spec, const EpilogueSpec& epilogue_spec) {
  const int side = static_cast<int>(spec.size) + 2;
  EpilogueEmitter epilogue(a, epilogue_spec);

  a.Assign(kPositions, a.Argument(offsetof(WinogradOutputSpec::Arguments, positions)));
  a.InChunks(kCounter, spec.channels, a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      // Transposed, so that the results come row by row.
      const auto position = [&](int column, int row) {
        return b.Load(kPositions + 4 * (row * side + column) * spec.position_stride);
      };
      TransformSquare(side, ToPixels, position, [&](int row, const Line& line) {
        if (row >= spec.rows) return;
        if (row > 0) epilogue.SkipGivenRow(b);
        std::vector<OutputVector> outputs(spec.columns);
        for (int column = 0; column < spec.columns; ++column) {
          outputs[column] = {line[column], column, 0, count};
        }
        epilogue.Write(b, outputs);
      });
    });
    epilogue.Advance(0, count);
    a.Advance(kPositions, 4 * count);
  });
}

}  // namespace quern::cpu_jit
