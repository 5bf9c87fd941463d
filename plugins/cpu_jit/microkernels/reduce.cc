// Reductions, softmax and normalisation, as one to three sweeps along an axis. The sweeps are the
// same whether lanes lie along that axis or across it; in the first case, the lanes are combined
// after each. Sums along a long axis are compensated, so their error does not grow with it.

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/epilogue_emitter.h"
#include "plugins/cpu_jit/microkernels/long_sums.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using Arguments = ReduceSpec::Arguments;

constexpr Gpr kInput = G(3), kOutput = G(1), kCounter = G(0);
constexpr Gpr kFactors = kOutput;  // No kind needs both.
constexpr Gpr kLeft = G(2);        // Of a given extent.
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Two bundles of registers live across sweeps: what is being totalled, and the mean or maximum that
// elements are taken relative to. A sweep that has a second total keeps it in a third bundle.
constexpr int kTotals = 0, kCentres = kReduceVectors, kFirstFree = 2 * kReduceVectors;
constexpr int kSecondTotals = kFirstFree;

// The terms of a partial sum. Its error is at most 1.4e-6, and carrying it costs a few percent.
constexpr int kTermsPerCarry = 64;

struct Fold {
  float start;
  Vec (*combine)(const Vec& a, const Vec& b);
  bool of_squares = false;

  bool adds() const { return start == 0; }
  Vec With(const Vec& total, const Vec& x) const {
    return of_squares ? Fma(x, x, total) : combine(total, x);
  }
};
constexpr Fold kAdding = {0, [](const Vec& a, const Vec& b) { return a + b; }};
constexpr Fold kAddingSquares = {0, kAdding.combine, true};
constexpr Fold kLargest = {-kInfinity, Maximum};
constexpr Fold kSmallest = {kInfinity, Minimum};
constexpr Fold kLargestNumber = {
    -kInfinity, [](const Vec& a, const Vec& b) { return a.block->Apply(Opcode::kMax, a, b); }};

class ReduceGenerator {
 public:
  ReduceGenerator(Assembler& assembler, const ReduceSpec& spec, const EpilogueSpec& epilogue)
      : a_(assembler), spec_(spec), epilogue_spec_(epilogue), epilogue_(assembler, epilogue) {}

  void Generate() {
    if (spec_.columns == kGiven) a_.SetTail(a_.Argument(offsetof(Arguments, columns)));
    if (along_lanes() && spec_.extent == kGiven) {
      ones_ = a_.Reserve(a_.vector_bytes());
      Emit([&](Block& b) { b.Store(*ones_, b.Bits(~0U)); });
    }
    a_.CountDown(a_.Argument(offsetof(Arguments, rows)), [&] {
      epilogue_.AlongRow(along_lanes() && spec_.keeps_extent() ? spec_.extent : 0, [&] {
        if (spec_.kind == ReduceSpec::kSoftmax) {
          Softmax();
        } else if (spec_.kind == ReduceSpec::kNormalize) {
          Normalize();
        } else if (spec_.kind == ReduceSpec::kRootMeanSquare) {
          DivideByRootMeanSquare();
        } else {
          Reduce();
        }
      });
      Step(a_.Argument(offsetof(Arguments, input)), spec_.row_stride);
    });
  }

 private:
  using Map = absl::FunctionRef<Vec(Block& b, const Vec& x, int count)>;

  bool along_lanes() const { return spec_.stride == 1; }
  int width() const {
    if (along_lanes()) return kReduceVectors * a_.lanes();
    return spec_.columns == kGiven ? a_.tail() : static_cast<int>(spec_.columns);
  }
  int elements_per_iteration() const { return along_lanes() ? width() : 1; }
  int results() const { return along_lanes() ? 1 : Vectors(width()); }  // Vectors of them.
  int Vectors(int count) const { return static_cast<int>(DivideUp(count, a_.lanes())); }
  int LanesOf(int vector, int count) const {
    return std::min(a_.lanes(), count - vector * a_.lanes());
  }
  Vec Count(Block& b) const {
    return spec_.extent == kGiven
               ? b.Broadcast(Assembler::Argument(offsetof(Arguments, extent_as_float)))
               : b.Constant(static_cast<float>(spec_.extent));
  }
  Vec Mean(const Vec& total) const { return total / Count(*total.block); }
  static Vec Same(Block& /*b*/, const Vec& x, int /*count*/) { return x; }

  void Reduce() {
    Total({spec_.kind == ReduceSpec::kMax   ? kLargest
           : spec_.kind == ReduceSpec::kMin ? kSmallest
                                            : kAdding},
          [&](Block& b, const Vec& x, int count) {
            return spec_.kind == ReduceSpec::kDot ? x * Elements(b, kFactors, count) : x;
          });
    Emit([&](Block& b) {
      const int count = along_lanes() ? 1 : width();
      const Vec totals = Held(b, kTotals, count);
      Write(b, spec_.kind == ReduceSpec::kMean ? Mean(totals) : totals, count);
    });
  }

