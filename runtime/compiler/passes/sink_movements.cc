// Each value is held as a View that has not been carried out. A movement only changes that View. A
// node that can work with its axes in any order takes the order in which its inputs lie, and leaves
// the way back as the View of its result. Only the other nodes have their inputs moved.
//
// Any order gives the right result, so orders are chosen by the hints of extents that vary.

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "quern/composites.h"
#include "quern/ops.h"
#include "runtime/compiler/composites/attention.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"

namespace quern::passes {
namespace {

// Axis i in memory is axis order[i] of the node.
using Order = std::vector<int64_t>;

// A constant may be repeated to fit another arrangement, up to this fraction of the result.
constexpr int64_t kConstantShare = 4;

// A Concat can have thousands of inputs; the orders of this many are weighed.
constexpr size_t kMaxCandidates = 4;

Order NaturalOrder(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// Whether reading through a map goes through the source without transposing it.
bool KeepsOrder(const StridedMap& map) {
  int64_t previous = std::numeric_limits<int64_t>::max();
  for (const auto [extent, stride] : map.loops()) {
    const int64_t step = std::abs(stride.hint());
    if (step > previous) return false;
    if (step != 0) previous = step;
  }
  return true;
}

// The stride that says how far in an axis lies: that of its longest loop. 0 if it never moves.
int64_t MainStride(const StridedMap::Loops& loops) {
  StridedMap::Loop main = {0, 0};
  for (const StridedMap::Loop& loop : loops) {
    if (loop.stride != 0 && loop.extent.hint() >= main.extent.hint()) main = loop;
  }
  return std::abs(main.stride.hint());
}

class Sinker {
 public:
  explicit Sinker(Editor& editor)
      : editor_(editor), views_(editor.graph().values.size()), births_(views_.size(), -1) {}

  void Run();

 private:
  bool Sink(const Node& node);
  bool SinkElementwiseToSource(const Node& node);
  void SinkElementwise(const Node& node);
  void SinkAlongAxis(const Node& node);
  bool SinkAlongAxes(const Node& node);
  void SinkPad(const Node& node);
  bool SinkMatMul(const Node& node);
  bool SinkAttention(const Node& node);
  bool SinkQuantizationOf(const Node& node);

  const View& ViewOf(ValueId value);
  bool IsOfConstant(ValueId value) { return editor_.IsConstant(ViewOf(value).source); }
  View Moved(const View& view, const StridedMap& movement, Extents shape);
  View Transposed(const View& view, const Order& order);
  ValueId Arranged(ValueId value, const Order& order);
  void Settle(ValueId value);

  Order OrderOf(const View& view) const;
  bool LiesIn(const View& view, const Order& order) const;
  Order BestOrder(std::span<const ValueId> inputs);

  // Redoes `node` on inputs that are in `order`.
  void Redo(const Node& node, std::vector<ValueId> inputs, Attributes attributes,
            const Order& order);

  Editor& editor_;
  std::vector<View> views_;
  std::vector<int> births_;  // The place of the node that made each view's source.
};

void Sinker::Run() {
  const Graph& graph = editor_.graph();
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    editor_.StandIn(node);
    if (const std::optional<StridedMap> movement = MovementOf(editor_, node)) {
      const ValueId input = node.inputs[0], output = node.outputs[0];
      views_[output] = Moved(ViewOf(input), *movement, editor_.shape(output));
      births_[output] = births_[input];
      continue;
    }
    if (!Sink(node)) {
      for (const ValueId input : node.inputs) Settle(input);
    }
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) births_[output] = index;
    }
  }
  for (const ValueId output : graph.outputs) {
    if (const Node* producer = editor_.Producer(output)) editor_.StandIn(*producer);
    Settle(output);
  }
}

// False if the node stays as it is.
bool Sinker::Sink(const Node& node) {
  if (node.op == QUERN_OP_ATTENTION) return SinkAttention(node);
  if (node.op == QUERN_OP_QUANTIZATION_OF) return SinkQuantizationOf(node);
  const Family family = FamilyOf(node.op);
  if (family == Family::kOther) return false;
  bool any_moved = false;
  for (const ValueId input : node.inputs) {
    if (input == kNoValue) return false;
    const ValueType& type = editor_.type(input);
    if (type.element == Type::kBits || type.count() == 0) return false;
    any_moved |= views_[input].source != kNoValue && views_[input].source != input;
  }
  if (!any_moved) return false;

  switch (family) {
    case Family::kElementwise:
      if (!SinkElementwiseToSource(node)) SinkElementwise(node);
      return true;
    case Family::kAlongAxis:
      SinkAlongAxis(node);
      return true;
    case Family::kAlongAxes:
      return SinkAlongAxes(node);
    case Family::kPad:
      SinkPad(node);
      return true;
    default:
      return node.op == QUERN_OP_MAT_MUL && SinkMatMul(node);
  }
}

