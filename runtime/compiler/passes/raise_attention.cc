// Exporters spell attention out as a product, arithmetic on the scores, a softmax and a second
// product. This finds that chain from its softmax, in both directions, and puts the composite in
// its place. Reshapes may lie anywhere in the chain, as exporters move heads in and out of the
// batch, so each operand is taken as a strided map into the flat scores and given axes last.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/ir/symbols.h"
#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/composites/attention.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

constexpr int kMaxChain = 12;  // Nodes between a product and the softmax.

// A node on the way to the softmax, and which of its inputs is the scores.
struct Link {
  const Node* node;
  size_t scores;
};

// The chain that makes `value`, from the product on. Empty if there is none.
std::vector<Link> ChainTo(const Editor& editor, ValueId value, int room = kMaxChain) {
  const Node* node = editor.Producer(value);
  if (node == nullptr || room == 0 || editor.OnlyReader(value) == nullptr) return {};
  if (node->op == QUERN_OP_MAT_MUL) return {{node, 0}};
  if (node->op != QUERN_OP_RESHAPE && FamilyOf(node->op) != Family::kElementwise) return {};
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    const ValueId input = node->inputs[i];
    if (editor.type(input).count() != editor.type(value).count() ||
        std::ranges::count(node->inputs, input) != 1) {
      continue;
    }
    std::vector<Link> chain = ChainTo(editor, input, room - 1);
    if (chain.empty()) continue;
    chain.push_back({node, i});
    return chain;
  }
  return {};
}

// What reads the softmax's weights.
struct Ending {
  const Node* product = nullptr;
  bool zero_empty_rows = false;
};

// PyTorch replaces NaN weights by 0, for the queries that see no key. The composite does so for
// those alone, so NaN among the inputs stays NaN, as it does in PyTorch itself.
const Node* ZeroingOfNan(const Editor& editor, ValueId weights) {
  const std::vector<int>& readers = editor.uses().readers[weights];
  if (readers.size() != 2 || editor.uses().is_output[weights]) return nullptr;
  const Node& test = editor.graph().nodes[readers[0]];
  const Node& where = editor.graph().nodes[readers[1]];
  const bool matches = test.op == QUERN_OP_IS_NAN &&
                       editor.OnlyReader(test.outputs[0], QUERN_OP_WHERE) == &where &&
                       where.inputs[2] == weights && editor.Scalar(where.inputs[1]) == 0.0F;
  return matches ? &where : nullptr;
}

Ending EndingOf(const Editor& editor, ValueId weights) {
  Ending ending;
  if (const Node* zeroing = ZeroingOfNan(editor, weights)) {
    ending.zero_empty_rows = true;
    weights = zeroing->outputs[0];
  }
  while (const Node* reshape = editor.OnlyReader(weights, QUERN_OP_RESHAPE)) {
    weights = reshape->outputs[0];
  }
  const Node* product = editor.OnlyReader(weights, QUERN_OP_MAT_MUL);
  if (product != nullptr && product->inputs[1] != weights) ending.product = product;
  return ending;
}

// A value after further movements. It is a view of what lies before its own movements where strides
// can say that, so that what those only repeat can be found.
View Moved(Editor& editor, ValueId value, const StridedMap& movement, Extents shape) {
  const View through = LookThroughMovements(editor, value);
  const std::optional<StridedMap> map = through.map.Then(movement);
  return {map ? through.source : value, map.value_or(movement), std::move(shape)};
}

// How many neighbouring heads repeat the same keys or values.
Extent SharingOf(const View& view) {
  const auto axes = view.map.ByAxis(view.shape);
  if (!axes || (*axes)[1].empty() || (*axes)[1].back().stride != 0) return 1;
  return (*axes)[1].back().extent;
}

View WithoutSharedHeads(View view) {
  std::vector<StridedMap::Loops> axes = *view.map.ByAxis(view.shape);
  view.shape[1] /= axes[1].back().extent;
  axes[1].pop_back();
  StridedMap::Loops loops;
  for (const StridedMap::Loops& axis : axes) loops.insert(loops.end(), axis.begin(), axis.end());
  view.map = {loops, view.map.offset()};
  return view;
}

