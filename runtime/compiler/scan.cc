#include "runtime/compiler/scan.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/compiler/call.h"
#include "runtime/onnx/model.h"

namespace quern {
namespace {

// So few steps are unrolled without a look at the body.
constexpr int64_t kFewSteps = 16;

// Up to so many lowered nodes are unrolled. They compile in some milliseconds, and take long enough
// to run that a loop's microsecond or two would no longer show.
constexpr int64_t kMostUnrolledNodes = 2048;

// The lowered nodes of a block, which run for tens of times as long as the trip to them takes.
constexpr int64_t kBlockNodes = 512;

// LinearAttention's lowering has about this many for each step.
constexpr int64_t kLinearAttentionNodes = 16;

// Marks the Scan that is the body of a loop over blocks.
constexpr char kIsBlock[] = "quern.is_block";

// A graph that hands its inputs to `node`, and gives its outputs. The orders say which of the
// node's operands each of the graph's is.
std::shared_ptr<const Graph> GraphOf(Node node, const Shape& input_order,
                                     const Shape& output_order) {
  Graph graph;
  const auto connect = [&](const Shape& order, std::vector<ValueId>& operands) {
    std::vector<ValueId> values;
    operands.clear();
    for (const size_t place : order) {
      operands.resize(std::max(operands.size(), place + 1), kNoValue);
      operands[place] = values.emplace_back(graph.AddValue({node.name, {}, nullptr}));
    }
    return values;
  };
  graph.inputs = connect(input_order, node.inputs);
  graph.outputs = connect(output_order, node.outputs);
  graph.nodes.push_back(std::move(node));
  return std::make_shared<const Graph>(std::move(graph));
}

Shape InOrder(size_t count) {
  Shape order;
  while (order.size() < count) order.push_back(std::ssize(order));
  return order;
}

// The attributes of kBlockedScanOp, but for its body and length.
struct ScanLayout {
  Shape input_axes, input_directions, output_axes, output_directions;
};

ValueRefs DeferBlocks(Walker& walker, const Node& origin, const ValueRefs& inputs, int64_t captures,
                      const ScanLayout& layout, int64_t block_length,
                      std::shared_ptr<const Graph> body) {
  const std::vector<ValueId> outputs(body->outputs.size(), kNoValue);
  return walker.Defer({kBlockedScanOp,
                       origin.name,
                       {},
                       outputs,
                       {{"body", std::move(body)},
                        {kCaptures, captures},
                        {"block_length", block_length},
                        {"scan_input_axes", layout.input_axes},
                        {"scan_input_directions", layout.input_directions},
                        {"scan_output_axes", layout.output_axes},
                        {"scan_output_directions", layout.output_directions}}},
                      inputs);
}

// None of the steps along an axis.
StatusOr<ValueRef> Emptied(Walker& walker, const Node& origin, ValueRef x, int64_t axis) {
  QUERN_ASSIGN(const ValueRef zero, walker.Integers({1}, Shape{0}));
  QUERN_ASSIGN(const ValueRef axes, walker.Integers({1}, Shape{axis}));
  return walker.Apply("Slice", origin, {x, zero, zero, axes});
}

class ScanExpander {
 public:
  ScanExpander(Walker& walker, const Node& scan, const ValueRefs& inputs)
      : walker_(walker), scan_(scan), inputs_(inputs) {}

  StatusOr<ValueRefs> Run() {
    QUERN_TRY(Check());
    if (length_ <= kFewSteps || scan_.attributes.Has(kIsBlock)) return Unroll();
    QUERN_ASSIGN(const int64_t block_length, ChooseBlockLength());
    if (block_length >= length_) return Unroll();

    Node block = scan_;
    block.attributes.Set(kIsBlock, int64_t{1});
    const size_t outputs = states_ + layout_.output_axes.size();
    return DeferBlocks(walker_, scan_, inputs_, scan_.attributes.Int(kCaptures), layout_,
                       block_length,
                       GraphOf(std::move(block), InOrder(inputs_.size()), InOrder(outputs)));
  }

 private:
  size_t scanned() const { return layout_.input_axes.size(); }

