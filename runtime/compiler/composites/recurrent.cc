// Recurrent layers, unrolled. The input's share of every step is one product, made beforehand.

#include "runtime/compiler/composites/recurrent.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/compiler/composites/composite.h"
#include "runtime/compiler/lower/ops/formula.h"

namespace quern::ops {
namespace {

enum Input { kX, kW, kR, kBias, kLengths, kFirstH, kFirstC, kPeepholes, kCandidateBias = kFirstC };

bool IsLstm(const Call& c) { return c.op == QUERN_OP_LSTM || c.op == QUERN_OP_PROJECTED_LSTM; }

const CellKind& KindOf(const Call& c) {
  return IsLstm(c) ? kLstmCell : c.op == QUERN_OP_GRU ? kGruCell : kRnnCell;
}

Attributes CheckActivations(const Call& c, size_t count) {
  const Shape& kinds = c.Ints("activation_kinds");
  Require(kinds.size() == count, "it needs ", count, " activations");
  for (const int64_t kind : kinds) {
    if (kind < 0 || kind >= std::ssize(kActivationKinds)) Unsupported("the activation ", kind);
  }
  Attributes checked = {{"activation_kinds", kinds}, {"clip", c.Float("clip")}};
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    Require(c.attributes.Floats(name).size() == count, name, " needs ", count, " numbers");
    checked.Set(name, c.attributes.Floats(name));
  }
  return checked;
}

Composite::Checked Check(const Call& c) {
  const CellKind& kind = KindOf(c);
  const std::string_view direction = c.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const Tensor x = c[kX];
  const int64_t hidden = c[kR].dim(-1), rows = kind.gates * hidden;
  const auto floats = [&](Extents shape) { return ValueType{x.element(), std::move(shape)}; };
  const auto require_fit = [&](bool fit, Tensor weights) {
    Require(fit, "the weights ", weights.type(), " do not fit ", x.type());
  };
  require_fit(
      x.rank() == 3 && IsFloat(x.element()) && c[kR].type() == floats({directions, rows, hidden}),
      c[kR]);
  if (c.op == QUERN_OP_PROJECTED_LSTM) {
    require_fit(!c[kW] && x.dim(2) == directions * rows, c[kR]);
  } else {
    require_fit(c[kW].type() == floats({directions, rows, x.dim(2)}), c[kW]);
  }

  const ValueType state = floats({directions, x.dim(1), hidden});
  Composite::Checked checked = {CheckActivations(c, directions * kind.activations),
                                {floats({x.dim(0), x.dim(1), directions, hidden})}};
  checked.attributes.Set("direction", std::string(direction));
  checked.outputs.insert(checked.outputs.end(), kind.states, state);

  // Of the inputs from the bias on.
  std::vector<ValueType> types = {floats({directions, rows}), {Type::kInt32, {x.dim(1)}}};
  types.insert(types.end(), kind.states, state);
  if (IsLstm(c)) {
    checked.attributes.Set("input_forget", int64_t{c.Flag("input_forget")});
    types.push_back(floats({directions, 3 * hidden}));
  } else if (c.op == QUERN_OP_GRU) {
    checked.attributes.Set("linear_before_reset", int64_t{c.Flag("linear_before_reset")});
    if (c.Flag("linear_before_reset")) types.push_back(floats({directions, hidden}));
  }
  for (size_t k = 0; k < kind.states; ++k) Require(!!c[kFirstH + k], "a first state is missing");
  for (size_t i = kBias; i < c.inputs.size(); ++i) {
    if (!c[i]) continue;
    Require(i - kBias < types.size(), "it has too many inputs");
    Require(
        c[i].element() == types[i - kBias].element && Unify(c[i].shape(), types[i - kBias].shape),
        "input ", i, " is ", c[i].type(), ", but must be ", types[i - kBias]);
  }
  return checked;
}

// One direction of a layer. A state is h, and in an LSTM c too, each [batch, hidden].
class Cell {
 public:
  Cell(const Call& call, int64_t direction)
      : c_(call),
        hidden_(call[kR].dim(2)),
        first_activation_(direction * KindOf(call).activations),
        recurrence_(Transpose(At(call[kR], 0, direction), {1, 0})) {
    if (call[kPeepholes]) peepholes_ = At(call[kPeepholes], 0, direction);
    if (call.op != QUERN_OP_GRU) return;
    if (call[kCandidateBias]) candidate_bias_ = At(call[kCandidateBias], 0, direction);
    if (call.Flag("linear_before_reset")) return;
    candidate_recurrence_ = Gate(recurrence_, 2);
    recurrence_ = Gate(recurrence_, 0, 2);
  }

  // `x` is the input's share of the gates.
  Tensors Advance(Tensor x, const Tensors& state) const {
    const Tensor product = MatMul(state[0], recurrence_);
    if (IsLstm(c_)) return AdvanceLstm(x + product, state[1]);
    return {c_.op == QUERN_OP_GRU ? AdvanceGru(x, product, state[0]) : Clipped(0, x + product)};
  }

 private:
  Tensor AdvanceGru(Tensor x, Tensor product, Tensor h) const {
    const Tensor gates = Clipped(0, Gate(x, 0, 2) + Gate(product, 0, 2));
    const Tensor update = Gate(gates, 0), reset = Gate(gates, 1);
    const Tensor recalled = candidate_recurrence_
                                ? MatMul(reset * h, candidate_recurrence_)
                                : reset * Biased(Gate(product, 2), candidate_bias_);
    return (1 - update) * Clipped(1, Gate(x, 2) + recalled) + update * h;
  }

