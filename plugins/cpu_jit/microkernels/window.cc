// Depthwise convolution and pooling. A run of output pixels stays in registers, one vector of
// channels each, so that every input that they share is loaded once. Padding at the row's ends is
// left out when the code is generated; padding above and below, by the caller's list of rows.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "plugins/cpu_jit/jit/ir/bytes.h"
#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/long_sums.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using Arguments = WindowSpec::Arguments;

constexpr Gpr kInputOffset = G(3);   // Of the run's first window and the channels at hand.
constexpr Gpr kWeightOffset = G(1);  // Of those channels.
constexpr Gpr kBias = G(0), kVectorsLeft = G(2), kRunsLeft = G(11);
constexpr Gpr kInput = G(4), kWeights = G(5), kRow = G(6), kRowsLeft = G(7);

class WindowGenerator {
 public:
  WindowGenerator(Assembler& assembler, const WindowSpec& spec, const EpilogueSpec& epilogue)
      : a_(assembler),
        spec_(spec),
        width_(spec.width),
        input_size_(static_cast<int>(ElementSize(spec.input()))),
        epilogue_(assembler, epilogue) {}

  void Generate() {
    const int64_t most = LongestWindowRun(a_.isa());
    const auto run = static_cast<int>(DivideUp(width_.output, DivideUp(width_.output, most)));
    if (spec_.long_sums != 0) long_sums_.emplace(a_, run);
    if (spec_.is_part != 0) {
      a_.Assign(kInputOffset, a_.Argument(offsetof(Arguments, input_offset)));
      return a_.CountDown(a_.Argument(offsetof(Arguments, repeats)), [&] { Run(0, run); });
    }
    a_.Set(kInputOffset, -input_size_ * width_.pad_begin * spec_.pixel_stride);
    for (int64_t first = 0; first < width_.output;) {
      const auto pixels = static_cast<int>(std::min<int64_t>(run, width_.output - first));
      int64_t times = 1;
      while (IsInterior(first, (times + 1) * run)) ++times;
      a_.Repeat(kRunsLeft, times, [&] { Run(first, pixels); });
      first += times * pixels;
    }
  }

 private:
  bool IsInterior(int64_t first, int64_t pixels) const {
    return first + pixels <= width_.output && width_.Inside(width_.Source(first, 0)) &&
           width_.Inside(width_.Source(first + pixels - 1, width_.kernel - 1));
  }

  void Run(int64_t first, int pixels) {
    a_.Set(kWeightOffset, 0);
    a_.InChunks(kVectorsLeft, spec_.channels, a_.lanes(), [&](int count) {
      Start(pixels, count);
      ForEachRow([&] {
        Block::Emit(a_, [&](Block& b) { AddRow(b, first, pixels, count); });
        if (long_sums_) CarryEveryFewRows(pixels);
      });
      if (spec_.bias == WindowSpec::kLargeBias) PointAtBias();
      Block::Emit(a_, [&](Block& b) { Finish(b, first, pixels, count); });
      epilogue_.Advance(0, count);
      a_.Advance(kInputOffset, input_size_ * count);
      a_.Advance(kWeightOffset, 4 * count);
    });
    epilogue_.Advance(pixels, -spec_.channels);
    a_.Advance(kInputOffset,
               input_size_ * (pixels * width_.stride * spec_.pixel_stride - spec_.channels));
  }

  void PointAtBias() { a_.Assign(kBias, a_.Argument(offsetof(Arguments, bias))); }

  void Start(int pixels, int count) {
    const bool from_bias = spec_.bias == WindowSpec::kSmallBias;
    const float neutral =
        spec_.kind == WindowSpec::kMax ? -std::numeric_limits<float>::infinity() : 0;
    if (from_bias) PointAtBias();
    Block::Emit(a_, [&](Block& b) {
      const Vec start = from_bias ? b.Apply(Opcode::kToFloat, b.Load(kBias + kWeightOffset, count))
                                  : b.Constant(neutral);
      for (int pixel = 0; pixel < pixels; ++pixel) b.Keep(pixel, start);
    });
    if (long_sums_) long_sums_->Clear();
  }

  void CarryEveryFewRows(int pixels) {
    const auto rows = std::bit_floor(static_cast<uint32_t>(kMaxSerialTerms / width_.kernel));
    a_.PointAt(kScratch, kRowsLeft + -1);
    a_.Mask(kScratch, static_cast<int>(rows) - 1);
    a_.IfZero(kScratch, [&] {
      Block::Emit(a_, [&](Block& b) {
        for (int pixel = 0; pixel < pixels; ++pixel) {
          b.Keep(pixel, long_sums_->Carry(pixel, b.Take(pixel)));
        }
      });
    });
  }