// Works on the very tensor that the newest input is a rearrangement of, if the other inputs can
// follow at no cost. The node then comes straight after the one that a plugin can fuse it into.
bool Sinker::SinkElementwiseToSource(const Node& node) {
  const ValueType& type = editor_.type(node.outputs[0]);
  ValueId leader = kNoValue;
  for (const ValueId input : node.inputs) {
    if (IsOfConstant(input) || editor_.shape(input) != type.shape) continue;
    if (leader == kNoValue || births_[input] > births_[leader]) leader = input;
  }
  if (leader == kNoValue) return false;
  const View lead = ViewOf(leader);
  const std::optional<StridedMap> back = lead.map.Inverse(editor_.type(lead.source).count());
  if (!back) return false;
  const Extents& shape = editor_.shape(lead.source);

  std::vector<View> operands;
  for (const ValueId input : node.inputs) {
    const View& view = ViewOf(input);
    std::optional<StridedMap> map = view.map.Then(StridedMap::Broadcast(view.shape, type.shape));
    if (map) map = map->Then(*back);
    if (!map) return false;
    const View& operand = operands.emplace_back(WithoutRepeats({view.source, *map, shape}));
    // What varies is repeated in each run, not once.
    const int64_t spare = Varies(operand) ? 0 : type.count().hint() / kConstantShare;
    const int64_t most = std::max(Product(view.shape).hint(), spare);
    const bool is_free =
        IsOfConstant(input) ? Product(operand.shape).hint() <= most : IsWhole(editor_, operand);
    if (!is_free) return false;
  }
  std::vector<ValueId> inputs;
  inputs.reserve(operands.size());
  for (const View& operand : operands) inputs.push_back(Materialise(editor_, operand));
  const ValueId result = editor_.Add(node.op, inputs, node.attributes, {type.element, shape});
  views_[node.outputs[0]] = {result, lead.map, type.shape};
  return true;
}

// Where every input only repeats, the work is done once, and the result repeats.
void Sinker::SinkElementwise(const Node& node) {
  const ValueType& type = editor_.type(node.outputs[0]);
  const Order order = BestOrder(node.inputs);
  std::vector<ValueId> inputs;
  Extents shape(order.size(), 1);
  for (const ValueId input : node.inputs) {
    const View operand = Transposed(WithoutRepeats(ViewOf(input)), order);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (operand.shape[axis] != 1) shape[axis] = operand.shape[axis];
    }
    inputs.push_back(Materialise(editor_, operand));
  }
  // Lowering could not fold what varies, so all of these may be constants.
  const ValueId result =
      type.shape.varies() ? AddElementwise(editor_, node.op, inputs, type.element, node.attributes)
                          : editor_.Add(node.op, inputs, node.attributes, {type.element, shape});
  const View natural = Transposed(WholeOf(editor_, result), InverseOrder(order));
  views_[node.outputs[0]] =
      Moved(natural, StridedMap::Broadcast(natural.shape, type.shape), type.shape);
}

void Sinker::SinkAlongAxis(const Node& node) {
  const size_t data_count = node.op == QUERN_OP_CONCAT ? node.inputs.size() : 1;
  // A decoder's cache comes and goes in its natural order, however short it is in the example.
  const bool is_cache = node.op == QUERN_OP_CONCAT && editor_.uses().is_output[node.outputs[0]] &&
                        editor_.Producer(node.inputs[0]) == nullptr;
  const Order order = is_cache ? NaturalOrder(editor_.shape(node.inputs[0]).size())
                               : BestOrder(std::span(node.inputs).first(data_count));
  std::vector<ValueId> inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i < data_count) inputs[i] = Arranged(inputs[i], order);
    if (i >= data_count) Settle(inputs[i]);
  }
  const int64_t axis = node.attributes.Int("axis");
  Attributes attributes = node.attributes;
  attributes.Set("axis", InverseOrder(order)[axis]);

  // A Gather's indices bring axes of their own, in place of `axis`.
  const int64_t growth = editor_.type(node.outputs[0]).rank() - std::ssize(order);
  Order result_order;
  for (const int64_t source : order) {
    const int64_t first = source > axis ? source + growth : source;
    const int64_t last = source >= axis ? source + growth : source;
    for (int64_t result = first; result <= last; ++result) result_order.push_back(result);
  }
  Redo(node, std::move(inputs), std::move(attributes), result_order);
}

