// The transforms around a Winograd convolution, a vector of channels at a time. Each is a transform
// of a line, applied to the rows and then to the columns.

#include "plugins/common/winograd.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Line = std::vector<Vec>;

constexpr float kA = kWinograd4Points[0];
constexpr float kB = kWinograd4Points[1];
constexpr Reg64 kPositions = rsi;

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

// The register that points at a row of the patch.
Reg64 RowStart(int64_t row) { return Reg64(r8.getIdx() + static_cast<int>(row)); }

RegExp PixelAt(const WinogradInputSpec& spec, int64_t row, int64_t column) {
  return RowStart(row) + 4 * (column - spec.first_column) * spec.pixel_stride;
}

// Measures a patch that has just been transformed, with the pointers past its last channel. Along
// an axis, the position at 0 has the even pixels and that at infinity the odd ones, so the four
// corner positions stand for the whole patch. This is a loop of its own, as the transform has no
// register to spare.
void MeasurePatch(Assembler& a, const WinogradInputSpec& spec) {
  using Arguments = WinogradInputSpec::Arguments;
  const int64_t side = spec.size + 2;
  std::vector<RegExp> sources;  // The corner positions, then the central pixels.
  for (const int64_t position : {int64_t{0}, side - 1, side * (side - 1), side * side - 1}) {
    sources.push_back(kPositions + 4 * position * spec.position_stride);
  }
  for (const int64_t row : {side / 2 - 1, side / 2}) {
    for (const int64_t column : {side / 2 - 1, side / 2}) {
      sources.push_back(PixelAt(spec, std::clamp(row, spec.first_row, spec.end_row - 1),
                                std::clamp(column, spec.first_column, spec.end_column - 1)));
    }
  }
  const auto sums = static_cast<int>(sources.size());

  for (int i = 0; i < sums; ++i) a.Zero(a.V(i));
  a.mov(rdx, -4 * spec.channels);
  a.InChunks(rcx, spec.channels, a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      for (int i = 0; i < sums; ++i) {
        const Vec x = b.Load(sources[i] + rdx, count);
        b.Keep(i, Fma(x, x, b.Take(i)));
      }
    });
    a.add(rdx, 4 * count);
  });
  Block::Emit(a, [&](Block& b) {
    const auto store = [&](size_t field, const Vec& sum) {
      b.Store(rdi + field, AcrossLanes(sum, operator+), 1);
    };
    store(offsetof(Arguments, patch_energy), (b.Take(0) + b.Take(1)) + (b.Take(2) + b.Take(3)));
    for (int i = 0; i < 4; ++i) store(offsetof(Arguments, centre_energies) + 4 * i, b.Take(4 + i));
  });
}

}  // namespace

void Generate(Assembler& a, const WinogradInputSpec& spec, const EpilogueSpec& /*unused*/) {
  using Arguments = WinogradInputSpec::Arguments;
  const int side = static_cast<int>(spec.size) + 2;

  a.mov(kPositions, a.Argument(offsetof(Arguments, positions)));
  a.mov(rax, a.Argument(offsetof(Arguments, first_pixel)));
  for (int64_t row = spec.first_row; row < spec.end_row; ++row) {
    a.mov(RowStart(row), rax);
    a.add(rax, a.Argument(offsetof(Arguments, row_bytes)));
  }

  a.InChunks(rcx, spec.channels, a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      const auto pixel = [&](int row, int column) {
        const bool inside = row >= spec.first_row && row < spec.end_row &&
                            column >= spec.first_column && column < spec.end_column;
        if (!inside) return b.Constant(0);
        return b.Load(PixelAt(spec, row, column), count);
      };
      TransformSquare(side, ToPositions, pixel, [&](int column, const Line& line) {
        for (int row = 0; row < side; ++row) {
          b.Store(kPositions + 4 * (row * side + column) * spec.position_stride, line[row]);
        }
      });
    });
    for (int64_t row = spec.first_row; row < spec.end_row; ++row) a.add(RowStart(row), 4 * count);
    a.add(kPositions, 4 * count);
  });
  MeasurePatch(a, spec);
}

void Generate(Assembler& a, const WinogradOutputSpec& spec, const EpilogueSpec& epilogue_spec) {
  const int side = static_cast<int>(spec.size) + 2;
  EpilogueEmitter epilogue(a, epilogue_spec);

  a.mov(kPositions, a.Argument(offsetof(WinogradOutputSpec::Arguments, positions)));
  a.InChunks(rcx, spec.channels, a.lanes(), [&](int count) {
    Block::Emit(a, [&](Block& b) {
      const auto position = [&](int row, int column) {
        return b.Load(kPositions + 4 * (row * side + column) * spec.position_stride);
      };
      TransformSquare(side, ToPixels, position, [&](int column, const Line& line) {
        if (column >= spec.columns) return;
        std::vector<OutputVector> outputs(spec.rows);
        for (int row = 0; row < spec.rows; ++row) {
          outputs[row] = {line[row], row * spec.image_width + column, 0, count};
        }
        epilogue.Write(b, outputs);
      });
    });
    epilogue.Advance(0, count);
    a.add(kPositions, 4 * count);
  });
}

}  // namespace quern::cpu_jit
