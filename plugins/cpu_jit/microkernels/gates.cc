// The gates of a recurrent cell, by the equations in quern/composites.h. Each activation is a long
// chain of dependent operations, so several vectors of units go through it side by side.

#include <cstddef>

#include "plugins/cpu_jit/jit/assembler.h"
#include "plugins/cpu_jit/jit/ir/block.h"
#include "plugins/cpu_jit/jit/ir/functions.h"
#include "plugins/cpu_jit/microkernels/microkernels.h"

namespace quern::cpu_jit {
namespace {

using Arguments = GatesSpec::Arguments;

constexpr Gpr kCounter = G(0), kFromX = G(4), kFromH = G(5), kParameters = G(6);
constexpr Gpr kH = G(7), kC = G(8), kResult = G(9);

// Emits the work on the next `vectors` vectors of units.
class Gates {
 public:
  Gates(Block& block, const GatesSpec& spec, int vectors)
      : b_(block), spec_(spec), vectors_(vectors) {}

  void Emit() const {
    switch (spec_.cell) {
      case Recurrence::kRnn:
        return Store(kResult, Activate(0, Sum(0)));
      case Recurrence::kLinearGru:
      case Recurrence::kGru:
        return Store(kResult, spec_.reset_only != 0 ? Activate(0, Sum(1)) * Load(kH) : Gru());
      case Recurrence::kLstm:
      case Recurrence::kCoupledLstm:
        return Lstm();
    }
  }

 private:
  Vec Gru() const {
    const Vec sum = spec_.cell == Recurrence::kGru
                        ? Sum(2)
                        : Fma(Activate(0, Sum(1)), Load(kFromH, 2) + Load(kParameters, 3), X(2));
    const Vec update = Activate(0, Sum(0));
    const Vec candidate = Activate(1, sum);
    return Fma(b_.Constant(1) - update, candidate, update * Load(kH));
  }

  void Lstm() const {
    const auto gate = [&](int index, const Vec& c) {
      const Vec sum = Sum(index);
      return Activate(0, spec_.peepholes != 0 ? Fma(Load(kParameters, 4 + index), c, sum) : sum);
    };
    const Vec old_c = Load(kC);
    const Vec candidate = Activate(1, Sum(3));
    const Vec input = gate(0, old_c);
    const Vec added = input * candidate;
    const Vec forget =
        spec_.cell == Recurrence::kCoupledLstm ? b_.Constant(1) - input : gate(2, old_c);
    const Vec c = Fma(forget, old_c, added);
    Store(kC, c);
    const Vec output = gate(1, c);
    Store(kResult, output * Activate(2, c));
  }

  Vec X(int gate) const { return Load(kFromX, gate) + Load(kParameters, gate); }
  Vec Sum(int gate) const { return X(gate) + Load(kFromH, gate); }

  Vec Activate(int activation, const Vec& x) const {
    return Evaluate(b_, spec_.activations[activation].ToExpression(), x,
                    [](int /*operand*/) { return Vec(); });
  }

  Vec Load(Gpr array, int gate = 0) const {
    Vec bundle;
    for (int v = 0; v < vectors_; ++v) {
      bundle.Append(b_.Load(array + 4 * (gate * spec_.units + v * b_.lanes())));
    }
    return bundle;
  }

  void Store(Gpr array, const Vec& bundle) const {
    for (int v = 0; v < vectors_; ++v) b_.Store(array + 4 * v * b_.lanes(), bundle[v]);
  }

  Block& b_;
  const GatesSpec& spec_;
  int vectors_;
};

}  // namespace

void Generate(Assembler& a, const GatesSpec& spec, const EpilogueSpec& /*unused*/) {
  constexpr std::pair<Gpr, size_t> kArrays[] = {
      {kFromX, offsetof(Arguments, from_x)},
      {kFromH, offsetof(Arguments, from_h)},
      {kParameters, offsetof(Arguments, parameters)},
      {kH, offsetof(Arguments, h)},
      {kC, offsetof(Arguments, c)},
      {kResult, offsetof(Arguments, result)},
  };
  for (const auto& [array, field] : kArrays) a.Assign(array, a.Argument(field));
  a.InChunks(kCounter, spec.units / a.lanes(), 4, [&](int vectors) {
    Block::Emit(a, [&](Block& b) { Gates(b, spec, vectors).Emit(); });
    for (const auto& [array, field] : kArrays) a.Advance(array, vectors * a.vector_bytes());
  });
}

}  // namespace quern::cpu_jit