  void Softmax() {
    Total({kLargestNumber}, Same);
    Derive(kCentres, [](const Vec& largest) { return largest; });
    Total({kAdding}, [&](Block& b, const Vec& x, int count) {
      const Vec power = ExpOfNonPositive(x - Held(b, kCentres, count));
      for (int v = 0; v < power.size; ++v) {
        b.Store(kOutput + v * a_.vector_bytes(), power[v], LanesOf(v, count));
      }
      return power;
    });
    Derive(kTotals, [](const Vec& total) { return total.block->Constant(1) / total; });
    WriteAll(kOutput,
             [&](Block& b, const Vec& x, int count) { return x * Held(b, kTotals, count); });
  }

  // The variance is a second sweep: E[x^2] - E[x]^2 cancels to noise when the mean is large. Even
  // the rounding of such a mean is large beside the deviations, so that sweep also takes their
  // mean, as a correction. This is the corrected two-pass algorithm.
  void Normalize() {
    Total({kAdding}, Same);
    Derive(kCentres, [&](const Vec& total) { return Mean(total); });
    Total({kAddingSquares, kAdding},
          [&](Block& b, const Vec& x, int count) { return x - Held(b, kCentres, count); });

    // The result is (x - centre) * scale + shift.
    const Address shifts = a_.Reserve(results() * a_.vector_bytes());
    Emit([&](Block& b) {
      const Vec share = spec_.extent == kGiven ? b.Constant(1) / Count(b)
                                               : b.Constant(1 / static_cast<float>(spec_.extent));
      for (int v = 0; v < results(); ++v) {
        const Vec excess = b.Take(kSecondTotals + v) * share;  // Of the mean over the centre.
        const Vec variance = b.Take(kTotals + v) * share - excess * excess;
        const Vec scale = InverseRoot(b.Apply(Opcode::kMax, b.Constant(0), variance));
        b.Store(shifts + v * a_.vector_bytes(), excess * scale * -1.F);
        b.Keep(kTotals + v, scale);
      }
    });
    WriteAll(kInput, [&](Block& b, const Vec& x, int count) {
      Vec shift;
      for (int v = 0; v < results(); ++v) shift.Append(b.Load(shifts + v * a_.vector_bytes()));
      return Fma(x - Held(b, kCentres, count), Held(b, kTotals, count), shift);
    });
  }

  void DivideByRootMeanSquare() {
    Total({kAddingSquares}, Same);
    Derive(kTotals, [&](const Vec& total) { return InverseRoot(Mean(total)); });
    WriteAll(kInput,
             [&](Block& b, const Vec& x, int count) { return x * Held(b, kTotals, count); });
  }

  static Vec InverseRoot(const Vec& variance) {
    Block& b = *variance.block;
    const Vec epsilon = b.Broadcast(Assembler::Argument(offsetof(Arguments, epsilon)));
    return b.Constant(1) / b.Apply(Opcode::kSqrt, variance + epsilon);
  }