  Status Check() {
    const int64_t scanned = scan_.attributes.Int("num_scan_inputs");
    const int64_t listed = std::ssize(inputs_) - scan_.attributes.Int(kCaptures);
    if (scanned < 1 || scanned > listed || listed > std::ssize(inputs_) ||
        !std::ranges::all_of(inputs_, &ValueRef::present)) {
      return Refuse(scan_, "it scans ", scanned, " of ", listed, " inputs, and may leave none out");
    }
    states_ = listed - scanned;
    const size_t outputs = std::max(states_, scan_.outputs.size());
    QUERN_ASSIGN(body_, Subgraph(scan_, "body", inputs_.size(), outputs));

    const auto list = [&](std::string_view name, size_t count) {
      Shape items = scan_.attributes.Ints(name);
      items.resize(count);
      return items;
    };
    layout_ = {list("scan_input_axes", scanned), list("scan_input_directions", scanned),
               list("scan_output_axes", outputs - states_),
               list("scan_output_directions", outputs - states_)};
    for (int64_t i = 0; i < scanned; ++i) {
      const ValueType& type = walker_.ValueOf(inputs_[states_ + i]).type;
      int64_t& axis = layout_.input_axes[i];
      if (axis < 0) axis += type.rank();
      if (axis < 0 || axis >= type.rank() || (i > 0 && !Unify(type.shape[axis], length_))) {
        return Refuse(scan_, "input ", states_ + i, " is ", type.Text(),
                      ", which has no such axis to scan, or one of another length");
      }
      length_ = type.shape[axis];
    }
    return OkStatus();
  }

  // Lowers one step on the side, as a block would see it.
  StatusOr<int64_t> ChooseBlockLength() {
    // Integers, such as a counter, fold where all is unrolled. In a loop, their arithmetic would
    // need the reference evaluator.
    const auto must_fold = [&](const Value& value) {
      return !walker_.options().may_fall_back && value.constant != nullptr &&
             !IsFloat(value.type.element);
    };
    Walker probe = walker_.ForLoopBody();
    ValueRefs arguments;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].deferred) {
        arguments.push_back(probe.deferred().AddSequence(scan_.name));
        continue;
      }
      Value value = walker_.ValueOf(inputs_[i]);
      const bool is_capture = i >= states_ + scanned();
      if (i >= states_ && !is_capture) {
        if (must_fold(value)) return int64_t{length_};
        value.type.shape.erase(value.type.shape.begin() + layout_.input_axes[i - states_]);
      }
      Builder& builder = probe.builder();
      QUERN_ASSIGN(arguments.emplace_back().id,
                   value.constant != nullptr && (is_capture || must_fold(value))
                       ? builder.AddConstant(value)
                       : builder.AddInput(value.name, value.type));
    }
    QUERN_ASSIGN(const ValueRefs results, probe.Walk(*body_, arguments));
    for (const ValueRef state : std::span(results).first(states_)) {
      if (!state.deferred && must_fold(probe.ValueOf(state))) return int64_t{length_};
    }
    // Each step of such a body has stages of its own, which a block would only nest.
    if (std::ranges::any_of(results, &ValueRef::deferred)) return 1;

