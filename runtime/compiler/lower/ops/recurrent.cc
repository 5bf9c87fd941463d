// Recurrent layers, unrolled. The input's share of every step is one product, made beforehand.

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

using Activation = std::function<Tensor(Tensor)>;

// Each takes the next of `activation_alpha` and `activation_beta` only if it has that parameter.
std::vector<Activation> ReadActivations(const Call& c, const std::vector<std::string>& names) {
  struct Kind {
    const char* name;
    int parameters;
  };
  static constexpr Kind kKinds[] = {
      {"Sigmoid", 0},  {"Tanh", 0},        {"Relu", 0},       {"Softsign", 0},
      {"Softplus", 0}, {"LeakyRelu", 1},   {"Elu", 1},        {"ThresholdedRelu", 1},
      {"Affine", 2},   {"HardSigmoid", 2}, {"ScaledTanh", 2},
  };
  std::span alphas(c.attributes.Floats("activation_alpha"));
  std::span betas(c.attributes.Floats("activation_beta"));
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const Kind* kind = std::ranges::find_if(
        kKinds, [&](const Kind& kind) { return absl::EqualsIgnoreCase(kind.name, name); });
    if (kind == std::end(kKinds)) Unsupported("the activation \"", name, "\"");
    Attributes given;
    const auto take = [&](const char* parameter, std::span<const float>& list) {
      if (list.empty()) return;
      given.Set(parameter, list.front());
      list = list.subspan(1);
    };
    if (kind->parameters > 0) take("alpha", alphas);
    if (kind->parameters > 1) take("beta", betas);
    activations.emplace_back([op = std::string_view(kind->name), given](Tensor x) {
      if (op == "Affine") return x * given.Float("alpha", 1) + given.Float("beta");
      if (op == "ScaledTanh") return Tanh(x * given.Float("beta", 1)) * given.Float("alpha", 1);
      return Op(op, {x}, given);
    });
  }
  return activations;
}

// One direction of a layer. A state is h, and in an LSTM c too, each [batch, hidden].
struct Cell {
  Tensor Gate(Tensor gates, int index, int count = 1) const {
    return Slice(gates, -1, index * hidden, count * hidden);
  }
  Tensor Activate(int index, Tensor x) const {
    return activations[index](clip > 0 ? Clamp(x, -clip, clip) : x);
  }

  // In each, `x` is the input's share of the gates.

  Tensors StepRnn(Tensor x, const Tensors& state) const {
    return {Activate(0, x + MatMul(state[0], recurrence))};
  }

  Tensors StepGru(Tensor x, const Tensors& state) const {
    const Tensor h = state[0];
    const Tensor product = MatMul(h, recurrence);
    const Tensor gates = Activate(0, Gate(x, 0, 2) + Gate(product, 0, 2));
    const Tensor update = Gate(gates, 0), reset = Gate(gates, 1);
    const Tensor recalled = candidate_recurrence ? MatMul(reset * h, candidate_recurrence)
                                                 : reset * Biased(Gate(product, 2), candidate_bias);
    return {(1 - update) * Activate(1, Gate(x, 2) + recalled) + update * h};
  }

  Tensors StepLstm(Tensor x, const Tensors& state) const {
    const Tensor gates = x + MatMul(state[0], recurrence);
    const auto gate = [&](int index, Tensor c) {
      const Tensor sum = Gate(gates, index);
      return Activate(0, peepholes ? sum + Gate(peepholes, index) * c : sum);
    };
    const Tensor input = gate(0, state[1]);
    const Tensor forget = couples_gates ? 1 - input : gate(2, state[1]);
    const Tensor c = forget * state[1] + input * Activate(1, Gate(gates, 3));
    return {gate(1, c) * activations[2](c), c};
  }

  int64_t hidden;
  float clip;
  bool couples_gates;
  std::span<const Activation> activations;
  Tensor recurrence = {}, candidate_recurrence = {}, candidate_bias = {}, peepholes = {};
};