bool Sinker::SinkAlongAxes(const Node& node) {
  const View& view = ViewOf(node.inputs[0]);
  const Order order = OrderOf(view);
  if (!LiesIn(view, order)) return false;
  std::vector<int64_t> axes = Permuted(InverseOrder(order), node.attributes.Ints("axes"));
  if (node.op == QUERN_OP_ARG_EXTREME && !std::ranges::is_sorted(axes)) return false;
  std::ranges::sort(axes);
  const Extents shape = Permuted(view.shape, order);
  if (axes.empty() ||
      SplitAt(shape, axes.front(), axes.back() + 1).extent != Product(Permuted(shape, axes))) {
    return false;
  }
  Attributes attributes = node.attributes;
  attributes.Set("axes", std::move(axes));
  Redo(node, {Arranged(node.inputs[0], order)}, std::move(attributes), order);
  return true;
}

void Sinker::SinkPad(const Node& node) {
  const Order order = OrderOf(ViewOf(node.inputs[0]));
  Order both_ends = order;
  for (const int64_t axis : order) both_ends.push_back(axis + std::ssize(order));
  Settle(node.inputs[1]);
  Redo(node, {Arranged(node.inputs[0], order), node.inputs[1]},
       {{"pads", Permuted(node.attributes.ExtentsOf("pads"), both_ends)}}, order);
}

bool Sinker::SinkMatMul(const Node& node) {
  const ValueId a = node.inputs[0], b = node.inputs[1];
  const int rank = editor_.type(a).rank();
  const Order natural = NaturalOrder(rank);

  // Weights on the left go to the right, where plugins pack them: A B = (B' A')'.
  Order swapped = natural;
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  if (editor_.IsConstant(a) && LiesIn(ViewOf(b), swapped)) {
    Redo(node, {Arranged(b, swapped), Arranged(a, swapped)}, {}, swapped);
    return true;
  }

  // One matrix multiplies rows in whatever order they come.
  if (!HasConstantWeights(editor_, node) || LiesIn(ViewOf(a), natural)) return false;
  const Order order = OrderOf(ViewOf(a));
  if (order.back() != rank - 1 || !LiesIn(ViewOf(a), order)) return false;
  Redo(node, {Arranged(a, order), b}, {}, order);
  return true;
}

// Attention broadcasts its bias and its mask, so what they only repeat need not be stored.
bool Sinker::SinkAttention(const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  for (const size_t index : {kBias, kMask}) {
    if (node.input(index) == kNoValue) continue;
    const View small = WithoutRepeats(ViewOf(inputs[index]));
    if (small.shape != editor_.shape(inputs[index])) inputs[index] = Materialise(editor_, small);
  }
  if (inputs == node.inputs) return false;
  const ValueId result =
      editor_.AddComposite(node.op, inputs, node.attributes, editor_.type(node.outputs[0]));
  if (result != kNoValue) views_[node.outputs[0]] = WholeOf(editor_, result);
  return false;  // Its other inputs are still to be settled.
}

// A range is the same in any order.
bool Sinker::SinkQuantizationOf(const Node& node) {
  const View& view = ViewOf(node.inputs[0]);
  if (view.source == node.inputs[0] || !view.map.Inverse(editor_.type(view.source).count())) {
    return false;
  }
  editor_.ReplaceInputs(node, {view.source});
  return true;
}

void Sinker::Redo(const Node& node, std::vector<ValueId> inputs, Attributes attributes,
                  const Order& order) {
  const ValueType& type = editor_.type(node.outputs[0]);
  const ValueId result = editor_.Add(node.op, std::move(inputs), std::move(attributes),
                                     {type.element, Permuted(type.shape, order)});
  views_[node.outputs[0]] = Transposed(WholeOf(editor_, result), InverseOrder(order));
}