// Turns the arithmetic on the scores, node by node, into the composite's inputs and attributes.
class Scoring {
 public:
  Scoring(Editor& editor, Extents scores) : editor_(editor), scores_(std::move(scores)) {}

  // False if the composite cannot say it.
  bool Take(const Link& link) {
    const Node& node = *link.node;
    if (node.op == QUERN_OP_RESHAPE) return true;
    if (node.op == QUERN_OP_TANH) return IsOnlyScaled() && !std::exchange(awaits_cap_, true);
    if (node.inputs.size() == 2) {
      const ValueId other = node.inputs[1 - link.scores];
      if (node.op == QUERN_OP_ADD) return !awaits_cap_ && AddBias(Spread(other, node));
      const std::optional<float> number = editor_.Scalar(other);
      if (number && node.op == QUERN_OP_MUL) return Scale(*number);
      if (number && node.op == QUERN_OP_DIV && link.scores == 0) return Scale(1.0 / *number);
    }
    if (node.op != QUERN_OP_WHERE || link.scores == 0 || awaits_cap_) return false;
    const std::optional<float> fill = editor_.Scalar(node.inputs[3 - link.scores]);
    if (!fill || !MoveMaskIntoBias()) return false;
    fill_ = *fill;
    mask_ = Spread(node.inputs[0], node);
    if (link.scores == 2) mask_ = AddElementwise(editor_, QUERN_OP_NOT, {mask_}, Type::kBool);
    return true;
  }

  bool is_complete() const { return !awaits_cap_; }
  ValueId bias() const { return bias_; }
  ValueId mask() const { return mask_; }
  Attributes attributes(bool zero_empty_rows) const {
    return {{"scale", static_cast<float>(scale_)},
            {"softcap", softcap_},
            {"fill", fill_},
            {"lower", -kFarthestDiagonal},
            {"upper", kFarthestDiagonal},
            {"zero_empty_rows", int64_t{zero_empty_rows}}};
  }

 private:
  bool IsOnlyScaled() const { return softcap_ == 0 && bias_ == kNoValue && mask_ == kNoValue; }

  // After a tanh, the factor is the cap: c tanh(s) = c tanh(c s / c).
  bool Scale(double factor) {
    if (!IsOnlyScaled() || !std::isnormal(static_cast<float>(scale_ * factor))) return false;
    scale_ *= factor;
    if (!std::exchange(awaits_cap_, false)) return true;
    softcap_ = static_cast<float>(factor);
    return factor > 0;
  }

  bool AddBias(ValueId term) {
    if (!MoveMaskIntoBias()) return false;
    Accumulate(term);
    return true;
  }

  void Accumulate(ValueId term) {
    bias_ = bias_ == kNoValue
                ? term
                : AddElementwise(editor_, QUERN_OP_ADD, {bias_, term}, Type::kFloat32);
  }

  // The composite masks last, so a mask that more follows has to become a part of the bias.
  bool MoveMaskIntoBias() {
    if (mask_ == kNoValue) return true;
    if (!(fill_ <= -kAbsorbing)) return false;
    const auto number = [&](float value) {
      return editor_.AddConstant({Type::kFloat32, {1, 1, 1, 1}}, &value);
    };
    const ValueId kept = bias_ == kNoValue ? number(0) : bias_;
    bias_ = AddElementwise(editor_, QUERN_OP_WHERE,
                           {std::exchange(mask_, kNoValue), kept, number(fill_)}, Type::kFloat32);
    return true;
  }

  // An input of an elementwise node, with the scores' four axes.
  ValueId Spread(ValueId input, const Node& node) {
    const auto broadcast =
        StridedMap::Broadcast(editor_.shape(input), editor_.shape(node.outputs[0]));
    return Materialise(editor_, WithoutRepeats(Moved(editor_, input, broadcast, scores_)));
  }

  Editor& editor_;
  const Extents scores_;
  double scale_ = 1;
  float softcap_ = 0, fill_ = -std::numeric_limits<float>::infinity();
  bool awaits_cap_ = false;
  ValueId bias_ = kNoValue, mask_ = kNoValue;
};