  void ForEachRow(Assembler::Body body) {
    a_.Assign(kRow, a_.Argument(offsetof(Arguments, rows)));
    a_.Assign(kRowsLeft, a_.Argument(offsetof(Arguments, row_count)));
    a_.IfNotZero(kRowsLeft, [&] {
      a_.CountDown(kRowsLeft, [&] {
        a_.Assign(kInput, kRow + offsetof(WindowSpec::Row, input));
        a_.Assign(kWeights, kRow + offsetof(WindowSpec::Row, weights));
        a_.Add(kInput, kInputOffset);
        a_.Add(kWeights, kWeightOffset);
        body();
        a_.Advance(kRow, sizeof(WindowSpec::Row));
      });
    });
  }

  void AddRow(Block& b, int64_t first, int pixels, int count) const {
    std::vector<Vec> sums;
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> readers;  // Pixel and tap, by column.
    for (int pixel = 0; pixel < pixels; ++pixel) {
      sums.push_back(b.Take(pixel));
      for (int64_t tap = 0; tap < width_.kernel; ++tap) {
        const int64_t column = width_.Source(first + pixel, tap);
        if (width_.Inside(column)) readers[column].emplace_back(pixel, tap);
      }
    }
    std::vector<Vec> weights(width_.kernel);
    for (int64_t tap = 0; tap < width_.kernel; ++tap) {
      weights[tap] = b.Load(kWeights + 4 * tap * RoundUp(spec_.channels, a_.lanes()));
    }

    const Vec zero = b.Broadcast(Assembler::Argument(offsetof(Arguments, zero)));
    for (const auto& [column, uses] : readers) {
      const int64_t offset = (column - width_.Source(first, 0)) * spec_.pixel_stride;
      Vec x = LoadFloats(b, kInput + input_size_ * offset, count, spec_.input());
      if (spec_.has_zero != 0) x = x - zero;
      for (const auto& [pixel, tap] : uses) {
        Vec& sum = sums[pixel];
        if (spec_.kind == WindowSpec::kConvolve) {
          sum = Fma(weights[tap], x, sum);
        } else if (spec_.kind == WindowSpec::kMax) {
          sum = IsByte(spec_.input()) ? b.Apply(Opcode::kMax, sum, x) : Maximum(sum, x);
        } else {
          sum = sum + x;
        }
      }
    }
    for (int pixel = 0; pixel < pixels; ++pixel) b.Keep(pixel, sums[pixel]);
  }

  void Finish(Block& b, int64_t first, int pixels, int count) {
    const Vec scale = b.Broadcast(Assembler::Argument(offsetof(Arguments, scale)));
    const Vec bias = b.Load(kBias + kWeightOffset, count);
    std::vector<OutputVector> outputs;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      Vec value = b.Take(pixel);
      if (long_sums_) value = long_sums_->Finish(pixel, value);
      if (spec_.bias == WindowSpec::kLargeBias) {
        value = b.Apply(Opcode::kToFloat,
                        b.Apply(Opcode::kAddInt, b.Apply(Opcode::kToInt, value), bias));
      }
      if (spec_.kind >= WindowSpec::kAverage) {
        const int64_t taps =
            TapsInAverage(width_, first + pixel, spec_.kind == WindowSpec::kAverageWithPadding);
        value = value * scale * (1 / static_cast<float>(taps));
      }
      outputs.push_back({value, pixel, 0, count});
    }
    epilogue_.Write(b, outputs);
  }

  Assembler& a_;
  const WindowSpec& spec_;
  const WindowAxis& width_;
  const int input_size_;  // In bytes.
  EpilogueEmitter epilogue_;
  std::optional<LongSums> long_sums_;
};

}  // namespace

int64_t TapsInAverage(const WindowAxis& axis, int64_t position, bool with_padding) {
  int64_t taps = 0;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t source = axis.Source(position, tap);
    taps += with_padding ? source < axis.input + axis.pad_end : axis.Inside(source);
  }
  return std::max<int64_t>(taps, 1);
}

void Generate(Assembler& a, const WindowSpec& spec, const EpilogueSpec& epilogue) {
  WindowGenerator(a, spec, epilogue).Generate();
}

}  // namespace quern::cpu_jit