Results Recur(const Call& c, int64_t gates, const std::vector<std::string>& default_activations,
              Tensors (Cell::*step)(Tensor, const Tensors&) const) {
  const bool batch_first = c.Flag("layout");
  const auto time_first = [&](Tensor x) { return batch_first ? MoveAxis(x, 1, 0) : x; };
  const std::string_view direction = c.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const Tensor x = time_first(c[0]);
  const int64_t steps = x.dim(0), batch = x.dim(1), hidden = c[2].dim(-1);
  Require(x.rank() == 3 && c[1].shape() == Shape{directions, gates * hidden, x.dim(2)} &&
              c[2].shape() == Shape{directions, gates * hidden, hidden},
          "the weights ", c[1].type(), " and ", c[2].type(), " do not fit ", c[0].type());

  const auto* names = c.attributes.Get<std::vector<std::string>>("activations");
  const std::vector<Activation> activations =
      ReadActivations(c, names ? *names : default_activations);
  const size_t each = default_activations.size();
  Require(activations.size() >= each, "there are too few activations");

  const size_t state_count = gates == 4 ? 2 : 1;
  std::vector<Tensors> results(1 + state_count);  // By output, then by direction.
  for (int64_t d = 0; d < directions; ++d) {
    Cell cell = {hidden, c.Float("clip"), c.Flag("input_forget"),
                 std::span(activations).subspan(activations.size() >= 2 * each ? d * each : 0)};
    cell.recurrence = Transpose(At(c[2], 0, d), {1, 0});
    if (c[7]) cell.peepholes = At(c[7], 0, d);
    Tensor bias;
    if (c[3]) {
      const Tensor both = Reshape(At(c[3], 0, d), {2, gates * hidden});
      Tensor recurrent_bias = At(both, 0, 1);
      if (gates == 3 && c.Flag("linear_before_reset")) {
        cell.candidate_bias = cell.Gate(recurrent_bias, 2);
        recurrent_bias = PadAxis(cell.Gate(recurrent_bias, 0, 2), 0, 0, hidden);
      }
      bias = At(both, 0, 0) + recurrent_bias;
    }
    if (gates == 3 && !c.Flag("linear_before_reset")) {
      cell.candidate_recurrence = cell.Gate(cell.recurrence, 2);
      cell.recurrence = cell.Gate(cell.recurrence, 0, 2);
    }
    const Tensor rows = Reshape(x, {steps * batch, x.dim(2)});
    const Tensor shares = Biased(MatMul(rows, Transpose(At(c[1], 0, d), {1, 0})), bias);

    Tensors state;
    for (size_t i = 5; i < 5 + state_count; ++i) {
      state.push_back(c[i] ? Reshape(At(time_first(c[i]), 0, d), {batch, hidden})
                           : Filled(c.emitter, {x.element(), {batch, hidden}}, 0));
    }
    Tensors outputs;
    const bool backwards = d == 1 || direction == "reverse";
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t t = backwards ? steps - 1 - i : i;
      Tensors next = (cell.*step)(Slice(shares, 0, t * batch, batch), state);
      outputs.push_back(next[0]);
      if (c[4] && !(KnownScalar(c[4]) > t)) {
        const Tensor running = Reshape(c[4], {batch, 1}) > t;
        outputs.back() = Where(running, next[0], 0);
        for (size_t k = 0; k < state_count; ++k) next[k] = Where(running, next[k], state[k]);
      }
      state = std::move(next);
    }
    if (backwards) std::ranges::reverse(outputs);
    const Tensor y = steps > 0 ? Concat(outputs, 0) : shares;
    results[0].push_back(Reshape(y, {steps, 1, batch, hidden}));
    for (size_t k = 0; k < state_count; ++k) {
      // An empty sequence ends in zeros, not in its initial state, as in ONNX Runtime.
      if (steps == 0) state[k] = Filled(c.emitter, state[k].type(), 0);
      if (c[4] && !(KnownScalar(c[4]) > 0)) {
        state[k] = Where(Reshape(c[4], {batch, 1}) > 0, state[k], 0);
      }
      results[1 + k].push_back(Unsqueeze(state[k], 0));
    }
  }

  const Tensor y = Concat(results[0], 1);
  Results outputs = batch_first ? MoveAxis(y, 2, 0) : y;
  for (size_t k = 1; k <= state_count; ++k) outputs.push_back(time_first(Concat(results[k], 0)));
  return outputs;
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"RNN", [](C c) { return Recur(c, 1, {"Tanh"}, &Cell::StepRnn); }},
    {"GRU", [](C c) { return Recur(c, 3, {"Sigmoid", "Tanh"}, &Cell::StepGru); }},
    {"LSTM", [](C c) { return Recur(c, 4, {"Sigmoid", "Tanh", "Tanh"}, &Cell::StepLstm); }},
};

}  // namespace

std::span<const Lowering> RecurrentLowerings() { return kLowerings; }

}  // namespace quern::ops
