// Between bytes and bytes, a file dequantises, adds, clips and divides by the next scale. All of
// that is one linear form of whole numbers,
//
//   Quantize(clamp(a * A + b * B + C, low, high), zero)
//
// where a and b are bytes, pools of bytes or the sums of an integer product. This finds the form
// behind each Quantize, in float64, and writes it in the fewest nodes: a layer has one Mul, as its
// bias joins the sums; a bound that saturation covers is dropped; bytes that come out as they went
// in are only passed on; and a Concat joins parts that are requantised where they are made.
//
// Only a tie can round another way. What is quantised from other numbers keeps its division.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

// Files have two terms, four nodes deep. The limits keep the search short in any other graph.
constexpr size_t kMostTerms = 4;
constexpr int kMostNodesDeep = 8;

// Zero points are multiplied out into C, which then cancels much of the terms. Up to this size,
// float32 loses less than a thousandth of a level to that.
constexpr double kMostOffset = 4096;

// An int32 bias comes here through a few roundings of float32, which this covers.
constexpr double kBiasError = 0x1p-21;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// One for all channels, or one for each.
using Numbers = std::vector<double>;

Numbers Combined(const Numbers& a, const Numbers& b,
                 const std::function<double(double, double)>& function) {
  Numbers result(std::max(a.size(), b.size()));
  for (size_t i = 0; i < result.size(); ++i) result[i] = function(a[i % a.size()], b[i % b.size()]);
  return result;
}

Numbers Times(const Numbers& a, const Numbers& b) { return Combined(a, b, std::multiplies()); }

bool AreAll(const Numbers& numbers, float value) {
  return std::ranges::all_of(numbers, [&](double x) { return static_cast<float>(x) == value; });
}

// clamp(value * factor, low, high)
struct Clipped {
  ValueId value;
  double factor = 1, low = -kInfinity, high = kInfinity;
  bool is_shared = false;  // Whether others read what lies on the way to it.
};

// Goes back past positive scalar factors and bounds.
Clipped PastBounds(const Editor& editor, Clipped x) {
  for (int depth = 0; depth < kMostNodesDeep; ++depth) {
    const Node* node = editor.Producer(x.value);
    if (node == nullptr) break;
    const std::optional<WithConstant> operands = SplitOffConstant(editor, *node);
    const bool is_relu = node->op == QUERN_OP_RELU;
    const std::optional<float> number = is_relu    ? 0
                                        : operands ? editor.Scalar(operands->constant)
                                                   : std::nullopt;
    if (!number || std::isnan(*number)) break;
    const bool divides = node->op == QUERN_OP_DIV && !operands->constant_first;
    if (is_relu || node->op == QUERN_OP_MAX || node->op == QUERN_OP_MIN) {
      (node->op == QUERN_OP_MIN ? x.high : x.low) = std::clamp(*number * x.factor, x.low, x.high);
    } else if ((divides || node->op == QUERN_OP_MUL) && *number > 0 && std::isnormal(*number)) {
      x.factor = divides ? x.factor / *number : x.factor * *number;
    } else {
      break;
    }
    x.is_shared |= editor.OnlyReader(x.value) == nullptr;
    x.value = is_relu ? node->inputs[0] : operands->variable;
  }
  return x;
}

// The bytes that a value is the cast of, or kNoValue.
ValueId BytesOf(const Editor& editor, ValueId value) {
  const Node* cast = editor.Producer(value, QUERN_OP_CAST);
  const Type type = cast != nullptr ? editor.type(cast->inputs[0]).element : Type::kUnknown;
  return type == Type::kUint8 || type == Type::kInt8 ? cast->inputs[0] : kNoValue;
}

bool IsPoolOfBytes(const Editor& editor, const Node& node) {
  return (FamilyOf(node.op) == Family::kPool || node.op == QUERN_OP_REDUCE_MEAN) &&
         BytesOf(editor, node.inputs[0]) != kNoValue;
}

class LinearForm {
 public:
  static std::optional<LinearForm> Of(Editor& editor, const Clipped& x) {
    LinearForm form(editor, x);
    if (!form.Collect(x.value, {x.factor}, x.is_shared, 0) || !form.IsTame()) return std::nullopt;
    return form;
  }

  // In place of `quantize`, whose zero point is `zero`.
  ValueId Quantised(const Node& quantize, float zero);

 private:
  struct Term {
    ValueId value;
    Numbers factors;
    ValueId bytes = kNoValue;       // If it is their cast.
    const Node* product = nullptr;  // If it is one's sums.
  };

