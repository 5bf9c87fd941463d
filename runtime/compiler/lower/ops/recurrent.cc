// ONNX's recurrent layers, as the composites of quern/composites.h. Those have one layout, one bias
// for each gate, and no attribute or state that is left to a default.

#include "runtime/compiler/composites/recurrent.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "runtime/compiler/lower/ops/formula.h"
#include "runtime/compiler/lower/ops/lowering.h"

namespace quern::ops {
namespace {

using Names = std::vector<std::string>;

// Each takes the next of `activation_alpha` and `activation_beta` only if it has that parameter. A
// list that is too short for two directions serves both.
void SetActivations(const Call& c, const Names& defaults, int64_t directions, Attributes& result) {
  const Names* given = c.attributes.Get<Names>("activations");
  std::span given_alphas(c.attributes.Floats("activation_alpha"));
  std::span given_betas(c.attributes.Floats("activation_beta"));
  const auto take = [](bool has_parameter, std::span<const float>& list, float otherwise) {
    return has_parameter && !list.empty() ? std::exchange(list, list.subspan(1)).front()
                                          : otherwise;
  };

  Shape kinds;
  std::vector<float> alphas, betas;
  for (const std::string& name : given ? *given : defaults) {
    const ActivationKind* kind = std::ranges::find_if(kActivationKinds, [&](const auto& known) {
      return absl::EqualsIgnoreCase(known.name, name);
    });
    if (kind == std::end(kActivationKinds)) Unsupported("the activation \"", name, "\"");
    kinds.push_back(kind - kActivationKinds);
    alphas.push_back(take(kind->parameters > 0, given_alphas, kind->alpha));
    betas.push_back(take(kind->parameters > 1, given_betas, kind->beta));
  }
  const size_t each = defaults.size(), all = directions * each;
  Require(kinds.size() >= each, "there are too few activations");
  const auto for_all = [&]<typename T>(const std::vector<T>& list) {
    std::vector<T> full(all);
    for (size_t i = 0; i < all; ++i) full[i] = list[list.size() >= all ? i : i % each];
    return full;
  };
  result.Set("activation_kinds", for_all(kinds));
  result.Set("activation_alpha", for_all(alphas));
  result.Set("activation_beta", for_all(betas));
}

Tensor LengthsOf(Tensor given, Extent steps, Extent batch) {
  if (!given) return given;
  const Tensor lengths = Reshape(given, {batch});
  if (lengths.element() == Type::kInt32) return lengths;
  return Cast(Clamp(Cast(lengths, Type::kInt64), 0, steps), Type::kInt32);
}

// With "quern.projected", an LSTM has the products w x in place of x, and no w.
Results Recur(const Call& c, const CellKind& kind, const Names& default_activations) {
  const bool batch_first = c.Flag("layout");
  const auto time_first = [&](Tensor x) { return batch_first ? MoveAxis(x, 1, 0) : x; };
  const Tensor x = time_first(c[0]);
  const Extent batch = x.dim(1);
  const int64_t hidden = c[2].dim(-1), rows = kind.gates * hidden;
  const int64_t directions = c.attributes.Text("direction") == "bidirectional" ? 2 : 1;
  Attributes attributes = c.attributes;
  SetActivations(c, default_activations, directions, attributes);

  Tensor bias, candidate_bias;
  if (c[3]) {
    const Tensor both = Reshape(c[3], {directions, 2, rows});
    Tensor recurrent_bias = At(both, 1, 1);
    if (c.op == "GRU" && c.Flag("linear_before_reset")) {
      candidate_bias = Slice(recurrent_bias, 1, 2 * hidden, hidden);
      recurrent_bias = PadAxis(Slice(recurrent_bias, 1, 0, 2 * hidden), 1, 0, hidden);
    }
    bias = At(both, 1, 0) + recurrent_bias;
  }

  Tensors inputs = {x, c[1], c[2], bias, LengthsOf(c[4], x.dim(0), batch)};
  const ValueType state = {x.element(), {directions, batch, hidden}};
  for (size_t i = 5; i < 5 + kind.states; ++i) {
    inputs.push_back(c[i] ? Reshape(time_first(c[i]), state.shape) : Filled(c.emitter, state, 0));
  }
  if (candidate_bias) inputs.push_back(candidate_bias);
  if (c.op == "LSTM" && c[7]) inputs.push_back(c[7]);

  const std::string_view op = c.Flag("quern.projected") ? QUERN_OP_PROJECTED_LSTM : kind.composite;
  Results outputs = Apply({c.emitter, op, inputs, attributes});
  outputs[0] = batch_first ? MoveAxis(outputs[0], 1, 0) : MoveAxis(outputs[0], 2, 1);
  for (size_t k = 1; k <= kind.states; ++k) outputs[k] = time_first(outputs[k]);
  return outputs;
}

using C = const Call&;

constexpr Lowering kLowerings[] = {
    {"RNN", [](C c) { return Recur(c, kRnnCell, {"Tanh"}); }},
    {"GRU", [](C c) { return Recur(c, kGruCell, {"Sigmoid", "Tanh"}); }},
    {"LSTM", [](C c) { return Recur(c, kLstmCell, {"Sigmoid", "Tanh", "Tanh"}); }},
};

}  // namespace

std::span<const Lowering> RecurrentLowerings() { return kLowerings; }

}  // namespace quern::ops
