// A causal or sliding-window mask shows each query a band of diagonals. Said by the composite's
// attributes instead, it takes no memory, and plugins skip the keys outside of it.
//
// Many models hide keys by a finite number. A query whose keys are all hidden, as by padding on the
// left, then weighs all keys evenly, those outside of the band too. Where that can happen, the band
// is still taken, and such queries are given the mean of the values afterwards.

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/composites/attention.h"
#include "runtime/compiler/passes/diagonals.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

// A key whose score lies so far below another's has no weight. Any other mask might leave a query
// no such other key, though.
constexpr float kAsGoodAsHidden = -1e9F;

constexpr int kMaxDepth = 8;  // Of the sums and conjunctions that masks are joined by.

// With fewer queries, a stored mask costs less than the two steps that give some of them the mean.
constexpr int64_t kManyQueries = 128;

constexpr int64_t kWholeFloats = int64_t{1} << 24;  // float32 counts exactly up to here.

struct Band {
  bool operator==(const Band&) const = default;

  Extent lower = -kFarthestDiagonal, upper = kFarthestDiagonal;
};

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
        band_{node.attributes.ExtentOf("lower"), node.attributes.ExtentOf("upper")} {}

  // These two give what replaces the node's result, or kNoValue.
  ValueId Extract() && {
    ValueId bias = node_.input(kBias), mask = node_.input(kMask);
    const float fill = node_.attributes.Float("fill");
    const bool is_alone = bias == kNoValue || mask == kNoValue;
    // A finite fill would bring back the keys that the bias has hidden.
    if (bias != kNoValue && (mask == kNoValue || fill == kHidden)) {
      bias = RestOfBias(bias, is_alone);
    }
    if (mask != kNoValue) mask = RestOfMask(mask, fill, is_alone);
    return bias == node_.input(kBias) && mask == node_.input(kMask) ? kNoValue : Attend(bias, mask);
  }

  // For one causal mask that is joined with another, and hides by a finite number.
  ValueId ExtractWithMeans() && {
    const ValueId bias = node_.input(kBias), mask = node_.input(kMask);
    const Node* choice = bias != kNoValue && mask == kNoValue ? MaskAsBias(bias) : nullptr;
    if (choice == nullptr && (bias != kNoValue || mask == kNoValue)) return kNoValue;
    const float fill =
        choice != nullptr ? *editor_.Scalar(choice->inputs[2]) : node_.attributes.Float("fill");
    if (fill == kHidden || !(fill <= (choice != nullptr ? -kAbsorbing : kAsGoodAsHidden)) ||
        band_ != Band() || (!queries_.varies() && queries_ < kManyQueries)) {
      return kNoValue;
    }
    const ValueId rest = RestOfMask(choice != nullptr ? choice->inputs[0] : mask, kHidden, false);
    if (rest == kNoValue || band_.lower != Band().lower ||
        !GuardNotNegative({band_.upper, keys_ - queries_ - band_.upper, kWholeFloats - keys_})) {
      return kNoValue;
    }
    const ValueId banded =
        choice != nullptr
            ? Attend(Again(*choice, {rest, choice->inputs[1], choice->inputs[2]}), kNoValue)
            : Attend(kNoValue, rest);
    if (banded == kNoValue) return kNoValue;
    return AddElementwise(editor_, QUERN_OP_WHERE, {SeesNoKey(rest), MeanOfValues(), banded},
                          Type::kFloat32);
  }

 private:
  ValueId Attend(ValueId bias, ValueId mask) {
    std::vector<ValueId> inputs = node_.inputs;
    inputs.resize(kAttentionInputCount, kNoValue);
    inputs[kBias] = bias != kNoValue ? WithFourAxes(bias) : bias;
    inputs[kMask] = mask != kNoValue ? WithFourAxes(mask) : mask;
    Attributes attributes = node_.attributes;
    attributes.Set("lower", band_.lower).Set("upper", band_.upper);
    return editor_.AddComposite(node_.op, inputs, attributes, editor_.type(node_.outputs[0]));
  }

  ValueId RestOfBias(ValueId bias, bool is_alone, int depth = 0) {
    if (TakeBand(bias, kHidden, is_alone)) return kNoValue;
    if (depth == kMaxDepth) return bias;
    if (const Node* sum = ProducerOf(bias, QUERN_OP_ADD)) {
      return Rejoined(bias, *sum, RestOfBias(sum->inputs[0], false, depth + 1),
                      RestOfBias(sum->inputs[1], false, depth + 1));
    }
    const Node* choice = MaskAsBias(bias);
    if (choice == nullptr) return bias;
    const ValueId shown = choice->inputs[0], zero = choice->inputs[1], fill = choice->inputs[2];
    const ValueId rest = RestOfMask(shown, *editor_.Scalar(fill), false, depth + 1);
    if (rest == shown) return bias;
    return rest == kNoValue ? rest : Again(*choice, {rest, zero, fill});
  }

  ValueId RestOfMask(ValueId mask, float fill, bool is_alone, int depth = 0) {
    if (TakeBand(mask, fill, is_alone)) return kNoValue;
    const Node* node = depth < kMaxDepth ? ProducerOf(mask, QUERN_OP_AND) : nullptr;
    if (node == nullptr) return mask;
    return Rejoined(mask, *node, RestOfMask(node->inputs[0], fill, false, depth + 1),
                    RestOfMask(node->inputs[1], fill, false, depth + 1));
  }

  // Narrows the band, if a bias is 0 within one and hides all else. A mask counts as a bias that is
  // `fill` where it is false.
  bool TakeBand(ValueId value, float fill, bool is_alone) {
    const std::optional<Diagonals> diagonals = finder_.Find(value, {1, 1, queries_, keys_});
    if (!diagonals) return false;
    const bool is_mask = diagonals->element == Type::kBool;
    if (!is_mask && diagonals->element != Type::kFloat32) return false;
    // A fill replaces the score, so unless it hides the key it is like no bias.
    if (!(fill <= kAsGoodAsHidden)) fill = std::numeric_limits<float>::quiet_NaN();
    std::vector<float> biases;
    for (const std::string& run : diagonals->runs) {
      float& bias = biases.emplace_back(0);
      if (!is_mask) std::memcpy(&bias, run.data(), sizeof(bias));
      if (is_mask && run[0] == 0) bias = fill;
    }

    const auto first = std::ranges::find(biases, 0.0F);
    const auto end = std::find_if(first, biases.end(), [](float bias) { return bias != 0; });
    const auto hides_below = [&](float highest) {
      const auto hides = [&](float bias) { return bias <= highest; };
      return std::all_of(biases.begin(), first, hides) && std::all_of(end, biases.end(), hides);
    };
    if (first == biases.end() || !hides_below(is_alone ? kAsGoodAsHidden : kHidden)) return false;

    Band band = band_;
    const auto start_of = [&](auto run) { return diagonals->starts[run - biases.begin() - 1]; };
    if (first != biases.begin()) band.lower = std::max(band.lower, start_of(first));
    if (end != biases.end()) band.upper = std::min(band.upper, start_of(end) - 1);
    const Extents each_query_sees_a_key = {band.upper - band.lower, band.upper,
                                           keys_ - queries_ - band.lower};
    if (!hides_below(kHidden) && !GuardNotNegative(each_query_sees_a_key)) return false;
    band_ = band;
    return true;
  }

  // For each query, whether the first key that `mask` shows comes after the last in the band.
  ValueId SeesNoKey(ValueId mask) {
    const ValueType list = {Type::kFloat32, {keys_}};
    std::vector<float> numbers(keys_.varies() ? 0 : keys_.hint());
    std::iota(numbers.begin(), numbers.end(), 0.0F);
    const ValueId places = keys_.varies() ? editor_.Add(QUERN_OP_IOTA, {}, {}, list)
                                          : editor_.AddConstant(list, numbers.data());
    const auto past_all = static_cast<float>(kWholeFloats);
    const ValueId shown =
        AddElementwise(editor_, QUERN_OP_WHERE,
                       {WithFourAxes(mask), WithFourAxes(places),
                        editor_.AddConstant({Type::kFloat32, {1, 1, 1, 1}}, &past_all)},
                       Type::kFloat32);
    const ValueId last = Materialise(
        editor_, {places, {StridedMap::Loops{{queries_, 1}}, band_.upper}, {1, 1, queries_, 1}});
    return AddElementwise(editor_, QUERN_OP_LESS, {last, Reduced(QUERN_OP_REDUCE_MIN, shown, 3)},
                          Type::kBool);
  }

  // [batch, heads, 1, size]
  ValueId MeanOfValues() {
    const ValueId mean = Reduced(QUERN_OP_REDUCE_MEAN, node_.inputs[kValues], 2);
    const Extents& groups = editor_.shape(mean);
    Extents each_head = groups, repeated = groups;
    each_head[1] = editor_.shape(node_.inputs[kQueries])[1];
    repeated[2] = each_head[1] / groups[1];
    return Materialise(editor_, {mean, StridedMap::Broadcast(groups, repeated), each_head});
  }

  ValueId Reduced(const char* op, ValueId value, int64_t axis) {
    ValueType type = editor_.type(value);
    type.shape[axis] = 1;
    return editor_.Add(op, {value}, {{"axes", Shape{axis}}}, type);
  }

  // Where(mask, 0, a scalar), if that makes the bias.
  const Node* MaskAsBias(ValueId bias) const {
    const Node* node = ProducerOf(bias, QUERN_OP_WHERE);
    const bool matches = node != nullptr && editor_.Scalar(node->inputs[1]) == 0.0F &&
                         editor_.Scalar(node->inputs[2]);
    return matches ? node : nullptr;
  }

  const Node* ProducerOf(ValueId value, const char* op) const {
    const ValueId source = WithoutBroadcast(editor_, value);
    return editor_.type(source).rank() <= 4 ? editor_.Producer(source, op) : nullptr;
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
    Extents shape = editor_.shape(value);
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    return editor_.Reshape(value, shape);
  }

  Editor& editor_;
  DiagonalFinder& finder_;
  const Node& node_;
  const Extent queries_, keys_;
  Band band_;
};

}  // namespace

void FindAttentionBands(Editor& editor) {
  DiagonalFinder finder(editor);
  for (const Node& node : editor.graph().nodes) {
    if (node.op != QUERN_OP_ATTENTION || node.input(kShift) != kNoValue) continue;
    // One query's mask is small. It is worth taking out only if each run would compute it.
    if (editor.shape(node.inputs[kQueries])[2] == 1 &&
        !editor.shape(node.inputs[kKeys])[2].varies()) {
      continue;
    }
    editor.StandIn(node);
    ValueId result = BandExtractor(editor, finder, node).ExtractWithMeans();
    if (result == kNoValue) result = BandExtractor(editor, finder, node).Extract();
    if (result != kNoValue) editor.Replace(node.outputs[0], result);
  }
}

}  // namespace quern::passes