// {batch, heads, queries, keys}. The heads are those of the chain's value with the most axes, at
// which masks and biases are added. Whatever varies in their number belongs to the batch.
Extents ScoresShape(const Editor& editor, std::span<const Link> chain) {
  const Extents& product = editor.shape(chain[0].node->outputs[0]);
  const Extents matrix = product.Part(product.size() - 2);
  Extent heads = 1;
  size_t rank = 2;
  for (const Link& link : chain) {
    const Extents& shape = editor.shape(link.node->outputs[0]);
    if (shape.size() <= rank || shape.Part(shape.size() - 2) != matrix) continue;
    rank = shape.size();
    heads = PolynomialOf(shape[rank - 3]).Content();
  }
  return {Product(product) / Product(matrix) / heads, heads, matrix[0], matrix[1]};
}

// An input of a product, with a matrix for each of the scores'.
View MatricesOf(Editor& editor, const Node& product, size_t index, const Extents& scores,
                bool transposed = false) {
  const Extents& own = editor.shape(product.inputs[index]);
  const size_t rows = own.size() - 2, columns = own.size() - 1;
  Extents shape = editor.shape(product.outputs[0]), strides = DenseStrides(own);
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (axis >= rows) shape[axis] = own[axis];
    if (own[axis] == 1) strides[axis] = 0;
  }
  if (transposed) {
    std::swap(shape[rows], shape[columns]);
    std::swap(strides[rows], strides[columns]);
  }
  return Moved(editor, product.inputs[index], {shape, strides},
               {scores[0], scores[1], shape[rows], shape[columns]});
}

// Whether a product has elements to multiply, and no weights that are better packed once.
bool MultipliesActivations(const Editor& editor, const Node& product) {
  return editor.type(product.inputs[1]).count() != 0 && !HasConstantWeights(editor, product);
}

void Raise(Editor& editor, const Node& softmax) {
  const ValueType& type = editor.type(softmax.outputs[0]);
  if (type.element != Type::kFloat32 || softmax.attributes.Ints("axes") != Shape{type.rank() - 1}) {
    return;
  }
  const auto [last, zero_empty_rows] = EndingOf(editor, softmax.outputs[0]);
  const std::vector<Link> chain = ChainTo(editor, softmax.inputs[0]);
  if (last == nullptr || chain.empty()) return;
  const Node& first = *chain[0].node;
  if (!MultipliesActivations(editor, first) || !MultipliesActivations(editor, *last)) return;

  editor.StandIn(*last);
  const Extents scores = ScoresShape(editor, chain);
  const Extents& given = editor.shape(last->outputs[0]);
  const ValueType result = {Type::kFloat32, {scores[0], scores[1], scores[2], given.back()}};
  if (type.shape.back() != scores[3] || editor.shape(last->inputs[0]).back() != scores[3] ||
      given[given.size() - 2] != scores[2] || Product(given) != result.count()) {
    return;
  }

  Scoring scoring(editor, scores);
  for (const Link& link : std::span(chain).subspan(1)) {
    if (!scoring.Take(link)) return;
  }
  if (!scoring.is_complete()) return;

  View keys = MatricesOf(editor, first, 1, scores, /*transposed=*/true);
  View values = MatricesOf(editor, *last, 1, scores);
  if (SharingOf(keys) != 1 && SharingOf(keys) == SharingOf(values)) {
    keys = WithoutSharedHeads(keys);
    values = WithoutSharedHeads(values);
  }
  const ValueId attention = editor.AddComposite(
      QUERN_OP_ATTENTION,
      {Materialise(editor, MatricesOf(editor, first, 0, scores)), Materialise(editor, keys),
       Materialise(editor, values), scoring.bias(), scoring.mask(), kNoValue},
      scoring.attributes(zero_empty_rows), result);
  if (attention != kNoValue) editor.Replace(last->outputs[0], editor.Reshape(attention, given));
}

}  // namespace

void RaiseAttention(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (node.op == QUERN_OP_SOFTMAX) Raise(editor, node);
  }
}

}  // namespace quern::passes
