#include "plugins/common/recurrence.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "quern/composites.h"

namespace quern {
namespace {

// Appends terms to an expression. Each call returns its term's place.
class Terms {
 public:
  explicit Terms(Expression& expression) : terms_(expression.terms) {}

  int operator()(Function function, int a, int b = 0, int c = 0) {
    return Add({function, {a, b, c}});
  }
  int Literal(float value) { return Add({.function = Function::kLiteral, .literal = value}); }
  int With(Function function, int x, float literal) {
    return (*this)(function, x, Literal(literal));
  }

 private:
  int Add(Term term) {
    terms_.push_back(term);
    return static_cast<int>(terms_.size()) - 1;
  }

  std::vector<Term>& terms_;
};

// max(x, 0) + log(1 + y), where y = exp(-|x|). Adding 1 loses most digits of a y below 0.01, so
// there the series y - y^2 / 2 + y^3 / 3 takes over.
int Softplus(Terms& term, int x) {
  using enum Function;
  const int y = term(kExp, term(kNeg, term(kAbs, x)));
  const int inner = term(kMul, y, term.With(kAdd, term.With(kMul, y, 1.F / 3), -0.5F));
  const int series = term(kMul, y, term.With(kAdd, inner, 1));
  const int logarithm = term(kLog, term.With(kAdd, y, 1));
  const int tail = term(kWhere, term.With(kLess, y, 0.01F), series, logarithm);
  return term(kAdd, term(kRelu, x), tail);
}

int Activate(Terms& term, uint32_t kind, float alpha, float beta, int x) {
  using enum Function;
  const auto affine = [&] { return term.With(kAdd, term.With(kMul, x, alpha), beta); };
  switch (kind) {
    case QUERN_ACTIVATION_SIGMOID:
      return term(kSigmoid, x);
    case QUERN_ACTIVATION_TANH:
      return term(kTanh, x);
    case QUERN_ACTIVATION_RELU:
      return term(kRelu, x);
    case QUERN_ACTIVATION_SOFTSIGN:
      return term(kDiv, x, term.With(kAdd, term(kAbs, x), 1));
    case QUERN_ACTIVATION_SOFTPLUS:
      return Softplus(term, x);
    case QUERN_ACTIVATION_LEAKY_RELU:
      return term.With(kPRelu, x, alpha);
    case QUERN_ACTIVATION_ELU: {
      const int negative = term.With(kAdd, term(kExp, term.With(kMin, x, 0)), -1);
      const int scaled = term.With(kMul, negative, alpha);
      return term(kAdd, term(kRelu, x), scaled);
    }
    case QUERN_ACTIVATION_THRESHOLDED_RELU: {
      const int above = term(kLess, term.Literal(alpha), x);
      return term(kWhere, above, x, term.Literal(0));
    }
    case QUERN_ACTIVATION_AFFINE:
      return affine();
    case QUERN_ACTIVATION_HARD_SIGMOID:
      return term.With(kMin, term(kRelu, affine()), 1);
    default:
      return term.With(kMul, term(kTanh, term.With(kMul, x, beta)), alpha);
  }
}

Recurrence::Cell CellOf(const Node& node) {
  if (node.op == QUERN_OP_RNN) return Recurrence::kRnn;
  if (node.op == QUERN_OP_GRU) {
    return node.attributes.Int("linear_before_reset") != 0 ? Recurrence::kLinearGru
                                                           : Recurrence::kGru;
  }
  return node.attributes.Int("input_forget") != 0 ? Recurrence::kCoupledLstm : Recurrence::kLstm;
}

}  // namespace

Expression Activation::ToExpression() const {
  Expression expression = Expression::Identity();
  Terms term(expression);
  int x = 0;
  if (const auto clip = std::bit_cast<float>(clip_bits); clip > 0) {
    x = term.With(Function::kMin, term.With(Function::kMax, x, -clip), clip);
  }
  Activate(term, kind, std::bit_cast<float>(alpha_bits), std::bit_cast<float>(beta_bits), x);
  return expression;
}

bool IsRecurrent(const Node& node) {
  return node.op == QUERN_OP_RNN || node.op == QUERN_OP_GRU || node.op == QUERN_OP_LSTM ||
         node.op == QUERN_OP_PROJECTED_LSTM;
}

std::string RecurrenceDeclineReason(const Graph& graph, const Node& node) {
  if (const Type type = graph.type(node.inputs[Recurrence::kX]).element; type != Type::kFloat32) {
    return absl::StrCat("there is no recurrent kernel for ", TypeName(type));
  }
  for (const int64_t kind : node.attributes.Ints("activation_kinds")) {
    if (kind < 0 || kind > QUERN_ACTIVATION_SCALED_TANH) {
      return absl::StrCat("the activation ", kind, " is unknown");
    }
  }
  return "";
}

Recurrence ExampleOfRecurrence(const Graph& graph, const Node& node) {
  const Attributes& attributes = node.attributes;
  const Extents& x = graph.shape(node.inputs[Recurrence::kX]);
  const Shape& r = graph.shape(node.inputs[Recurrence::kR]);
  Recurrence layer = {.cell = CellOf(node),
                      .steps = x[0].hint(),
                      .batch = x[1].hint(),
                      .input_size = node.inputs[Recurrence::kW] != kNoValue ? int64_t{x[2]} : 0,
                      .hidden_size = r[2],
                      .directions = r[0],
                      .reverse = attributes.Text("direction") == "reverse"};
  const Shape& kinds = attributes.Ints("activation_kinds");
  const size_t each = kinds.size() / layer.directions;
  for (size_t i = 0; i < kinds.size(); ++i) {
    const bool is_clipped = i % each < 2;
    layer.activations[i / each][i % each] = {
        static_cast<uint32_t>(kinds[i]),
        std::bit_cast<uint32_t>(attributes.Floats("activation_alpha")[i]),
        std::bit_cast<uint32_t>(attributes.Floats("activation_beta")[i]),
        std::bit_cast<uint32_t>(is_clipped ? attributes.Float("clip") : 0.F)};
  }
  return layer;
}

}  // namespace quern