  LinearForm(Editor& editor, const Clipped& bounds) : editor_(editor), bounds_(bounds) {}

  bool Collect(ValueId value, const Numbers& factors, bool is_shared, int depth);
  bool CollectMoved(const View& view, const Numbers& factors, int depth);
  bool IsTame() const;
  void MoveOffsetsIntoSums();
  ValueId Apply(std::string_view op, ValueId x, const Numbers& numbers);

  Editor& editor_;
  Clipped bounds_;
  std::vector<Term> terms_;
  Numbers offsets_ = {0};
};

// Adds value * factors to the form, unless the value is not linear in whole numbers.
bool LinearForm::Collect(ValueId value, const Numbers& factors, bool is_shared, int depth) {
  const Node* node = editor_.Producer(value);
  if (node == nullptr || depth == kMostNodesDeep || terms_.size() == kMostTerms) return false;
  is_shared |= editor_.OnlyReader(value) == nullptr;
  if (BytesOf(editor_, value) != kNoValue || IsPoolOfBytes(editor_, *node)) {
    terms_.push_back({value, factors, BytesOf(editor_, value)});
    return true;
  }
  if (IsIntegerProduct(*node)) {
    terms_.push_back({value, factors, kNoValue, node});
    return !is_shared;  // Or the bare sums would have to be stored for the others.
  }
  if (const View view = LookThroughMovements(editor_, value); view.source != value) {
    return CollectMoved(view, factors, depth);
  }

  const auto collect = [&](ValueId input, const Numbers& times) {
    return Collect(input, times, is_shared, depth + 1);
  };
  const bool adds = node->op == QUERN_OP_ADD || node->op == QUERN_OP_SUB;
  const Numbers of_second = node->op == QUERN_OP_SUB ? Times(factors, {-1}) : factors;
  const std::optional<WithConstant> operands = SplitOffConstant(editor_, *node);
  if (!operands) {
    return adds && collect(node->inputs[0], factors) && collect(node->inputs[1], of_second);
  }
  const auto floats =
      IsByChannel(editor_, *node) ? editor_.Floats(operands->constant) : std::nullopt;
  if (!floats) return false;
  const Numbers numbers(floats->begin(), floats->end());
  const bool first = operands->constant_first;
  if (adds) {
    offsets_ = Combined(offsets_, Times(numbers, first ? factors : of_second), std::plus());
    return collect(operands->variable, first ? of_second : factors);
  }
  if (node->op == QUERN_OP_MUL) return collect(operands->variable, Times(factors, numbers));
  return node->op == QUERN_OP_DIV && !first &&
         collect(operands->variable, Combined(factors, numbers, std::divides()));
}

// Where dequantised numbers are moved, their bytes are moved instead.
bool LinearForm::CollectMoved(const View& view, const Numbers& factors, int depth) {
  LinearForm before(editor_, bounds_);
  if (!before.Collect(view.source, {1}, true, depth + 1) || before.terms_.size() != 1) return false;
  const Term& term = before.terms_[0];
  if (term.bytes == kNoValue || term.factors.size() != 1 || before.offsets_.size() != 1)
    return false;
  const ValueId bytes = Materialise(editor_, {term.bytes, view.map, view.shape});
  terms_.push_back({AddElementwise(editor_, QUERN_OP_CAST, {bytes}, Type::kFloat32),
                    Times(factors, term.factors), bytes});
  offsets_ = Combined(offsets_, Times(factors, before.offsets_), std::plus());
  return true;
}

bool LinearForm::IsTame() const {
  const auto are_within = [](const Numbers& numbers, double most) {
    return std::ranges::all_of(numbers, [&](double x) { return std::abs(x) <= most; });
  };
  // Whatever is multiplied is below 2^31, so with such factors no sum is infinite.
  constexpr double kMostFactor = 0x1p64;
  return std::ranges::all_of(terms_, [&](const Term& term) {
    return are_within(term.factors, kMostFactor) &&
           are_within(offsets_, term.product != nullptr ? kMostFactor : kMostOffset);
  });
}

