// Recurrent layers. The reference evaluates their decompositions.

#include <optional>
#include <string>
#include <vector>

#include "quern/composites.h"
#include "testing/conformance/layers.h"
#include "testing/conformance/suite.h"

namespace quern::conformance {
namespace {

struct Cell {
  const char* composite;
  const char* onnx;
  int64_t gates;
  const char* flag;  // Its attribute that is 0 or 1, if it has one.
  int64_t flag_value;

  bool is_lstm() const { return gates == 4; }
};

constexpr Cell kCells[] = {
    {QUERN_OP_LSTM, "LSTM", 4, "input_forget", 0},
    {QUERN_OP_GRU, "GRU", 3, "linear_before_reset", 0},
    {QUERN_OP_GRU, "GRU", 3, "linear_before_reset", 1},
    {QUERN_OP_RNN, "RNN", 1, nullptr, 0},
    {QUERN_OP_LSTM, "LSTM", 4, "input_forget", 1},
};
constexpr Cell kProjected = {QUERN_OP_PROJECTED_LSTM, nullptr, 4, "input_forget", 0};
constexpr int kCellCount = std::size(kCells);
constexpr int kActivationCount = QUERN_ACTIVATION_SCALED_TANH + 1;

// One layer, whose cell goes by the case's index and whose other choices are random.
class Layer {
 public:
  Layer(Case& c, int64_t hidden) : Layer(c, hidden, kCells[c.index() % kCellCount]) {}
  Layer(Case& c, int64_t hidden, const Cell& cell)
      : c_(c),
        cell_(cell),
        direction_(c.OneOf<const char*>({"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        hidden_(hidden) {
    attributes_ = {{"direction", direction_}, {"clip", c.OneIn(4) ? 0.75F : 0.F}};
    if (cell_.flag != nullptr) attributes_.push_back({cell_.flag, cell_.flag_value});
    for (int64_t d = 0; d < directions_; ++d) {
      if (cell_.gates > 1) kinds_.push_back(QUERN_ACTIVATION_SIGMOID);
      kinds_.insert(kinds_.end(), cell_.is_lstm() ? 2 : 1, QUERN_ACTIVATION_TANH);
    }
  }

  int64_t projected_channels() const { return directions_ * cell_.gates * hidden_; }

  // In any one place, so that it meets ordinary activations and the directions differ.
  void UseActivation(int64_t kind) { kinds_[c_.Pick(0, std::ssize(kinds_) - 1)] = kind; }

  // The composite's inputs for an x of [steps, batch, channels].
  std::vector<Value> Inputs(const Value& x) {
    std::vector<Value> inputs = FirstInputs(x, 1);
    const Shape state = {directions_, x.shape[1], hidden_};
    inputs.insert(inputs.end(), {Lengths(x.shape[0], x.shape[1]), BySequence(state)});
    if (cell_.is_lstm()) {
      inputs.insert(inputs.end(), {BySequence(state), Maybe({directions_, 3 * hidden_})});
    } else if (cell_.flag_value == 1) {
      inputs.push_back(Maybe({directions_, hidden_}));
    }
    return inputs;
  }

  std::vector<Value> Composite(const std::vector<Value>& inputs) {
    std::vector<float> alphas, betas;
    for (const int64_t kind : kinds_) {
      // Its jump would magnify a rounding to 11 bits.
      const bool jumps = kind == QUERN_ACTIVATION_THRESHOLDED_RELU && c_.arithmetic().half;
      alphas.push_back(jumps ? 0 : static_cast<float>(c_.Pick(1, 12)) / 8);
      betas.push_back(static_cast<float>(c_.Pick(1, 8)) / 8);
    }
    std::vector<Attribute> attributes = attributes_;
    attributes.insert(
        attributes.end(),
        {{"activation_kinds", kinds_}, {"activation_alpha", alphas}, {"activation_beta", betas}});
    const Shape& x = inputs[0].shape;
    return Add(cell_.composite, inputs, {x[0], x[1], directions_, hidden_},
               {directions_, x[1], hidden_}, attributes);
  }

  // ONNX's operator. Its first result becomes [steps, batch, channels], or batch first like x.
  std::vector<Value> Onnx(const Value& x, bool batch_first) {
    const int64_t steps = x.shape[batch_first ? 1 : 0], batch = x.shape[batch_first ? 0 : 1];
    const Shape state =
        batch_first ? Shape{batch, directions_, hidden_} : Shape{directions_, batch, hidden_};
    std::vector<Value> inputs = FirstInputs(x, 2);
    inputs.insert(inputs.end(), {Lengths(steps, batch), Maybe(state)});
    if (cell_.is_lstm())
      inputs.insert(inputs.end(), {Maybe(state), Maybe({directions_, 3 * hidden_})});

    std::vector<Attribute> attributes = attributes_;
    attributes.push_back({"layout", int64_t{batch_first}});
    const Shape y = batch_first ? Shape{batch, steps, directions_, hidden_}
                                : Shape{steps, directions_, batch, hidden_};
    std::vector<Value> results = Add(cell_.onnx, inputs, y, state, attributes);
    if (!batch_first) results[0] = Transpose(c_, results[0], {0, 2, 1, 3});
    results[0] = Reshape(c_, results[0], {x.shape[0], x.shape[1], directions_ * hidden_});
    return results;
  }

 private:
  Value Either(const Shape& shape, const Fill& fill = {}, int32_t type = QUERN_FLOAT32) {
    return c_.OneIn(3) ? c_.Input(shape, fill, type) : c_.Constant(shape, fill, type);
  }
  // For a shape that has the batch in it.
  Value BySequence(const Shape& shape, const Fill& fill = {}, int32_t type = QUERN_FLOAT32) {
    return c_.varies() ? c_.Input(shape, fill, type) : Either(shape, fill, type);
  }
  Value Maybe(const Shape& shape) { return c_.OneIn(3) ? Value() : Either(shape, {-0.5, 0.5}); }

  // x, w, r and the bias. The recurrent weights halve an error, so that old ones fade.
  std::vector<Value> FirstInputs(const Value& x, int64_t biases) {
    const int64_t rows = cell_.gates * hidden_;
    return {x,
            &cell_ == &kProjected
                ? Value()
                : Either({directions_, rows, x.channels()}, WeightFill(x.channels())),
            Either({directions_, rows, hidden_}, WeightFill(4 * hidden_)),
            Maybe({directions_, biases * rows})};
  }

  // Some are empty, and some are out of range.
  Value Lengths(int64_t steps, int64_t batch) {
    if (!c_.OneIn(3)) return {};
    const auto all = static_cast<double>(steps);
    return BySequence({batch}, {.low = -1, .high = all + 1, .specials = {0, all, all}},
                      QUERN_INT32);
  }

  std::vector<Value> Add(const char* op, const std::vector<Value>& inputs, const Shape& y,
                         const Shape& state, const std::vector<Attribute>& attributes) {
    // A step has one sum and three activations in a row. Its errors fade within a few more.
    constexpr int kStepsRemembered = 3;
    for (int step = 0; step < kStepsRemembered; ++step) {
      c_.AddSum(inputs[0].channels() + hidden_);
      c_.AddRoundings(3 * kTranscendentalRoundings, 0);
    }
    std::vector<Shape> shapes = {y, state};
    if (cell_.is_lstm()) shapes.push_back(state);
    return c_.Node(op, inputs, shapes, attributes);
  }

  Case& c_;
  const Cell& cell_;
  std::string direction_;
  int64_t directions_, hidden_;
  std::vector<Attribute> attributes_;
  std::vector<int64_t> kinds_;
};

void OutputAll(Case& c, const std::vector<Value>& results) {
  for (const Value& result : results) c.Output(result);
}

// `x` is [steps, batch, channels].
void OneLayer(Case& c, const Shape& x, int64_t hidden, std::optional<int64_t> activation = {}) {
  Layer layer(c, hidden);
  if (activation) layer.UseActivation(*activation);
  OutputAll(c, layer.Composite(layer.Inputs(c.Input(x))));
}

QUERN_CASES(Recurrent, Cells, 25, kCellCount) {
  const Shape x = {c.Pick(1, 7), c.Pick(1, 7), Extent(c, 40)};
  OneLayer(c, x, Extent(c, 70));
}

// Few steps, as some activations are not bounded.
QUERN_CASES(Recurrent, Activations, 2 * kActivationCount, 2) {
  const Shape x = {c.Pick(1, 3), c.Pick(1, 4), Extent(c, 20)};
  OneLayer(c, x, c.Pick(8, 40), (c.index() + QUERN_ACTIVATION_SOFTPLUS) % kActivationCount);
}

QUERN_CASES(Recurrent, LongSequences, kCellCount) {
  const Shape x = {c.Pick(40, 150), c.Pick(1, 3), Extent(c, 20)};
  OneLayer(c, x, Extent(c, 24));
}

QUERN_CASES(Recurrent, LargeLayers, 2 * kCellCount, 2) {
  const Shape x = {c.Pick(1, 6), c.Pick(1, 3), Extent(c, 300)};
  OneLayer(c, x, 100 + Extent(c, 230));
}

QUERN_CASES(Recurrent, LargeBatches, 2 * kCellCount, 2) {
  const Shape x = {c.Pick(2, 5), c.Pick(8, 160), Extent(c, 20)};
  OneLayer(c, x, 40 + Extent(c, 90));
}

QUERN_CASES(Recurrent, Varying, 2 * kCellCount, 2) {
  const int64_t steps = c.Free(2, 30);
  const Shape x = {steps, c.OneIn(3) ? 1 : c.Free(2, c.OneOf({9, 9, 60})), Extent(c, 20)};
  OneLayer(c, x, c.OneIn(4) ? 100 + Extent(c, 60) : Extent(c, 40));
}

// Two layers that differ only in their activations' parameters are not the same work.
QUERN_CASES(Recurrent, AlikeButForParameters, 3) {
  Layer layer(c, Extent(c, 20));
  layer.UseActivation(QUERN_ACTIVATION_SCALED_TANH);
  const std::vector<Value> inputs = layer.Inputs(c.Input({3, 2, 5}));
  for (int i = 0; i < 2; ++i) OutputAll(c, layer.Composite(inputs));
}

// As exporters write them: stacked, between views, and with some results unused.
QUERN_CASES(Recurrent, OnnxLayers, 3 * kCellCount, 2) {
  Value x = c.Input({c.Pick(1, 6), c.Pick(1, 6), 1 + Extent(c, 30)});
  if (c.OneIn(2)) x = Transpose(c, x, c.OneIn(3) ? Shape{2, 0, 1} : Shape{1, 0, 2});
  if (c.OneIn(3) && x.channels() > 1) x = Slice(c, x, 2, 1, x.channels() - 1);
  if (c.OneIn(3)) x = Slice(c, x, 0, x.shape[0] - 1, x.shape[0], -1);
  const bool batch_first = c.OneIn(2);
  for (int depth = 0; depth < 2; ++depth) {
    const std::vector<Value> results = Layer(c, Extent(c, 40)).Onnx(x, batch_first);
    x = results[0];
    if (c.OneIn(2)) c.Output(results.back());
    if (c.OneIn(4)) return c.Output(Activation(c, results[1]));
  }
  c.Output(Dense(c, Reshape(c, x, {x.shape[0] * x.shape[1], x.channels()}), Extent(c, 20)));
}

// A plugin that declines it gets it unrolled, so it has few steps.
QUERN_CASES(Recurrent, Projected, 12) {
  c.AllowGuards();
  const int64_t steps = c.Pick(1, 3), batch = c.OneIn(4) ? c.Free(2, 9) : c.OneOf({1, 2, 7, 50});
  Layer layer(c, c.OneIn(4) ? c.Pick(130, 200) : Extent(c, 40), kProjected);
  const int64_t channels = layer.projected_channels();
  const Value x = c.OneIn(3) ? Transpose(c, c.Input({batch, steps, channels}), {1, 0, 2})
                             : c.Input({steps, batch, channels});
  for (const Value& y : layer.Composite(layer.Inputs(x))) c.Output(y);
}

}  // namespace
}  // namespace quern::conformance