const View& Sinker::ViewOf(ValueId value) {
  if (views_[value].source == kNoValue) views_[value] = WholeOf(editor_, value);
  return views_[value];
}

View Sinker::Moved(const View& view, const StridedMap& movement, Extents shape) {
  if (auto both = view.map.Then(movement)) return {view.source, *both, std::move(shape)};

  // It takes two Views. The first keeps the axes as they lie, if the second can go on from there.
  const Order order = OrderOf(view);
  const Extents arranged = Permuted(view.shape, order);
  const auto first = view.map.Then(StridedMap::Transposition(view.shape, order));
  const auto second = StridedMap::Transposition(arranged, InverseOrder(order)).Then(movement);
  if (first && second) {
    return {Materialise(editor_, {view.source, *first, arranged}), *second, std::move(shape)};
  }
  return {Materialise(editor_, view), movement, std::move(shape)};
}

View Sinker::Transposed(const View& view, const Order& order) {
  return Moved(view, StridedMap::Transposition(view.shape, order), Permuted(view.shape, order));
}

ValueId Sinker::Arranged(ValueId value, const Order& order) {
  return Materialise(editor_, Transposed(ViewOf(value), order));
}

// Computes a value as the graph has it, for the readers that stay.
void Sinker::Settle(ValueId value) {
  if (value == kNoValue || views_[value].source == kNoValue || editor_.IsReplaced(value)) return;
  if (views_[value].source == value) return;
  editor_.Replace(value, Materialise(editor_, views_[value]));
}

// The order in which a view's axes lie in its source.
Order Sinker::OrderOf(const View& view) const {
  Order order = NaturalOrder(view.shape.size());
  const auto axes = view.map.ByAxis(view.shape);
  if (!axes) return order;
  std::vector<std::pair<int64_t, int64_t>> moving;
  Order still;
  for (const int64_t axis : order) {
    const int64_t stride = MainStride((*axes)[axis]);
    if (stride != 0) moving.emplace_back(-stride, axis);
    if (stride == 0) still.push_back(axis);
  }
  std::ranges::sort(moving);

  // Axes of extent 1 lie nowhere. They go where the source has its own, or else stay in place.
  const Extents& source = editor_.shape(view.source);
  const bool like_source =
      source.size() == order.size() && std::ranges::count(source, 1) == std::ssize(still);
  auto next_moving = moving.begin();
  auto next_still = still.begin();
  for (size_t place = 0; place < order.size(); ++place) {
    const bool is_still = like_source ? source[place] == 1 : MainStride((*axes)[place]) == 0;
    order[place] = is_still ? *next_still++ : (next_moving++)->second;
  }
  return order;
}

bool Sinker::LiesIn(const View& view, const Order& order) const {
  const auto map = view.map.Then(StridedMap::Transposition(view.shape, order));
  return map && KeepsOrder(*map);
}

// The order that transposes the fewest elements; of equals, that of the largest and newest input.
Order Sinker::BestOrder(std::span<const ValueId> inputs) {
  struct Candidate {
    View view;
    std::pair<int64_t, int> priority;
  };
  std::vector<Candidate> candidates;
  for (const ValueId input : inputs) {
    if (IsOfConstant(input)) continue;
    View view = WithoutRepeats(ViewOf(input));
    const int64_t count = Product(view.shape).hint();
    candidates.push_back({std::move(view), {count, births_[input]}});
  }
  Order best = NaturalOrder(editor_.shape(inputs[0]).size());
  int64_t least = std::numeric_limits<int64_t>::max();
  std::vector<const Candidate*> ranked;
  ranked.reserve(candidates.size());
  for (const Candidate& candidate : candidates) ranked.push_back(&candidate);
  std::ranges::sort(ranked, std::greater(), &Candidate::priority);
  ranked.resize(std::min(ranked.size(), kMaxCandidates));
  for (const Candidate* candidate : ranked) {
    const Order order = OrderOf(candidate->view);
    int64_t cost = 0;
    for (const Candidate& other : candidates) {
      if (!LiesIn(other.view, order)) cost += other.priority.first;
    }
    if (cost < least) std::tie(best, least) = std::tie(order, cost);
  }
  return best;
}

}  // namespace

void SinkMovements(Editor& editor) { Sinker(editor).Run(); }

}  // namespace quern::passes