    const int64_t nodes = std::ssize(probe.builder().graph().nodes) + std::ssize(results) +
                          std::ssize(layout_.input_axes);
    if (length_ <= kMostUnrolledNodes / nodes) return int64_t{length_};
    return std::max<int64_t>(kBlockNodes / nodes, 1);
  }

  StatusOr<ValueRefs> Unroll() {
    ValueRefs wholes(inputs_.begin() + states_, inputs_.begin() + states_ + scanned());
    // An empty input gets one step of padding, from which the outputs learn their shapes.
    for (size_t i = 0; length_ == 0 && i < scanned(); ++i) {
      Shape pads(2 * walker_.ValueOf(wholes[i]).type.shape.size());
      pads[layout_.input_axes[i]] = 1;
      QUERN_ASSIGN(const ValueRef padding, walker_.Integers({std::ssize(pads)}, pads));
      QUERN_ASSIGN(wholes[i], walker_.Apply("Pad", scan_, {wholes[i], padding}));
    }

    ValueRefs arguments = inputs_;
    std::vector<ValueRefs> slices(layout_.output_axes.size());
    const int64_t steps = std::max<int64_t>(length_, 1);
    QUERN_TRY(walker_.CheckRoomFor(*body_, steps));
    for (int64_t step = 0; step < steps; ++step) {
      for (size_t i = 0; i < scanned(); ++i) {
        const int64_t place = layout_.input_directions[i] != 0 ? steps - 1 - step : step;
        QUERN_ASSIGN(const ValueRef index, walker_.Integers({}, {&place, 1}));
        QUERN_ASSIGN(arguments[states_ + i], walker_.Apply("Gather", scan_, {wholes[i], index},
                                                           {{"axis", layout_.input_axes[i]}}));
      }
      QUERN_ASSIGN(const ValueRefs results, walker_.Walk(*body_, arguments));
      if (length_ != 0) std::copy_n(results.begin(), states_, arguments.begin());
      for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(results[states_ + i]);
    }

    arguments.resize(states_);
    for (size_t i = 0; i < slices.size(); ++i) {
      QUERN_ASSIGN(arguments.emplace_back(), Stack(std::move(slices[i]), i));
    }
    return arguments;
  }

  StatusOr<ValueRef> Stack(ValueRefs slices, size_t output) {
    const int64_t axis = layout_.output_axes[output];
    QUERN_ASSIGN(const ValueRef axes, walker_.Integers({1}, {&axis, 1}));
    for (ValueRef& slice : slices) {
      QUERN_ASSIGN(slice, walker_.Apply("Unsqueeze", scan_, {slice, axes}));
    }
    if (length_ == 0) return Emptied(walker_, scan_, slices[0], axis);
    if (layout_.output_directions[output] != 0) std::ranges::reverse(slices);
    return walker_.Apply("Concat", scan_, slices, {{"axis", axis}});
  }

  Walker& walker_;
  const Node& scan_;
  const ValueRefs& inputs_;

  const Graph* body_ = nullptr;
  size_t states_ = 0;
  Extent length_ = 0;
  ScanLayout layout_;
};

}  // namespace

StatusOr<ValueRefs> ApplyScan(Walker& walker, const Node& scan, const ValueRefs& inputs) {
  return ScanExpander(walker, scan, inputs).Run();
}

// Its inputs are [batch, time, channels], but for the state, which may be left out.
StatusOr<ValueRefs> ApplyLinearAttention(Walker& walker, const Node& node,
                                         const ValueRefs& inputs) {
  constexpr int64_t kState = 3, kTime = 1;
  Shape order = {kState};
  ValueRefs operands(1);
  int64_t length = 0;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (i == kState || !inputs[i].present()) continue;
    const Shape& shape = walker.ValueOf(inputs[i]).type.shape;
    if (shape.size() != 3 || (i > 0 && shape[kTime] != length)) return walker.Emit(node, inputs);
    length = shape[kTime];
    order.push_back(i);
    operands.push_back(inputs[i]);
  }
  if (length <= kMostUnrolledNodes / kLinearAttentionNodes || node.outputs.size() > 2) {
    return walker.Emit(node, inputs);
  }

  // Without a step, the operator gives its initial state.
  ValueRefs no_steps = inputs;
  for (const int64_t i : std::span(order).subspan(1)) {
    QUERN_ASSIGN(no_steps[i], Emptied(walker, node, inputs[i], kTime));
  }
  Node block = node;
  block.outputs.resize(2);
  QUERN_ASSIGN(const ValueRefs initial, walker.Emit(block, no_steps));
  operands[0] = initial[1];

  // A state of 16 bits is not rounded between the blocks.
  const Type type = walker.ValueOf(operands[0]).type.element;
  const bool widens = ElementSize(type) == 2;
  if (widens) {
    QUERN_ASSIGN(operands[0], walker.Apply("Cast", node, {operands[0]}, {{"to", QUERN_FLOAT32}}));
  }
  const size_t scanned = order.size() - 1;
  const ScanLayout layout = {Shape(scanned, kTime), Shape(scanned), {kTime}, {0}};
  ValueRefs results =
      DeferBlocks(walker, node, operands, 0, layout, kBlockNodes / kLinearAttentionNodes,
                  GraphOf(std::move(block), order, {1, 0}));
  if (widens) {
    QUERN_ASSIGN(results[0],
                 walker.Apply("Cast", node, {results[0]}, {{"to", static_cast<int64_t>(type)}}));
  }
  return ValueRefs{results[1], results[0]};
}

}  // namespace quern