  // Folds map(x) into the totals and, given two folds, into the second totals too. Along lanes,
  // every lane of a bundle's first register then has the result.
  void Total(const std::vector<Fold>& folds, Map map) {
    const int first_free = folds.size() == 1 ? kFirstFree : kSecondTotals + kReduceVectors;
    const auto bundle = [](size_t fold) { return fold == 0 ? kTotals : kSecondTotals; };
    // Emits a block that replaces each accumulator, given its register, with a new value.
    const auto update = [&](absl::FunctionRef<Vec(Block&, const Fold&, int reg)> value) {
      const auto body = [&](Block& b) {
        for (size_t i = 0; i < folds.size(); ++i) {
          for (int reg = bundle(i); reg < bundle(i) + Vectors(width()); ++reg) {
            b.Keep(reg, value(b, folds[i], reg));
          }
        }
      };
      Block::Emit(a_, body, first_free);
    };
    const auto accumulate = [&](Block& b, int count) {
      const Vec terms = map(b, Elements(b, kInput, count), count);
      for (int v = 0; v < terms.size; ++v) {
        Vec term = terms[v];
        if (along_lanes() && LanesOf(v, count) < a_.lanes()) {
          const Vec inside = ones_ ? b.Load(*ones_, a_.tail()) : b.Bits(LanesOf(v, count), ~0U, 0);
          const Vec start = b.Constant(folds[0].start);
          term = folds[0].adds() ? term & inside : ((term ^ start) & inside) ^ start;
        }
        for (size_t i = 0; i < folds.size(); ++i) {
          b.Keep(bundle(i) + v, folds[i].With(b.Take(bundle(i) + v), term));
        }
      }
    };
    const auto sweep = [&](int64_t extent) {
      Sweep(extent, [&](int count) {
        Block::Emit(a_, [&](Block& b) { accumulate(b, count); }, first_free);
      });
    };

    update([](Block& b, const Fold& fold, int /*reg*/) { return b.Constant(fold.start); });
    Rewind();
    const int per_carry = kTermsPerCarry * elements_per_iteration();
    if (folds[0].adds() && (spec_.extent == kGiven || spec_.extent > per_carry)) {
      const LongSums sums(a_, first_free);
      const auto sweep_and_carry = [&](int elements) {
        sweep(elements);
        update([&](Block& b, const Fold&, int reg) { return sums.Carry(reg, b.Take(reg)); });
      };
      sums.Clear();
      if (spec_.extent == kGiven) {
        a_.WhileAtLeast(kLeft, per_carry, [&] { sweep_and_carry(per_carry); });
        sweep(kGiven);
      } else {
        a_.InChunks(kLeft, spec_.extent, per_carry, sweep_and_carry);
      }
      update([&](Block& b, const Fold&, int reg) { return sums.Finish(reg, b.Take(reg)); });
    } else {
      sweep(spec_.extent);
    }
    if (!along_lanes()) return;
    const auto combine_lanes = [&](Block& b) {
      for (size_t i = 0; i < folds.size(); ++i) {
        const auto combine = folds[i].combine;
        const int reg = bundle(i);
        const Vec low = combine(b.Take(reg), b.Take(reg + 1));
        const Vec high = combine(b.Take(reg + 2), b.Take(reg + 3));
        b.Keep(reg, AcrossLanes(combine(low, high), combine));
      }
    };
    Block::Emit(a_, combine_lanes, first_free);
  }

  // Puts a function of the totals into the registers from `first` on.
  void Derive(int first, absl::FunctionRef<Vec(const Vec&)> function) {
    Emit([&](Block& b) {
      for (int v = 0; v < results(); ++v) {
        b.Keep(first + v, function(b.Take(kTotals + v)));
      }
    });
  }

  void WriteAll(Gpr source, Map map) {
    Rewind();
    Sweep(spec_.extent, [&](int count) {
      Emit([&](Block& b) { Write(b, map(b, Elements(b, source, count), count), count); });
      along_lanes() ? epilogue_.Advance(0, count) : epilogue_.Advance(1, 0);
    });
  }

  void Rewind() {
    a_.Assign(kInput, a_.Argument(offsetof(Arguments, input)));
    if (spec_.kind == ReduceSpec::kDot) {
      a_.Assign(kFactors, a_.Argument(offsetof(Arguments, factors)));
    } else {
      a_.Assign(kOutput, a_.Argument(offsetof(EpiloguePointers, output)));
    }
    if (spec_.extent == kGiven) a_.Assign(kLeft, a_.Argument(offsetof(Arguments, extent)));
  }

  // Goes over the next `extent` elements of the axis. kGiven stands for all that are left.
  void Sweep(int64_t extent, absl::FunctionRef<void(int count)> body) {
    const auto chunk = [&](int elements) {
      body(along_lanes() ? elements : width());
      Step(kInput, along_lanes() ? elements : spec_.stride);
      if (along_lanes() || epilogue_spec_.output_stride != kGiven) {
        a_.Advance(kOutput, 4 * (along_lanes() ? elements : epilogue_spec_.output_stride));
      } else {
        a_.Assign(kScratch, a_.Argument(offsetof(EpiloguePointers, row_bytes)));
        a_.Add(kOutput, Address(kScratch));
      }
    };
    if (extent != kGiven) return a_.InChunks(kCounter, extent, elements_per_iteration(), chunk);
    if (along_lanes()) return a_.InVectors(kLeft, width(), chunk);
    a_.WhileAtLeast(kLeft, 1, [&] { chunk(1); });
  }

  // Moves a pointer into the input by so many floats, or by the given stride.
  void Step(const Scalar& pointer, int64_t floats) {
    if (floats != kGiven) return a_.Advance(pointer, 4 * floats);
    a_.Assign(kScratch, a_.Argument(offsetof(Arguments, stride_bytes)));
    a_.Add(pointer, kScratch);
  }

  Vec Elements(Block& b, Gpr source, int count) const {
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
  std::optional<Address> ones_;  // Loading the tail of this gives its mask.
};

}  // namespace

void Generate(Assembler& a, const ReduceSpec& spec, const EpilogueSpec& epilogue) {
  ReduceGenerator(a, spec, epilogue).Generate();
}

}  // namespace quern::cpu_jit