  Tensors AdvanceLstm(Tensor gates, Tensor old_c) const {
    const auto gate = [&](int index, Tensor c) {
      const Tensor sum = Gate(gates, index);
      return Clipped(0, peepholes_ ? sum + Gate(peepholes_, index) * c : sum);
    };
    const Tensor input = gate(0, old_c);
    const Tensor forget = c_.Flag("input_forget") ? 1 - input : gate(2, old_c);
    const Tensor c = forget * old_c + input * Clipped(1, Gate(gates, 3));
    return {gate(1, c) * Activate(2, c), c};
  }

  Tensor Gate(Tensor gates, int index, int count = 1) const {
    return Slice(gates, -1, index * hidden_, count * hidden_);
  }

  Tensor Clipped(size_t activation, Tensor x) const {
    const float clip = c_.Float("clip");
    return Activate(activation, clip > 0 ? Clamp(x, -clip, clip) : x);
  }

  Tensor Activate(size_t activation, Tensor x) const {
    const size_t index = first_activation_ + activation;
    const int64_t kind = c_.Ints("activation_kinds")[index];
    const float alpha = c_.attributes.Floats("activation_alpha")[index];
    const float beta = c_.attributes.Floats("activation_beta")[index];
    if (kind == QUERN_ACTIVATION_AFFINE) return x * alpha + beta;
    if (kind == QUERN_ACTIVATION_SCALED_TANH) return Tanh(x * beta) * alpha;
    return Op(kActivationKinds[kind].name, {x}, {{"alpha", alpha}, {"beta", beta}});
  }

  const Call& c_;
  int64_t hidden_;
  size_t first_activation_;
  Tensor recurrence_, candidate_recurrence_, candidate_bias_, peepholes_;
};

// One direction's y as [steps * batch, hidden], and then its last state.
Tensors Unroll(const Call& c, int64_t direction) {
  const int64_t steps = c[kX].dim(0), batch = c[kX].dim(1);
  const Cell cell(c, direction);
  const Tensor rows = Reshape(c[kX], {steps * batch, c[kX].dim(2)});
  const Tensor products = c[kW] ? MatMul(rows, Transpose(At(c[kW], 0, direction), {1, 0}))
                                : Slice(rows, 1, direction * c[kR].dim(1), c[kR].dim(1));
  const Tensor shares = Biased(products, c[kBias] ? At(c[kBias], 0, direction) : Tensor());

  // Which sequences have step t; no tensor if all are known to.
  const auto having = [&](int64_t t) {
    const Tensor lengths = c[kLengths];
    return lengths && !(KnownScalar(lengths) > t) ? Reshape(lengths, {batch, 1}) > t : Tensor();
  };

  Tensors state, outputs;
  for (size_t k = 0; k < KindOf(c).states; ++k) state.push_back(At(c[kFirstH + k], 0, direction));
  const bool backwards = direction == 1 || c.attributes.Text("direction") == "reverse";
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t t = backwards ? steps - 1 - i : i;
    Tensors next = cell.Advance(Slice(shares, 0, t * batch, batch), state);
    outputs.push_back(next[0]);
    if (const Tensor running = having(t)) {
      outputs.back() = Where(running, next[0], 0);
      for (size_t k = 0; k < state.size(); ++k) next[k] = Where(running, next[k], state[k]);
    }
    state = std::move(next);
  }
  if (backwards) std::ranges::reverse(outputs);

  Tensors results = {Concat(outputs, 0)};
  const Tensor begun = having(0);
  for (const Tensor last : state) results.push_back(begun ? Where(begun, last, 0) : last);
  return results;
}

Results Decompose(const Call& c) {
  const int64_t steps = c[kX].dim(0), batch = c[kX].dim(1);
  const int64_t directions = c[kR].dim(0), hidden = c[kR].dim(2);
  if (steps == 0 || batch == 0 || hidden == 0) {
    Results zeros;
    for (const ValueType& type : Check(c).outputs) zeros.push_back(Filled(c.emitter, type, 0));
    return zeros;
  }

  std::vector<Tensors> parts(1 + KindOf(c).states);  // By output, then by direction.
  for (int64_t direction = 0; direction < directions; ++direction) {
    const Tensors results = Unroll(c, direction);
    parts[0].push_back(Reshape(results[0], {steps, 1, batch, hidden}));
    for (size_t k = 1; k < parts.size(); ++k) parts[k].push_back(Unsqueeze(results[k], 0));
  }
  Results outputs = MoveAxis(Concat(parts[0], 1), 1, 2);
  for (size_t k = 1; k < parts.size(); ++k) outputs.push_back(Concat(parts[k], 0));
  return outputs;
}

constexpr Composite kComposites[] = {
    {QUERN_OP_RNN, Check, Decompose},
    {QUERN_OP_GRU, Check, Decompose},
    {QUERN_OP_LSTM, Check, Decompose},
    {QUERN_OP_PROJECTED_LSTM, Check, Decompose},
};

}  // namespace

std::span<const Composite> RecurrentComposites() { return kComposites; }

}  // namespace quern::ops