// A QDQ file's bias is an int32 of the sums' own scale, which a kernel adds for nothing.
void LinearForm::MoveOffsetsIntoSums() {
  Term& term = terms_[0];
  if (terms_.size() > 1 || term.product == nullptr || AreAll(offsets_, 0) ||
      term.product->input(kIntegerBias) != kNoValue) {
    return;
  }
  const ValueType& type = editor_.type(term.value);
  const int64_t channels = type.shape.back();
  const int64_t depth = editor_.type(term.product->inputs[1]).count() / channels;
  const double room = std::numeric_limits<int32_t>::max() - 255.0 * 255 * depth;
  const Numbers levels = Combined(offsets_, term.factors, std::divides());
  std::vector<int32_t> bias(channels);
  for (size_t i = 0; i < bias.size(); ++i) {
    const double level = levels[i % levels.size()], whole = std::round(level);
    if (!(std::abs(whole) < room && std::abs(level - whole) <= kBiasError * std::abs(whole)))
      return;
    bias[i] = static_cast<int32_t>(whole);
  }
  std::vector<ValueId> inputs = term.product->inputs;
  inputs.resize(kIntegerBias + 1, kNoValue);
  inputs[kIntegerBias] = editor_.AddConstant({Type::kInt32, {channels}}, bias.data());
  const ValueId sums =
      editor_.AddComposite(term.product->op, inputs, term.product->attributes, type);
  if (sums == kNoValue) return;
  term.value = sums;
  offsets_ = {0};
}

ValueId LinearForm::Apply(std::string_view op, ValueId x, const Numbers& numbers) {
  std::vector<float> rounded(numbers.begin(), numbers.end());
  if (AreAll(numbers, rounded[0])) rounded.resize(1);
  Shape shape(editor_.type(x).rank(), 1);
  if (!shape.empty()) shape.back() = std::ssize(rounded);
  const ValueId constant = editor_.AddConstant({Type::kFloat32, shape}, rounded.data());
  return AddElementwise(editor_, op, {x, constant}, Type::kFloat32);
}

ValueId LinearForm::Quantised(const Node& quantize, float zero) {
  const Type type = editor_.type(quantize.outputs[0]).element;
  const double least = type == Type::kInt8 ? -128 : 0, greatest = least + 255;
  const bool has_low = std::nearbyint(bounds_.low) + zero > least;
  const bool has_high = std::nearbyint(bounds_.high) + zero < greatest;
  const ValueId bytes = terms_[0].bytes;
  if (terms_.size() == 1 && bytes != kNoValue && editor_.type(bytes).element == type &&
      AreAll(terms_[0].factors, 1) && AreAll(offsets_, -zero) && !has_low && !has_high) {
    return bytes;
  }

  // The nodes take the product's name, since they run with it.
  const auto layer = std::ranges::find_if(terms_, &Term::product);
  if (layer != terms_.end()) editor_.StandIn(*layer->product);
  MoveOffsetsIntoSums();

  // With the offset first, each term is one fused multiply-add.
  ValueId x = kNoValue;
  for (const Term& each : terms_) {
    const ValueId term =
        AreAll(each.factors, 1) ? each.value : Apply(QUERN_OP_MUL, each.value, each.factors);
    x = x != kNoValue         ? AddElementwise(editor_, QUERN_OP_ADD, {term, x}, Type::kFloat32)
        : AreAll(offsets_, 0) ? term
                              : Apply(QUERN_OP_ADD, term, offsets_);
  }
  if (has_low) x = Apply(QUERN_OP_MAX, x, {bounds_.low});
  if (has_high) x = Apply(QUERN_OP_MIN, x, {bounds_.high});
  editor_.StandIn(quantize);
  return AddElementwise(editor_, quantize.op, {x, quantize.inputs[1]}, type);
}

void RequantiseNode(Editor& editor, const Node& node, float zero) {
  const Clipped whole = PastBounds(editor, {node.inputs[0]});
  const Node* concat = editor.Producer(whole.value, QUERN_OP_CONCAT);
  if (concat != nullptr && (whole.is_shared || editor.OnlyReader(whole.value) == nullptr)) return;

  editor.StandIn(node);
  std::vector<LinearForm> forms;
  for (const ValueId value : concat != nullptr ? concat->inputs : std::vector{whole.value}) {
    Clipped part = whole;
    part.value = value;
    std::optional<LinearForm> form = LinearForm::Of(editor, PastBounds(editor, part));
    if (!form) return;
    forms.push_back(*std::move(form));
  }
  std::vector<ValueId> parts;
  parts.reserve(forms.size());
  for (LinearForm& form : forms) parts.push_back(form.Quantised(node, zero));
  const ValueId output = node.outputs[0];
  if (concat == nullptr) return editor.Replace(output, parts[0]);
  editor.StandIn(*concat);
  editor.Replace(output, editor.Add(concat->op, parts, concat->attributes, editor.type(output)));
}

}  // namespace

void Requantise(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (node.op != QUERN_OP_QUANTIZE) continue;
    if (const auto zero = editor.Scalar(node.inputs[1])) RequantiseNode(editor, node, *zero);
  }
}

}  // namespace quern::passes
