// Reductions, softmax and normalisation, as one to three sweeps along an axis. The sweeps are the
// same whether lanes lie along that axis or across it; in the first case, they are joined after
// each.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <vector>

#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.
using Arguments = ReduceSpec::Arguments;

constexpr Reg64 kInput = rsi, kOutput = rdx;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Two bundles of registers live across sweeps: what is being totalled, and the mean or maximum that
// elements are taken relative to.
constexpr int kTotals = 0, kCentres = kReduceVectors, kFirstFree = 2 * kReduceVectors;

struct Fold {
  float start;
  Vec (*combine)(const Vec& total, const Vec& x);
};
constexpr Fold kAdding = {0, [](const Vec& total, const Vec& x) { return total + x; }};
constexpr Fold kLargest = {-kInfinity, Maximum};
constexpr Fold kSmallest = {kInfinity, Minimum};
constexpr Fold kLargestNumber = {-kInfinity, [](const Vec& total, const Vec& x) {
                                   return x.block->Apply(Opcode::kMax, total, x);
                                 }};

class ReduceGenerator {
 public:
  ReduceGenerator(Assembler& assembler, const ReduceSpec& spec, const EpilogueSpec& epilogue)
      : a_(assembler), spec_(spec), epilogue_spec_(epilogue), epilogue_(assembler, epilogue) {}

  void Generate() {
    a_.CountDown(a_.Argument(offsetof(Arguments, rows)), [&] {
      if (spec_.kind == ReduceSpec::kSoftmax) {
        Softmax();
      } else if (spec_.keeps_extent()) {
        Normalize();
      } else {
        Reduce();
      }
      epilogue_.Advance(1, spec_.keeps_extent() ? -spec_.extent : 0);
      a_.Advance(a_.Argument(offsetof(Arguments, input)), 4 * spec_.row_stride);
    });
  }

 private:
  using Map = absl::FunctionRef<Vec(Block& b, const Vec& x, int count)>;

  bool along_lanes() const { return spec_.stride == 1; }
  int width() const {
    return static_cast<int>(along_lanes() ? kReduceVectors * a_.lanes() : spec_.columns);
  }
  int Vectors(int count) const { return static_cast<int>(DivideUp(count, a_.lanes())); }
  int LanesOf(int vector, int count) const {
    return std::min(a_.lanes(), count - vector * a_.lanes());
  }
  Vec Mean(const Vec& total) const {
    return total / total.block->Constant(static_cast<float>(spec_.extent));
  }
  static Vec Same(Block& /*b*/, const Vec& x, int /*count*/) { return x; }

  void Reduce() {
    Total(spec_.kind == ReduceSpec::kMax   ? kLargest
          : spec_.kind == ReduceSpec::kMin ? kSmallest
                                           : kAdding,
          Same);
    Emit([&](Block& b) {
      const int count = along_lanes() ? 1 : width();
      const Vec totals = Held(b, kTotals, count);
      Write(b, spec_.kind == ReduceSpec::kMean ? Mean(totals) : totals, count);
    });
  }

  void Softmax() {
    Total(kLargestNumber, Same);
    Derive(kCentres, [](const Vec& largest) { return largest; });
    Total(kAdding, [&](Block& b, const Vec& x, int count) {
      const Vec power = Exp(x - Held(b, kCentres, count));
      for (int v = 0; v < power.size; ++v) {
        b.Store(kOutput + v * a_.vector_bytes(), power[v], LanesOf(v, count));
      }
      return power;
    });
    Derive(kTotals, [](const Vec& total) { return total.block->Constant(1) / total; });
    WriteAll(kOutput,
             [&](Block& b, const Vec& x, int count) { return x * Held(b, kTotals, count); });
  }

  // The variance is a second sweep: E[x^2] - E[x]^2 cancels to noise when the mean is large.
  void Normalize() {
    const bool centred = spec_.kind == ReduceSpec::kNormalize;
    if (centred) {
      Total(kAdding, Same);
      Derive(kCentres, [&](const Vec& total) { return Mean(total); });
    }
    const auto deviation = [&](Block& b, const Vec& x, int count) {
      return centred ? x - Held(b, kCentres, count) : x;
    };
    Total(kAdding, [&](Block& b, const Vec& x, int count) {
      const Vec d = deviation(b, x, count);
      return d * d;
    });
    Derive(kTotals, [&](const Vec& total) {
      Block& b = *total.block;
      const Vec epsilon = b.Broadcast(rdi + offsetof(Arguments, epsilon));
      return b.Constant(1) / b.Apply(Opcode::kSqrt, Mean(total) + epsilon);
    });
    WriteAll(kInput, [&](Block& b, const Vec& x, int count) {
      return deviation(b, x, count) * Held(b, kTotals, count);
    });
  }

