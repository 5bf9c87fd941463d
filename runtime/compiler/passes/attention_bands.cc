// A causal or sliding-window mask shows each query a band of diagonals. Said by the composite's
// attributes instead, it takes no memory, and plugins skip the keys outside of it.

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/composites/attention.h"
#include "runtime/compiler/lower/builder.h"
#include "runtime/compiler/passes/diagonals.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"

namespace quern::passes {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

// A key whose score lies so far below another's has no weight. But where a query has no other, it
// weighs such keys evenly, which a band cannot say; and any other mask might leave it no other.
constexpr float kAsGoodAsHidden = -1e9F;

constexpr int kMaxDepth = 8;  // Of the sums and conjunctions that masks are joined by.

// Takes the bands out of one node's bias and mask. What is left of a value is kNoValue if nothing
// is, and the value itself if all is.
class BandExtractor {
 public:
  BandExtractor(Editor& editor, DiagonalFinder& finder, const Node& node)
      : editor_(editor),
        finder_(finder),
        node_(node),
        queries_(editor.shape(node.inputs[kQueries])[2]),
        keys_(editor.shape(node.inputs[kKeys])[2]),
        lower_(node.attributes.Int("lower")),
        upper_(node.attributes.Int("upper")) {}

  void Run() {
    if (queries_ == 1 || keys_ == 1 || node_.input(kShift) != kNoValue) return;
    editor_.StandIn(node_);
    std::vector<ValueId> inputs = node_.inputs;
    inputs.resize(kAttentionInputCount, kNoValue);
    ValueId& bias = inputs[kBias];
    ValueId& mask = inputs[kMask];
    const float fill = node_.attributes.Float("fill");
    const bool is_alone = bias == kNoValue || mask == kNoValue;
    // A finite fill would bring back the keys that the bias has hidden.
    if (bias != kNoValue && (mask == kNoValue || fill == kHidden))
      bias = RestOfBias(bias, is_alone);
    if (mask != kNoValue) mask = RestOfMask(mask, fill, is_alone);
    if (bias == node_.input(kBias) && mask == node_.input(kMask)) return;

    for (ValueId* rest : {&bias, &mask}) {
      if (*rest != kNoValue) *rest = WithFourAxes(*rest);
    }
    Attributes attributes = node_.attributes;
    const ValueId banded =
        editor_.AddComposite(node_.op, inputs, attributes.Set("lower", lower_).Set("upper", upper_),
                             editor_.type(node_.outputs[0]));
    if (banded != kNoValue) editor_.Replace(node_.outputs[0], banded);
  }

 private:
  ValueId RestOfBias(ValueId bias, bool is_alone, int depth = 0) {
    if (TakeBand(finder_.Find(bias, queries_, keys_), is_alone)) return kNoValue;
    const Node* node = depth < kMaxDepth ? ProducerOf(bias) : nullptr;
    if (node != nullptr && node->op == QUERN_OP_ADD) {
      return Rejoined(bias, *node, RestOfBias(node->inputs[0], false, depth + 1),
                      RestOfBias(node->inputs[1], false, depth + 1));
    }
    if (node == nullptr || node->op != QUERN_OP_WHERE || editor_.Scalar(node->inputs[1]) != 0.0F ||
        editor_.Scalar(node->inputs[2]) != kHidden) {
      return bias;
    }
    const ValueId rest = RestOfMask(node->inputs[0], kHidden, false, depth + 1);
    if (rest == node->inputs[0]) return bias;
    return rest == kNoValue ? rest : Again(*node, {rest, node->inputs[1], node->inputs[2]});
  }

  ValueId RestOfMask(ValueId mask, float fill, bool is_alone, int depth = 0) {
    if (const std::optional<Value> shown = finder_.Find(mask, queries_, keys_)) {
      const auto number = [](float value) {
        return Value{"", {Type::kFloat32, {1}}, MakeConstant(&value, sizeof(value))};
      };
      const StatusOr<Value> bias = Fold(QUERN_OP_WHERE, {*shown, number(0), number(fill)});
      if (fill <= kAsGoodAsHidden && bias.ok() && TakeBand(*bias, is_alone)) return kNoValue;
    }
    const Node* node = depth < kMaxDepth ? ProducerOf(mask) : nullptr;
    if (node == nullptr || node->op != QUERN_OP_AND) return mask;
    return Rejoined(mask, *node, RestOfMask(node->inputs[0], fill, false, depth + 1),
                    RestOfMask(node->inputs[1], fill, false, depth + 1));
  }

  // Narrows the band, if these diagonals of a bias are 0 within one and hide all else.
  bool TakeBand(const std::optional<Value>& diagonals, bool is_alone) {
    if (!diagonals || diagonals->type.element != Type::kFloat32) return false;
    const StatusOr<std::vector<float>> read = diagonals->constant->ReadAs<float>();
    if (!read.ok()) return false;
    if (read->size() == 1) return read->front() == 0;

    const auto first = std::ranges::find(*read, 0.0F);
    const auto end = std::find_if(first, read->end(), [](float bias) { return bias != 0; });
    const int64_t lower = std::max(lower_, first - read->begin() + 1 - queries_);
    const int64_t upper = std::min(upper_, end - read->begin() - queries_);
    const bool each_query_sees_a_key = lower <= upper && upper >= 0 && lower <= keys_ - queries_;
    const float highest = is_alone && each_query_sees_a_key ? kAsGoodAsHidden : kHidden;
    const auto hides = [&](float bias) { return bias <= highest; };
    if (!std::all_of(read->begin(), first, hides) || !std::all_of(end, read->end(), hides)) {
      return false;
    }
    lower_ = lower;
    upper_ = upper;
    return true;
  }

  const Node* ProducerOf(ValueId value) const {
    const ValueId source = WithoutBroadcast(editor_, value);
    return editor_.type(source).rank() <= 4 ? editor_.Producer(source) : nullptr;
  }

  // What is left of `whole`, which `node` makes, when `a` and `b` are left of its two inputs.
  ValueId Rejoined(ValueId whole, const Node& node, ValueId a, ValueId b) {
    if (a == node.inputs[0] && b == node.inputs[1]) return whole;
    if (a == kNoValue || b == kNoValue) return a == kNoValue ? b : a;
    return Again(node, {a, b});
  }

  ValueId Again(const Node& node, std::vector<ValueId> inputs) {
    for (ValueId& input : inputs) input = WithFourAxes(input);
    return AddElementwise(editor_, node.op, inputs, editor_.type(node.outputs[0]).element);
  }

  ValueId WithFourAxes(ValueId value) {
    Shape shape = editor_.shape(value);
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    return editor_.Reshape(value, shape);
  }

  Editor& editor_;
  DiagonalFinder& finder_;
  const Node& node_;
  const int64_t queries_, keys_;
  int64_t lower_, upper_;
};

}  // namespace

void FindAttentionBands(Editor& editor) {
  DiagonalFinder finder(editor);
  for (const Node& node : editor.graph().nodes) {
    if (node.op == QUERN_OP_ATTENTION) BandExtractor(editor, finder, node).Run();
  }
}

}  // namespace quern::passes