  // Folds map(x) into the totals. Along lanes, every lane of the first then has the result.
  void Total(const Fold& fold, Map map) {
    Emit([&](Block& b) {
      for (int v = 0; v < Vectors(width()); ++v) b.Keep(kTotals + v, b.Constant(fold.start));
    });
    Sweep([&](int count) {
      Emit([&](Block& b) {
        const Vec terms = map(b, Elements(b, kInput, count), count);
        for (int v = 0; v < terms.size; ++v) {
          Vec term = terms[v];
          if (along_lanes() && LanesOf(v, count) < a_.lanes()) {
            term = (term & b.Bits(LanesOf(v, count), ~0U, 0)) |
                   b.Bits(LanesOf(v, count), 0, std::bit_cast<uint32_t>(fold.start));
          }
          b.Keep(kTotals + v, fold.combine(b.Take(kTotals + v), term));
        }
      });
    });
    if (!along_lanes()) return;
    Emit([&](Block& b) {
      Vec total = fold.combine(fold.combine(b.Take(kTotals), b.Take(kTotals + 1)),
                               fold.combine(b.Take(kTotals + 2), b.Take(kTotals + 3)));
      for (int distance = a_.lanes() / 2; distance > 0; distance /= 2) {
        total = fold.combine(total, b.Apply(Opcode::kSwap, total, distance));
      }
      b.Keep(kTotals, total);
    });
  }

  // Puts a function of the totals into the registers from `first` on.
  void Derive(int first, absl::FunctionRef<Vec(const Vec&)> function) {
    Emit([&](Block& b) {
      for (int v = 0; v < (along_lanes() ? 1 : Vectors(width())); ++v) {
        b.Keep(first + v, function(b.Take(kTotals + v)));
      }
    });
  }

  void WriteAll(const Reg64& source, Map map) {
    Sweep([&](int count) {
      Emit([&](Block& b) { Write(b, map(b, Elements(b, source, count), count), count); });
      along_lanes() ? epilogue_.Advance(0, count) : epilogue_.Advance(1, 0);
    });
  }

  void Sweep(absl::FunctionRef<void(int count)> body) {
    a_.mov(kInput, a_.Argument(offsetof(Arguments, input)));
    a_.mov(kOutput, a_.Argument(offsetof(EpiloguePointers, output)));
    a_.InChunks(rcx, spec_.extent, along_lanes() ? width() : 1, [&](int elements) {
      body(along_lanes() ? elements : width());
      a_.Advance(kInput, 4 * elements * spec_.stride);
      a_.Advance(kOutput, 4 * (along_lanes() ? elements : epilogue_spec_.output_stride));
    });
  }

  Vec Elements(Block& b, const Reg64& source, int count) const {
    Vec elements;
    for (int v = 0; v < Vectors(count); ++v) {
      elements.Append(b.Load(source + v * a_.vector_bytes(), LanesOf(v, count)));
    }
    return elements;
  }

  Vec Held(Block& b, int first, int count) const {
    Vec held;
    for (int v = 0; v < (along_lanes() ? 1 : Vectors(count)); ++v) held.Append(b.Borrow(first + v));
    return held;
  }

  void Write(Block& b, const Vec& values, int count) {
    std::vector<OutputVector> outputs(values.size);
    for (int v = 0; v < values.size; ++v)
      outputs[v] = {values[v], 0, v * a_.lanes(), LanesOf(v, count)};
    epilogue_.Write(b, outputs);
  }

  void Emit(absl::FunctionRef<void(Block&)> body) { Block::Emit(a_, body, kFirstFree); }

  Assembler& a_;
  const ReduceSpec& spec_;
  const EpilogueSpec& epilogue_spec_;
  EpilogueEmitter epilogue_;
};

}  // namespace

void Generate(Assembler& a, const ReduceSpec& spec, const EpilogueSpec& epilogue) {
  ReduceGenerator(a, spec, epilogue).Generate();
}

}  // namespace quern::cpu_jit
